package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"tailroom/app/internal/describe"
	"tailroom/app/internal/golive"
	"tailroom/app/internal/input"
	"tailroom/app/internal/local"
	"tailroom/app/internal/table"
	"tailroom/app/internal/vllmlog"
	"tailroom/engine/steptime"
	"tailroom/planner/calibrate"
	"tailroom/replay"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
	"tailroom/store"
)

// calibrateJob is one invocation of calibrate.
type calibrateJob struct {
	*app
	flags       *input.Flags
	local       *localFlags
	out, name   string
	noSave      bool
	force       bool
	asJSON, yes *bool
}

func (a *app) calibrateCommand() *cobra.Command {
	j := &calibrateJob{app: a}
	cmd := &cobra.Command{
		Use:   "calibrate [FILE...]",
		Short: "Fit the step-time model to a measurement, and keep the profile",
		Long: `Calibrate fits the step-time model to what a real deployment did, and stores the profile. Give the
flags that describe that deployment.

FILE is a step log, a vLLM log with iteration lines, any trace with measured latencies, or run:RUN for a
measured run. With no FILE it measures for about a minute: the local GPU under --executor cuda, an
installed engine under --executor local, or a running server at --url.

A poor fit is refused with its likely cause, and nothing is stored or written. --force keeps it, marked as poor.`,
		Example: `  tailroom calibrate requests.jsonl --from-log vllm.log --gpu h100 --out h100.json
  tailroom calibrate --url http://localhost:8000 --model qwen3-8b --gpu l40s --name lab
  tailroom calibrate --executor cuda --model llama-3.1-8b
  tailroom replay trace.csv --model qwen3-8b --gpu l40s --profile profile:lab`,
		RunE: func(cmd *cobra.Command, sources []string) error { return j.run(cmd.Context(), sources) },
	}
	set := cmd.Flags()
	set.StringVar(&j.out, "out", "", "Write the profile to `FILE`, for --profile.")
	markOutputs(cmd, "out")
	set.StringVar(&j.name, "name", "", "Store the profile under this `NAME`, replacing any namesake. Default: the model's and the GPU's, numbered if taken.")
	set.BoolVar(&j.noSave, "no-save", false, "Store nothing.")
	set.BoolVar(&j.force, "force", false, "Keep a fit that would be refused. Whatever uses it is marked as poor.")
	j.asJSON, j.yes = jsonFlag(cmd), yesFlag(cmd)
	j.local = addLocalFlags(cmd)
	j.flags = input.AddFlags(cmd, scenario.GroupDeployment, scenario.GroupEngine, scenario.GroupExecutor)
	j.flags.AddReading(cmd)
	return cmd
}

func (j *calibrateJob) run(ctx context.Context, sources []string) error {
	if err := (store.Label{Name: j.name}).Check(); err != nil {
		return err
	}
	var file outFile
	if j.out != "" {
		var err error
		if file, err = j.createFile(j.out); err != nil {
			return err
		}
		defer file.Discard()
	}
	m, s, err := j.measure(ctx, sources)
	if err != nil {
		return err
	}
	bar := j.progress("Fitting")
	fit, err := calibrate.Fit(ctx, m, s, bar.count)
	if bar.done(); err != nil {
		return badInput(err)
	}
	if err := fit.Refusal(); err != nil && !j.force {
		j.warn(fit.OtherWarnings()...)
		return badInput(fmt.Errorf("%w. No profile was kept; --force keeps it, marked as poor", err))
	}
	j.warn(fit.Warnings...)
	data, err := fit.Profile.Marshal()
	if err == nil && file != nil {
		if _, err = file.Write(data); err == nil {
			err = file.Commit()
		}
	}
	if err != nil {
		return err
	}
	saveErr := j.save(ctx, s, data)
	return cmp.Or(j.report(fit), saveErr)
}

func (j *calibrateJob) measure(ctx context.Context, sources []string) (*calibrate.Measurement, scenario.Scenario, error) {
	if len(sources) > 0 {
		if j.local.asked(j.flags) {
			return nil, scenario.Scenario{}, badInput(errors.New("calibrate takes a FILE or a local engine, not both"))
		}
		return j.loadMeasurement(ctx, j.flags, sources)
	}
	s, err := j.flags.Scenario(scenario.Scenario{})
	if err == nil {
		err = j.local.chooseExecutor(&s, j.flags)
	}
	switch {
	case err != nil:
		return nil, s, err
	case s.Executor == scenario.ExecutorLocal:
		return j.probeLocal(ctx, s)
	case s.Executor == scenario.ExecutorCUDA:
		bar := j.progress("Probing the GPU")
		defer bar.done()
		return calibrate.ProbeGPU(ctx, s, bar.count)
	case s.UsesServer():
		m, err := j.probeServer(ctx, s)
		return m, s, err
	}
	return nil, s, badInput(errors.New(
		"calibrate needs a measurement: a file, run:RUN, --executor cuda or local, or --url"))
}

func (j *calibrateJob) probeServer(ctx context.Context, s scenario.Scenario) (*calibrate.Measurement, error) {
	probe, err := golive.NewProbe(ctx, s)
	if err != nil {
		return nil, err
	}
	bar := j.progress("Probing")
	defer bar.done()
	return probe.Measure(func(tr *trace.Trace, s scenario.Scenario) (*result.Run, error) {
		return j.startReplay(ctx, tr, s, replay.Options{Progress: bar.count}, *j.yes)
	})
}

