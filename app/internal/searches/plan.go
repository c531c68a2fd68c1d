package searches

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"tailroom/app/internal/describe"
	"tailroom/app/internal/table"
	"tailroom/engine"
	"tailroom/internal/figure"
	"tailroom/planner/capacity"
	"tailroom/planner/launch"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
)

// Replicas counts a fleet's replicas, as in "4" or "2 prefill + 3 decode".
func Replicas(f *capacity.Fleet) string {
	if f.Split {
		return fmt.Sprintf("%d prefill + %d decode", f.PrefillReplicas, f.Replicas)
	}
	return strconv.Itoa(f.Replicas)
}

// Layout describes a fleet's replicas and the knobs that they need.
func Layout(f *capacity.Fleet) string {
	replicas := figure.Plural(f.Replicas, "replica")
	if f.Split {
		replicas = Replicas(f) + " replicas"
	}
	switch {
	case f.Spare && f.Split:
		replicas += " (one of each spare)"
	case f.Spare:
		replicas += " (one spare)"
	}
	replicas += " of " + figure.Plural(f.ReplicaGPUs(), "GPU")
	if f.ReplicaGPUs() > f.TensorParallel || f.ExpertParallel {
		replicas += " (" + f.Parallelism() + ")"
	}
	parts := []string{replicas}
	var prefill string
	if f.PrefillGPU != "" {
		prefill = " on " + f.PrefillGPU
	}
	if tensor := f.Scenario.PrefillTensorParallelSize; f.Split && tensor > 0 && tensor != f.TensorParallel {
		prefill += fmt.Sprintf(" at TP %d", tensor)
	}
	if prefill != "" {
		parts = append(parts, "prefill"+prefill)
	}
	if f.Drafts > 0 {
		parts = append(parts, describe.Drafts(new(f.Scenario.WithDefaults(false))))
	}
	if f.KVType != "auto" {
		parts = append(parts, f.KVType+" KV")
	}
	if size := f.Scenario.KVOffloadingSize; size > 0 {
		parts = append(parts, fmt.Sprintf("%g GiB of host KV", size))
	}
	if f.Budget > 0 {
		parts = append(parts, "budget "+strconv.Itoa(f.Budget))
	}
	if f.Scenario.EnableChunkedPrefill == engine.On {
		parts = append(parts, "chunked prefill")
	}
	if f.Scenario.EnableMixedChunk == engine.On {
		parts = append(parts, "mixed chunks")
	}
	if router := f.Scenario.Router; router != "" {
		parts = append(parts, string(router)+" router")
	}
	return strings.Join(parts, ", ")
}

// PlanHeadline says in a sentence what a plan found.
func PlanHeadline(r *capacity.Report) string {
	switch f := r.Fleet; {
	case f != nil && r.Stopped && r.Planned == nil && len(r.Checks) == 0:
		return fmt.Sprintf("Cheapest when the search was stopped: %s, as %s.", f.Hardware(), Layout(f))
	case f != nil:
		words := "Cheapest for %s: %s, as %s. %s"
		if r.Day != nil {
			words = "Cheapest fixed fleet for %s: %s, as %s. %s"
		}
		return fmt.Sprintf(words, Target(r)+aside(People(&f.Score)), f.Hardware(), Layout(f),
			describe.Support(launch.SupportOf(&f.Scenario)))
	case r.Stopped && len(r.Why) == 0:
		return "The search was stopped before it had found a fleet."
	case r.NearestFleet != nil:
		f = r.NearestFleet
		const words = "No fleet meets the SLOs. The nearest that can be met is %s, with %s as %s."
		return fmt.Sprintf(words, Nearest(&r.Outcome), f.Hardware(), Layout(f))
	}
	return "No fleet meets the SLOs."
}

// PriceNote says where a fleet's prices came from.
func PriceNote(f *capacity.Fleet) string {
	if f.PrefillGPU != "" {
		return priceNote(f.Price) + "; for prefill, " + priceNote(f.PrefillPrice)
	}
	return priceNote(f.Price)
}

func priceNote(p capacity.Price) string {
	switch {
	case p.PerHour == 0:
		return "no price"
	case p.Example:
		return "example price, " + figure.Money(p.PerHour) + " a GPU"
	}
	return "at " + figure.Money(p.PerHour) + " a GPU"
}

// Resource names a limit in prose.
func Resource(r capacity.Resource) string {
	if r == capacity.KV {
		return "KV"
	}
	return string(r)
}

