// Package input turns a command line into what a replay takes: a scenario, from
// flags that derive from the knobs' declarations, and a trace. Both programs use
// it. Every error but a context's or the database's is the user's input.
package input

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"tailroom/app/internal/text"
	"tailroom/internal/userfile"
	"tailroom/replay/fromlog"
	"tailroom/replay/read"
	"tailroom/replay/scenario"
)

// Flags holds the scenario flags of one command line. They are kept as text
// until Scenario, since a sample or a file lies under them wherever they stand.
type Flags struct {
	file     string
	fileText []byte // kept, like the files that settings name, since a pipe can be read only once
	fileRead bool
	settings []setting
	slos     []string
	reading  read.Options
	mix      bool

	cmd     *cobra.Command
	logFile string
	log     *fromlog.Import // once it has been read
	notes   []string
	noted   bool // the notes have been shown

	carryNoted bool // the note on an acceptance length for other drafts has been shown
	poolNoted  bool // and that on a pool for other drafts

	download bool // --download-config is given, and has yet to be served
}

type setting struct {
	knob *scenario.Knob
	text string
	read *scenario.Scenario // holds the file that text names, once it has been read
}

// AddFlags gives a command --scenario, --slo and a flag for each knob. With
// groups named, its help lists only theirs; the others are still accepted.
func AddFlags(cmd *cobra.Command, groups ...scenario.Group) *Flags {
	f, set := &Flags{cmd: cmd}, cmd.Flags()
	set.SortFlags = false
	set.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(strings.ReplaceAll(name, "_", "-"))
	})
	set.StringVar(&f.file, "scenario", "", "Read knobs from a YAML or JSON `FILE`, whose keys are these flags' names. Flags override it.")
	set.StringVar(&f.logFile, "from-log", "", "Take the deployment from a `FILE` that holds vLLM's start-up log, a server's command or config, "+
		"a compose file, a Kubernetes manifest or Helm values. The scenario and flags override it.")
	set.BoolVar(&f.download, "download-config", false, "Download the config.json of a model id that Tailroom does not know from huggingface.co, and keep it for later runs. HF_TOKEN and HF_ENDPOINT apply.")
	set.StringArrayVar(&f.slos, "slo", nil, "An objective, such as ttft.p99=2s, short:itl.p95=30ms, long:rejected=5% or throughput=2000. Repeat it for each `SLO`.")
	set.Lookup("slo").Hidden = len(groups) > 0
	Group(set, "Scenario", "scenario", "from-log", "download-config", "slo")
	complete(cmd, "scenario", cobra.FixedCompletions([]string{"yaml", "yml", "json"}, cobra.ShellCompDirectiveFilterFileExt))
	complete(cmd, "slo", cobra.FixedCompletions([]string{"ttft.p99=", "itl.p99=", "tpot.p99=", "e2e.p99=", "rejected=", "cancelled=", "throughput="},
		cobra.ShellCompDirectiveNoSpace|cobra.ShellCompDirectiveNoFileComp))
	for _, k := range scenario.Knobs() {
		name := k.Flag()
		flag := set.VarPF(&knobFlag{flags: f, knob: k}, name, "", k.Help)
		flag.Hidden = len(groups) > 0 && !slices.Contains(groups, k.Group)
		Group(set, string(k.Group), name)
		complete(cmd, name, completeKnob(k))
		if k.Kind == scenario.KindBool {
			negation := set.VarPF(&knobFlag{flags: f, knob: k, negated: true}, "no-"+name, "", k.Help)
			flag.NoOptDefVal, negation.NoOptDefVal, negation.Hidden = "true", "true", true
		}
	}
	if strings.Contains(cmd.Use, "TRACE") {
		f.AddReading(cmd)
	}
	return f
}

func complete(cmd *cobra.Command, flag string, values cobra.CompletionFunc) {
	_ = cmd.RegisterFlagCompletionFunc(flag, values) // fails only for a flag that is absent or has one already
}

func completeKnob(k *scenario.Knob) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, typed string) (values []string, _ cobra.ShellCompDirective) {
		switch {
		case k.Kind == scenario.KindBool:
			values = []string{"true", "false"}
		case k.Choices != nil:
			values = slices.DeleteFunc(slices.Clone(k.Choices()), func(v string) bool { return !strings.HasPrefix(v, typed) })
		}
		if k.Kind == scenario.KindSource {
			return values, cobra.ShellCompDirectiveDefault
		}
		return values, cobra.ShellCompDirectiveNoFileComp
	}
}