func (j *calibrateJob) probeLocal(
	ctx context.Context, s scenario.Scenario,
) (*calibrate.Measurement, scenario.Scenario, error) {
	choice, err := j.local.choice(ctx, &s)
	if err != nil {
		return nil, s, err
	}
	plan, err := local.NewProbe(ctx, s, choice)
	if err != nil {
		return nil, s, err
	}
	run, err := j.runLocal(ctx, plan, j.local, *j.yes)
	if err != nil {
		return nil, s, err
	}
	m := new(calibrate.Measurement)
	return m, calibrate.ScenarioOf(run), m.AddRun(plan.Trace.Name, run, nil)
}

func (j *calibrateJob) save(ctx context.Context, s scenario.Scenario, profile []byte) error {
	if j.noSave {
		j.name = ""
		return nil
	}
	db, err := j.store(ctx)
	if err == nil && j.name == "" {
		j.name, err = input.NewProfileName(ctx, db, s)
	}
	if err == nil {
		err = db.Put(ctx, store.Profile, j.name, profile)
	}
	if err != nil {
		j.name = ""
		return fmt.Errorf("the profile was not stored: %w", err)
	}
	return nil
}

type profileJSON struct {
	Name string `json:"name,omitempty"`
	Poor bool   `json:"poor"`
	*steptime.Profile
	Warnings []string `json:"warnings,omitempty"`
}

func newProfileJSON(name string, p *steptime.Profile, warnings ...string) profileJSON {
	return profileJSON{name, p.Poor() != "", p, warnings}
}

func (j *calibrateJob) report(fit *calibrate.Result) error {
	switch {
	case j.out == "-":
		return nil
	case *j.asJSON:
		return j.printJSON(newProfileJSON(j.name, fit.Profile, fit.Warnings...))
	}
	j.printProfile(fit.Profile)
	if j.out != "" {
		j.printf("\nUse it with --profile %s\n", filepath.Clean(j.out))
	} else if j.name != "" {
		j.printf("\nUse it with --profile %s%s\n", input.ProfilePrefix, j.name)
	}
	return nil
}

func (a *app) printProfile(p *steptime.Profile) {
	facts := table.New("", "")
	facts.Add("Deployment", p.Deployment)
	facts.Add("Fitted to", describe.Source(p))
	facts.Add("Steps seen", describe.Range(p.Range))
	a.printTable(facts)
	a.print("\nMedian error on samples held out from the fit:\n")
	heldOut := table.New("", ">SAMPLES", ">BUILT-IN", ">CALIBRATED")
	for _, row := range describe.HeldOut(p) {
		heldOut.Add(row...)
	}
	a.printTable(heldOut)
	if verdict := cmp.Or(describe.PoorFit(p), describe.NoGain(p)); verdict != "" {
		a.printf("%s\n", verdict)
	}
}

// loadMeasurement reads measurement files and runs. The knobs of the first run, or else of a
// first file that is the vLLM plug-in's log, lie under the flags. Later runs keep their own.
func (a *app) loadMeasurement(ctx context.Context, flags *input.Flags, sources []string) (*calibrate.Measurement, scenario.Scenario, error) {
	m := new(calibrate.Measurement)
	var base scenario.Scenario
	var files []string
	for _, source := range sources {
		ref, isRun := strings.CutPrefix(source, input.RunPrefix)
		if !isRun {
			files = append(files, source)
			continue
		}
		measuredOn, err := a.addMeasuredRun(ctx, m, ref)
		if err != nil {
			return nil, base, err
		}
		if len(m.Traces) == 1 {
			base = measuredOn
			continue
		}
		own, err := flags.Scenario(measuredOn)
		if err != nil {
			return nil, base, err
		}
		m.SetKnobs(own)
	}
	s, err := flags.Scenario(base)
	if len(m.Traces) == 0 && len(files) > 0 && vllmlog.Is(files[0]) {
		s, m.Warnings, err = flags.OverStepLog(files[0])
		err = badInput(err)
	}
	if err != nil {
		return nil, s, err
	}
	setup, err := calibrate.Resolve(s)
	if err != nil {
		return nil, s, err
	}
	m.SetSpeculation(&setup.Used.Config)
	for _, source := range files {
		if strings.HasPrefix(source, input.KeptPrefix) {
			var in *input.Input
			if in, err = a.load(ctx, flags, []string{source}); err == nil {
				err = m.AddTrace(in.Trace)
			}
		} else {
			reading := flags.Reading(s)
			reading.Stdin = a.stdin
			err = m.AddFile(ctx, source, setup.Deployment.Model, reading)
		}
		if err != nil {
			return nil, s, badInput(err)
		}
	}
	return m, s, nil
}

func (a *app) addMeasuredRun(ctx context.Context, m *calibrate.Measurement, ref string) (scenario.Scenario, error) {
	entry, run, err := a.loadRun(ctx, ref)
	if err != nil {
		return scenario.Scenario{}, err
	}
	sent, err := a.db.TraceOf(ctx, entry.ID)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return scenario.Scenario{}, err
	}
	return calibrate.ScenarioOf(run), badInput(m.AddRun(fmt.Sprintf("run %d", entry.ID), run, sent))
}