// Holds says what load a curve's deployment holds.
func Holds(c *capacity.Curve) string {
	lasting := ""
	if c.Sustained && Axis(c) == "load" {
		lasting = " of lasting traffic"
	}
	switch {
	case c.NoCapacity != "":
		return "cannot be given a capacity, since the length of requests breaks the SLOs, and not their number: " +
			c.NoCapacity
	case c.Highest == nil && len(c.Points) > 0:
		lightest := &c.Points[0]
		return "misses the SLOs at any load: at " + figure.Times(lightest.Load) + " it " + lightest.String()
	case c.Highest == nil:
		return "misses the SLOs at any load"
	case c.Unbounded:
		return "holds more than " + load(c.Highest) + lasting + lighterMisses(c) + tooFew(c.Highest)
	}
	return "holds up to " + load(rounded(*c.Highest)) + lasting + lighterMisses(c) + tooFew(c.Highest)
}

// lighterMisses names the loads under the highest that miss the SLOs, as a tail near its limit can, and the worst.
func lighterMisses(c *capacity.Curve) string {
	missed := slices.DeleteFunc(slices.Clone(c.Points), func(p capacity.Point) bool {
		return p.Met || p.Load >= c.Highest.Load
	})
	if len(missed) == 0 {
		return ""
	}
	var loads []string
	for _, p := range missed {
		loads = append(loads, figure.Times(p.Load))
	}
	words := ", though it misses the SLOs at " + strings.Join(loads, " and ")
	worst := slices.MaxFunc(missed, func(a, b capacity.Point) int { return cmp.Compare(a.Usage, b.Usage) })
	if v := worst.Tightest(); v != nil && !v.Met {
		words += aside("at worst " + v.SLO.Subject() + " is " + describe.Observed(v))
	}
	return words
}

// Headroom writes how much more load a curve's deployment holds than the target.
func Headroom(c *capacity.Curve) string {
	switch {
	case c.NoCapacity != "":
		return "unknown"
	case c.Headroom == nil:
		return "none"
	case c.Unbounded:
		return "over " + figure.Times(1+*c.Headroom)
	case *c.Headroom >= 2:
		return figure.Times(1 + *c.Headroom)
	}
	return fmt.Sprintf("%+.0f%%", 100**c.Headroom)
}

// Layouts lists the shapes that a plan weighed. Those of one GPU that fared alike share a row.
func Layouts(r *capacity.Report, judge Judge) *table.Table {
	t := table.New("Layout", ">Replicas", ">GPUs", ">An hour", ">1M tokens", ">Error", "SLOs")
	for i, l := range r.Layouts {
		differs := func(other capacity.Layout) bool { return other.GPU != l.GPU || other.Verdict != l.Verdict }
		switch f, alike := l.Fleet, slices.DeleteFunc(slices.Clone(r.Layouts), differs); {
		case f != nil:
			hourly, byToken := figure.Money(f.CostPerHour), figure.Money(f.CostPerMillionTokens)
			cells := []string{
				l.String(), Replicas(f), figure.Count(f.GPUs), hourly, byToken,
				describe.ErrorBand(f.ExpectedError), judge(&f.Score),
			}
			t.Rows = append(t.Rows, table.Row{Cells: cells, Missed: !f.Score.Met, Scenario: &f.Scenario})
		case alike[0] == r.Layouts[i]:
			t.Rows = append(t.Rows, table.Row{Cells: []string{groupName(alike), "", "", "", "", "", l.Verdict}})
		}
	}
	return t
}

func groupName(layouts []capacity.Layout) string {
	if len(layouts) == 1 {
		return layouts[0].String()
	}
	var sizes []int
	for _, l := range layouts {
		sizes = append(sizes, l.ReplicaGPUs())
	}
	slices.Sort(sizes)
	list := strings.ReplaceAll(strings.Trim(fmt.Sprint(slices.Compact(sizes)), "[]"), " ", "/")
	return fmt.Sprintf("%s × %s: %d layouts", list, layouts[0].GPU, len(layouts))
}

