package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"tailroom/app/internal/input"
	"tailroom/app/internal/searches"
	"tailroom/app/internal/table"
	"tailroom/engine/deploy"
	"tailroom/internal/figure"
	"tailroom/planner/capacity"
	"tailroom/planner/trial"
)

// planJob is one invocation of plan.
type planJob struct {
	*searchJob
	options capacity.Options
	prices  []string
}

func (a *app) planCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan TRACE...",
		Short: "Find the cheapest fleet for a load, and the highest load that a deployment holds",
		Long: `Plan finds the cheapest fleet that serves the trace at --load within the SLOs: with one replica fewer, a replay
misses them. It warns if that fleet would fall behind should the traffic go on, and --sustained plans one that keeps
up. It also finds the highest lasting load that the deployment holds as given. Without --slo it assumes a chat's
SLOs, and says which.

With --users, or on sessions whose turns wait for their answers, it plans for that multiple of the users, and says
how many users and sessions at once the deployment holds. On traffic longer than two hours every hour must meet the
SLOs, and the fixed fleet is set beside a schedule by hour and a tuned autoscaler, each with its cost.

It searches the replica counts, the prefill/decode split, and these knobs unless you give them: tensor, data, expert
and pipeline parallelism, the KV type, budget and router. Every knob that you give is held. It plans for the one
--gpu, and --gpus compares several, also one for prefill and another for decode. It says what speculation might
save, but counts on drafts only if you give them. The answer comes with the range of GPUs that the estimate's
expected error allows, and with what was not searched.

Exit status 3 means that no fleet meets the SLOs; plan then says why, and gives the nearest that can be met.`,
		Example: `  tailroom plan trace.csv --load 10 --slo ttft.p99=1s --slo itl.p99=40ms --out fleet.yaml
  tailroom plan sessions/ --users 10 --slo ttft.p95=5s
  tailroom plan day.csv --replica-startup 3m --autoscaler-out scaled.yaml --keda-out keda.yaml
  tailroom plan trace.csv --model qwen3-32b --gpus h100,h200,l40s --price h100=2.40 --spare
  tailroom plan trace.csv --model deepseek-v3 --gpu h200 --data-parallel-sizes 8,16 --tensor-parallel-size 1
  tailroom plan sample:rush-hour --gpu l40s --kv-cache-dtype auto --split never`,
	}
	j := &planJob{searchJob: a.newSearchJob(cmd)}
	cmd.RunE = func(cmd *cobra.Command, sources []string) error { return j.plan(cmd.Context(), sources) }
	set, o := cmd.Flags(), &j.options
	set.StringSliceVar(&o.GPUs, "gpus", nil, "Compare these GPU `TYPES`, by name or file, or all of the catalogue. Default: the one --gpu.")
	set.IntSliceVar(&o.TensorParallel, "tensor-parallel-sizes", nil, "Try these `SIZES`. Default: 1, 2, 4 and 8.")
	set.IntSliceVar(&o.DataParallel, "data-parallel-sizes", nil,
		"Try these `SIZES`. Default: 1, and for a mixture of experts those that suit it.")
	set.IntSliceVar(&o.PipelineParallel, "pipeline-parallel-sizes", nil,
		"Try these `SIZES`. Default: 1, and more where the model crowds a node or cards without NVLink.")
	set.IntSliceVar(&o.Drafts, "drafts", nil,
		"Try these `NUMBERS` of speculative tokens, and let any of them win. Default: the scenario's.")
	set.StringSliceVar(&o.PrefillGPUs, "prefill-gpus", nil,
		"Prefill on these GPU `TYPES`. Default: the one that decodes, and that of --gpus whose arithmetic costs least.")
	set.StringSliceVar(&o.KVTypes, "kv-cache-dtypes", nil, "Try these KV `TYPES`. Default: auto, and fp8 where the GPU has it.")
	set.StringVar((*string)(&o.Split), "split", "",
		"`WHEN` to keep prefill and decode apart: auto, never or always. "+
			"Default: auto, or always with prefill replicas or GPUs.")
	set.StringSliceVar(&o.Free, "free", nil, "Search these `KNOBS` even though the scenario, log or sample sets them.")
	set.StringSliceVar(&o.Hold, "hold", nil, "Keep these `KNOBS` at the engine's default.")
	set.IntVar(&o.MaxGPUs, "max-gpus", capacity.DefaultMaxGPUs, "Propose at most `N` GPUs.")
	set.StringArrayVar(&j.prices, "price", nil, "What one GPU costs an hour, as `GPU=PRICE` or a price alone. Repeatable. Default: the catalogue's examples.")
	set.BoolVar(&o.Spare, "spare", false, "Add a spare replica, and rehearse losing one.")
	set.BoolVar(&o.Sustained, "sustained", false, "The fleet must also keep up if the traffic goes on, and not only meet the SLOs on the trace.")
	set.Float64SliceVar(&o.Growth, "growth", nil, "Also size for these `MULTIPLES` of the load. Default: 1.5, 2, 3 and 5.")
	j.addDayFiles(cmd)
	input.Group(set, "Search", "gpus", "prefill-gpus", "tensor-parallel-sizes", "data-parallel-sizes",
		"pipeline-parallel-sizes", "kv-cache-dtypes", "drafts",
		"split", "free", "hold", "max-gpus", "price", "spare", "sustained", "growth")
	_ = cmd.RegisterFlagCompletionFunc("split", cobra.FixedCompletions([]string{"auto", "never", "always"}, cobra.ShellCompDirectiveNoFileComp)) // the flag is there
	j.flags = input.AddFlags(cmd)
	return cmd
}