// knobFlag is the pflag.Value of a knob.
type knobFlag struct {
	flags   *Flags
	knob    *scenario.Knob
	negated bool
}

func (v *knobFlag) String() string { return "" }

func (v *knobFlag) Set(text string) error {
	if v.negated {
		off, err := strconv.ParseBool(text)
		if err != nil {
			return fmt.Errorf("%q is neither true nor false", text)
		}
		text = strconv.FormatBool(!off)
	}
	v.flags.settings = append(v.flags.settings, setting{knob: v.knob, text: text})
	return nil
}

func (v *knobFlag) Type() string {
	switch v.knob.Kind {
	case scenario.KindBool:
		return "bool"
	case scenario.KindInt:
		return "N"
	case scenario.KindFloat:
		return "X"
	case scenario.KindDuration:
		return "TIME"
	case scenario.KindChoice:
		return "NAME"
	case scenario.KindSource:
		if v.knob.Choices == nil {
			return "FILE"
		}
		return "NAME|FILE"
	}
	return "TEXT"
}

// Given reports whether the command line has any scenario flag.
func (f *Flags) Given() bool {
	return f.file != "" || f.logFile != "" || len(f.settings) > 0 || len(f.slos) > 0
}

// Typed returns the value that the command line itself gives a knob, whatever any file says, or "".
func (f *Flags) Typed(knob string) (value string) {
	for _, given := range f.settings {
		if given.knob.Name == knob {
			value = given.text
		}
	}
	return value
}

// Scenario lays --from-log over base, the --scenario file over that, and the
// other flags on top. The error is a *scenario.Error.
func (f *Flags) Scenario(base scenario.Scenario) (scenario.Scenario, error) {
	if f.download {
		if err := f.downloadModel(); err != nil {
			return base, err
		}
		f.download = false
	}
	s, err := f.layers(base)
	if err == nil {
		err = f.carryDrafter(&s, base)
	}
	return s, err
}

func (f *Flags) layers(base scenario.Scenario) (scenario.Scenario, error) {
	s, err := f.over(base)
	if err == nil && f.logFile != "" {
		return f.withLog(s)
	}
	return s, err
}

func (f *Flags) scenarioText() (_ []byte, err error) {
	if f.fileText == nil {
		if f.fileText, err = userfile.ReadSmall(f.file); err != nil {
			return nil, &scenario.Error{Message: "scenario: " + err.Error()}
		}
	}
	return f.fileText, nil
}

// setOnce sets a knob from its flag, and reads a file that the flag names only the first time.
func (f *Flags) setOnce(s *scenario.Scenario, given *setting) error {
	if given.knob.Kind != scenario.KindSource {
		return given.knob.Set(s, given.text)
	}
	if given.read == nil {
		var read scenario.Scenario
		if err := f.set(&read, *given); err != nil {
			return err
		}
		given.read = &read
	}
	return given.knob.Copy(s, given.read)
}

func (f *Flags) over(base scenario.Scenario) (scenario.Scenario, error) {
	s := base.Clone()
	if f.file != "" {
		data, err := f.scenarioText()
		if err != nil {
			return base, err
		}
		if err := s.Apply(f.file, filepath.Dir(f.file), data); err != nil {
			return base, err
		}
		// Over a log, even a file of defaults has a say: it turns the log's knobs off.
		if !f.fileRead && f.logFile == "" && len(scenario.Diff(&base, &s)) == 0 {
			fmt.Fprintln(f.cmd.ErrOrStderr(), "note:", text.Line(f.file), "changes no knob")
		}
		f.fileRead = true
	}
	for i, given := range f.settings {
		if err := f.setOnce(&s, &f.settings[i]); err != nil {
			cause := strings.TrimPrefix(err.Error(), given.knob.Name+": ")
			return base, &scenario.Error{Knobs: []string{given.knob.Name}, Message: "--" + given.knob.Flag() + ": " + cause}
		}
	}
	for _, text := range f.slos {
		slo, err := scenario.ParseSLO(text)
		if err != nil {
			return base, err
		}
		s.AddSLO(slo)
	}
	return s, nil
}