// Cases lists what it takes if steps or the drafter are not as the model says, and as the load grows.
func Cases(r *capacity.Report, judge Judge) *table.Table {
	t := table.New("If", ">Replicas needed", ">Budget", ">GPUs", ">An hour", ">If you keep the plan")
	add := func(name string, c *capacity.Case) {
		row := table.Row{Cells: []string{name, "none", "", "", "", judge(&c.Planned)}, Missed: !c.Planned.Met}
		if f := c.Fleet; f != nil {
			row.Scenario = &f.Scenario
			if r.Fleet != nil && f.Shape != r.Fleet.Shape {
				row.Cells[0] += ", as " + f.Parallelism()
			}
			cost := figure.Money(f.CostPerHour)
			copy(row.Cells[1:], []string{Replicas(f), strconv.Itoa(f.Budget), figure.Count(f.GPUs), cost})
		}
		t.Rows = append(t.Rows, row)
	}
	for i, c := range r.Sensitivity {
		way := "slower"
		if c.Factor < 1 {
			way = "faster"
		}
		add(fmt.Sprintf("steps are %.0f%% %s", 100*math.Abs(c.Factor-1), way), &r.Sensitivity[i])
	}
	for i, c := range r.Acceptance {
		add(fmt.Sprintf("the acceptance length is %g", c.AcceptanceLength), &r.Acceptance[i])
	}
	addExtra := func(name string, f *capacity.Fleet) {
		if f == nil {
			return
		}
		cells := []string{
			name + ", as " + f.Parallelism(), Replicas(f), strconv.Itoa(f.Budget),
			figure.Count(f.GPUs), figure.Money(f.CostPerHour), "",
		}
		t.Rows = append(t.Rows, table.Row{Cells: cells, Scenario: &f.Scenario})
	}
	addExtra("it speculates", r.Speculation)
	addExtra("it keeps KV in host memory", r.HostKV)
	for i, c := range r.Growth {
		name := "the load is " + Multiple(r, c.Factor*r.Load)
		if r.Users != 0 {
			name = "there are " + Multiple(r, c.Factor*r.Users)
		}
		if c.Fleet != nil {
			name += aside(People(&c.Fleet.Score))
		}
		if c.Planned.Excerpt {
			name += ", in the busiest hours"
		}
		add(name, &r.Growth[i])
	}
	return t
}

// CurvePace is the metric to show of a curve's tokens after the first.
func CurvePace(c *capacity.Curve) scenario.Metric {
	if len(c.Points) == 0 {
		return scenario.ITL
	}
	return paceMetric(&c.Points[0].Score)
}

// Points lists a curve's latencies by load. It has no rows if every load leaves too many requests unserved.
func Points(c *capacity.Curve, judge Judge) *table.Table {
	if !slices.ContainsFunc(c.Points, func(p capacity.Point) bool { return !math.IsInf(float64(p.Usage), 1) }) {
		return table.New()
	}
	pace := CurvePace(c)
	headings, _ := tails(&c.Points[0].Score, pace)
	columns := []string{">Load", ">Requests/s", ">Tokens/s", headings[0], headings[1], "SLOs"}
	if Axis(c) == "users" {
		columns[0] = ">Users"
	}
	hasSessions := slices.ContainsFunc(c.Points, func(p capacity.Point) bool { return p.Sessions != nil })
	if hasSessions {
		columns = slices.Replace(columns, 1, 2, ">Sessions", ">At once", ">Session p50")
	}
	t := table.New(columns...)
	for i := range c.Points {
		p := &c.Points[i]
		verdict := judge(&p.Score)
		if c.Highest != nil && c.Highest.Load == p.Load {
			verdict += ", the highest"
		}
		if c.Knee != nil && c.Knee.Load == p.Load {
			verdict += ", the knee"
		}
		if c.BreaksBeforeKnee && c.Highest.Load == p.Load {
			verdict += ", short of the knee"
		}
		_, latencies := tails(&p.Score, pace)
		cells := []string{
			figure.Times(p.Load), figure.Number(p.RequestsPerS), figure.Number(p.OutputTokensPerS),
			latencies[0], latencies[1], verdict,
		}
		if hasSessions {
			s := cmp.Or(p.Sessions, new(result.SessionFigures))
			cells = slices.Replace(cells, 1, 2, figure.Count(s.Count), figure.Count(s.MostAtOnce), s.Time.P50.String())
		}
		t.Rows = append(t.Rows, table.Row{Cells: cells, Missed: !p.Met, Scenario: new(c.At(p))})
	}
	return t
}

// Deployment names what a scenario runs on, or gives the reason that it cannot run.
func Deployment(s scenario.Scenario) string {
	setup, err := scenario.Resolve(s)
	if err != nil {
		return err.Error()
	}
	name := setup.Deployment.String()
	switch replicas := setup.Used.Replicas + setup.Used.PrefillReplicas; {
	case s.Autoscale == engine.On:
		name += fmt.Sprintf(", autoscaled from %d to %d replicas", setup.Used.MinReplicas, setup.Used.MaxReplicas)
	case s.Scales():
		name += ", on a schedule"
	case replicas > 1:
		name += ", " + figure.Plural(replicas, "replica")
	}
	if setup.Prefill != nil && setup.Prefill.Deployment.GPU.Name != setup.Deployment.GPU.Name {
		name += ", prefill on " + setup.Prefill.Deployment.GPU.Name
	}
	return name
}