func (j *planJob) plan(ctx context.Context, sources []string) error {
	o := &j.options
	if o.Workers = j.workers; o.MaxGPUs < 1 {
		return badInput(fmt.Errorf("--max-gpus %d must be at least 1", o.MaxGPUs))
	}
	if i := slices.Index(o.GPUs, "all"); i >= 0 {
		o.GPUs = slices.Replace(o.GPUs, i, i+1, deploy.GPUNames()...)
	}
	for _, text := range j.prices {
		price, err := capacity.ParsePrice(text)
		if err != nil {
			return err
		}
		o.Prices = append(o.Prices, price)
	}
	return j.run(ctx, sources, func(in *input.Input, progress func(trial.Progress)) (searches.Search, error) {
		o.ClockStart = in.ClockStart()
		watch := func(_ searches.Search, p trial.Progress) { progress(p) }
		return searches.RunPlan(ctx, in.Trace, in.Scenario, *o, watch)
	})
}

func (o *searchOutputs) addDayFiles(cmd *cobra.Command) {
	for i, export := range searches.DayExports(nil) {
		cmd.Flags().StringVar(&o.dayFiles[i].path, export.Flag, "", export.Title+": write it to `FILE`.")
		markOutputs(cmd, export.Flag)
	}
}

// dayFlag is the first flag that asks for a file of a plan's day, or empty.
func (o *searchOutputs) dayFlag() string {
	for i, export := range searches.DayExports(nil) {
		if o.dayFiles[i].path != "" {
			return "--" + export.Flag
		}
	}
	return ""
}

// writeDay writes the files of a plan's day that were asked for.
func (o *searchOutputs) writeDay(r *capacity.Report) error {
	if r.Day != nil && r.Day.Given != nil && o.best.path != "" {
		o.notef("note: --out has the fixed fleet; --autoscaler-out and --schedule-out write those that scale.")
	}
	for i, export := range searches.DayExports(r) {
		out := o.dayFiles[i]
		if out.file == nil {
			continue
		}
		if export.Encode == nil {
			o.notef("note: %s was not written. %s", out.path, export.Missing)
			continue
		}
		data, err := export.Encode(out.path)
		if err == nil {
			_, err = out.file.Write(data)
		}
		if err == nil {
			err = out.file.Commit()
		}
		if err != nil {
			return err
		}
		if export.Warning != "" {
			o.notef("warning: %s: %s", out.path, export.Warning)
		}
	}
	return nil
}

type planJSON struct {
	ID      string    `json:"id,omitempty"` // of the stored search
	GPUs    *int      `json:"gpus"`
	Best    *pickJSON `json:"best"`
	Nearest *pickJSON `json:"nearest,omitempty"`
	*capacity.Report

	Support trial.Support `json:"support,omitempty"` // what deploys best
}

func (o *searchOutputs) printPlan(r *capacity.Report, id string) error {
	if *o.asJSON {
		out := planJSON{ID: id, Best: newPickJSON(r.Best), Nearest: newPickJSON(r.Nearest), Report: r}
		if out.Best != nil {
			out.GPUs, out.Support = &out.Best.GPUs, supportOf(r.Best)
		}
		return o.printJSON(out)
	}
	o.printSearchHead("Planned for", id, searches.PlanHeadline(r), &r.Outcome)
	o.print(when(r.FallsBehind, "\nWarning: "+r.Warning+"\n"))
	o.print(when(r.Cliff, "\nWarning: "+r.CliffWarning+"\n"))
	if r.Best != nil {
		o.print("\n")
		o.printTable(fleetFacts(r))
		o.printParagraph(searches.GPURange(r))
		o.print("\n")
		o.printTable(verdictTable(r.Best.Summary.SLOs))
	}
	o.printPart(searches.Day(r))
	for _, note := range searches.DayNotes(r) {
		o.printParagraph(note)
	}
	o.printPart(searches.Checks(r.Checks, searches.Verdict))
	o.printPart(searches.Cases(r, searches.Room))
	o.printParagraph(searches.Speculation(r))
	o.printParagraph(searches.HostKV(r))
	layouts := searches.Layouts(r, searches.Room)
	const mostRows = 16
	layouts.Rows = layouts.Rows[:min(len(layouts.Rows), mostRows)]
	o.printPart(layouts)
	o.print(when(len(r.Layouts) > mostRows, "--json lists them all.\n"))
	o.printParagraph(searches.NotSearched(r))
	if c := r.Deployment; c != nil {
		o.printf("\nThe %s (%s) %s.\n", c.Name, searches.Deployment(c.Scenario), searches.Holds(c))
		if c.Limit != nil {
			o.printf("Its limit is %s: %s.\n", searches.Resource(c.Limit.Resource), c.Limit.Evidence)
		}
		o.printParagraph(searches.HoldsBasis(c))
		o.printPart(searches.Points(c, searches.Room))
	}
	return nil
}

func fleetFacts(r *capacity.Report) *table.Table {
	f, t := r.Fleet, table.New()
	t.Add("GPUs", fmt.Sprintf("%d × %s", f.GPUs-f.PrefillGPUs, r.Best.Setup.Deployment.GPU.Title))
	if f.PrefillGPUs > 0 {
		t.Add("", fmt.Sprintf("%d × %s, for prefill", f.PrefillGPUs, r.Best.Setup.Prefill.Deployment.GPU.Title))
	}
	if f.CostPerHour > 0 {
		t.Add("Cost", fmt.Sprintf("%s an hour (%s)", figure.Money(f.CostPerHour), searches.PriceNote(f)))
		t.Add("", fmt.Sprintf("%s a million tokens, or %s a million output tokens",
			figure.Money(f.CostPerMillionTokens), figure.Money(f.CostPerMillionOutputTokens)))
	}
	if f.Score.Sessions != nil {
		t.Add("Sessions", searches.People(&f.Score)+"; they take "+searches.SessionTimes(&f.Score))
	}
	c := r.Planned
	if c == nil {
		return t
	}
	headroom := searches.Headroom(c) + ": " + when(f.Spare, "without its spare ") + "it " + searches.Holds(c)
	if c.Knee != nil {
		headroom += ", and its knee is at " + figure.Times(c.Knee.Load)
	}
	t.Add("Headroom", headroom)
	if seeds := searches.OtherSeeds(c); seeds != "" {
		t.Add("", seeds)
	}
	if c.Limit != nil {
		t.Add("Limit", searches.Resource(c.Limit.Resource)+": "+c.Limit.Evidence)
	}
	return t
}
