package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"tailroom/app/internal/chart"
	"tailroom/app/internal/searches"
	"tailroom/app/internal/table"
	"tailroom/engine/deploy"
	"tailroom/internal/figure"
	"tailroom/planner/capacity"
	"tailroom/replay/scenario"
)

func (d *Document) addPlan(s searches.Search) {
	r := s.Plan
	d.Conclusion, d.Data = searches.PlanHeadline(r), r
	if f := r.Fleet; f != nil && f.CostPerHour > 0 {
		const cost = " It costs %s an hour (%s)."
		d.Conclusion += fmt.Sprintf(cost, figure.Money(f.CostPerHour), searches.PriceNote(f))
	}
	d.Conclusion = strings.TrimSpace(d.Conclusion + " " + searches.GPURange(r))
	d.warn(r.Warning, r.CliffWarning)
	for _, export := range searches.DayExports(r)[:2] { // the manifest has the autoscaler's warning
		d.warn(export.Warning)
	}
	d.warn(slowerSteps(r)...)
	d.addWhy(&r.Outcome)
	if wait, pace := searches.Costs(s); wait.Chart.Empty == "" {
		pictures := charts(half, wait.Chart, pace.Chart)
		d.add("Cost against latency", append(pictures, Block{Text: searches.CostNote(s)})...)
	}
	d.addDay(r)
	d.add("Speculation", Block{Text: searches.Speculation(r)})
	d.add("Host memory", Block{Text: searches.HostKV(r)})
	var loads []Block
	for _, c := range []*capacity.Curve{r.Planned, r.Deployment} {
		if c == nil || len(c.Points) == 0 {
			continue
		}
		plot := func(metric scenario.Metric) *chart.Chart { return searches.Latency(c, metric, r.Load).Chart }
		holds := fmt.Sprintf("It is %s, and %s.", searches.Deployment(c.Scenario), searches.Holds(c))
		if c == r.Planned && r.Fleet != nil && r.Fleet.Spare {
			holds = "Spares are left out here. " + holds
		}
		if basis := searches.HoldsBasis(c); basis != "" {
			holds += " " + basis
		}
		if c.Highest != nil && !c.Unbounded {
			holds += " The charts shade the loads past that, and a level dotted line is an SLO."
		}
		if c.Limit != nil {
			holds += fmt.Sprintf(" Its limit is %s: %s.", searches.Resource(c.Limit.Resource), c.Limit.Evidence)
		}
		pictures := charts(half, plot(scenario.TTFT), plot(searches.CurvePace(c)))
		d.add("The "+c.Name+" under load", append(pictures, Block{Text: holds})...)
		points := searches.Points(c, searches.Room)
		loads = append(loads, Block{Table: points.Titled("The " + c.Name + ", load by load")})
	}
	var figures []Block
	if pick := cmp.Or(r.Best, r.Nearest); pick != nil {
		slos := sloTable(pick.Summary.SLOs)
		if r.Best == nil {
			slos.Title = "The nearest SLOs, which are not those that were asked for"
		} else if r.Fleet != nil && r.Fleet.Spare {
			slos.Title = "SLOs, while the spare serves too"
		}
		figures = []Block{{Table: fleetTable(r), Width: half}, {Table: slos, Width: half}}
	}
	figures = append(figures,
		Block{Table: searches.Checks(r.Checks, searches.Verdict).Titled("Checks of the fleet")},
		Block{Table: searches.Cases(r, searches.Room).Titled("If the model is off, or the load grows")},
		Block{Table: searches.Layouts(r, searches.Room).Titled("The layouts that were weighed")},
		Block{Text: searches.NotSearched(r)})
	d.add("Figures", append(figures, loads...)...)
}

func (d *Document) addDay(r *capacity.Report) {
	if r.Day == nil {
		return
	}
	blocks := []Block{{Table: searches.Day(r).Titled("Fixed and scaled fleets")}, {Chart: searches.DayChart(r).Chart}}
	for _, note := range searches.DayNotes(r) {
		blocks = append(blocks, Block{Text: note})
	}
	d.add("The whole day", blocks...)
}

// slowerSteps warns of a fleet that an error of the step-time model would take past its SLOs.
func slowerSteps(r *capacity.Report) (warnings []string) {
	for _, c := range r.Sensitivity {
		if c.Factor <= 1 || c.Planned.Met || r.Fleet == nil {
			continue
		}
		fleet := "this fleet"
		if r.Fleet.Spare {
			fleet += ", spares aside,"
		}
		words := fmt.Sprintf("If steps are %.0f%% slower than estimated, %s %s.", 100*(c.Factor-1), fleet, c.Planned)
		if f := c.Fleet; f != nil {
			words += fmt.Sprintf(" It would then take %s, as %s.", figure.Plural(f.GPUs, "GPU"), searches.Layout(f))
		}
		warnings = append(warnings, words)
	}
	return warnings
}

func planTerms(r *capacity.Report) []Definition {
	terms := []Definition{
		{"Load", "A multiple of the trace's own rate of arrivals. The target is the load that the plan is for."},
		{"Knee", "The load past which TTFT p99 grows faster than the load does."},
		{"Budget", "The most tokens that one step may hold. The knob is max_num_batched_tokens."},
		{"TP", "Tensor parallelism: the number of GPUs that share each layer's matrices."},
		{"DP", "Data parallelism: the number of ranks in a replica, each with its own queue and KV pool."},
		{"PP", "Pipeline parallelism: the number of stages that share the layers. A replica has TP × DP × PP GPUs."},
		{"EP", "Expert parallelism: each GPU holds some of a model's experts whole."},
	}
	if r.Users != 0 {
		terms = append(terms, Definition{"Users", "A multiple of the trace's users. " +
			"More of them send more requests or sessions in the same time, each at its own pace."})
	}
	if pick := cmp.Or(r.Best, r.Nearest); pick != nil && pick.Score.Windows != nil {
		terms = append(terms, Definition{"Window", "A stretch of the replay, of the length slo_window. " +
			"The requests that arrive in each must meet the SLOs by themselves."})
	}
	if r.Day != nil {
		terms = append(terms, Definition{"Reshuffled traffic", "The same requests, each moved within its five " +
			"minutes. It tests for luck, and not for a day of another shape."})
	}
	return terms
}

func fleetTable(r *capacity.Report) *table.Table {
	t, f := table.New("", ">").Titled("The fleet"), r.Fleet
	if f == nil {
		t.Title, f = "The fleet for the nearest SLOs", r.NearestFleet
	}
	if f == nil {
		return t
	}
	t.Add("GPU", f.GPU)
	t.Add("GPUs", figure.Count(f.GPUs))
	if f.PrefillGPUs > 0 {
		t.Add("Of those, "+f.PrefillGPU+" for prefill", figure.Count(f.PrefillGPUs))
	}
	if span := searches.GPUSpan(r); span != "" {
		t.Add("GPUs if the estimate is off", span)
	}
	t.Add("Replicas", searches.Replicas(f))
	if f.Score.Sessions != nil {
		t.Add("Sessions", searches.People(&f.Score))
		t.Add("Time of a session", searches.SessionTimes(&f.Score))
	}
	t.Add("Cost an hour", figure.Money(f.CostPerHour))
	t.Add("Cost of a million tokens", figure.Money(f.CostPerMillionTokens))
	t.Add("Cost of a million output tokens", figure.Money(f.CostPerMillionOutputTokens))
	if r.Planned != nil {
		t.Add("Headroom over the target load, without any spare", searches.Headroom(r.Planned))
	}
	return t
}

// priceNotes say which of the prices in a plan are the catalogue's examples, and which the user's.
func priceNotes(s searches.Search) (notes []string) {
	listed := map[bool][]string{} // by whether they are examples
	for _, layout := range s.Plan.Layouts {
		for _, gpu := range []string{layout.GPU, cmp.Or(layout.PrefillGPU, layout.GPU)} {
			p := priceOf(gpu, s)
			price := gpu + " " + figure.Money(p.PerHour)
			if p.PerHour > 0 && !slices.Contains(listed[p.Example], price) {
				listed[p.Example] = append(listed[p.Example], price)
			}
		}
	}
	const these = "These prices for one GPU an hour "
	if examples := listed[true]; len(examples) > 0 {
		notes = append(notes, these+"are examples, and not quotes: "+strings.Join(examples, ", ")+".")
	}
	if given := listed[false]; len(given) > 0 {
		notes = append(notes, these+"were given: "+strings.Join(given, ", ")+".")
	}
	return notes
}

// priceOf is the price at which a plan weighed a GPU, or 0. A GPU that was ruled out by its price
// has no fleet to carry it, so that is looked for in what the plan was asked.
func priceOf(gpu string, s searches.Search) (price capacity.Price) {
	for _, layout := range s.Plan.Layouts {
		if layout.GPU == gpu && layout.Fleet != nil {
			return layout.Fleet.Price
		}
		if layout.PrefillGPU == gpu && layout.Fleet != nil {
			return layout.Fleet.PrefillPrice
		}
	}
	known, err := deploy.LookupGPU(gpu)
	if err != nil || s.Asked == nil {
		return price
	}
	price = capacity.Price{PerHour: known.PricePerHour, Example: true}
	for _, flag := range s.Asked.Flags {
		given, err := capacity.ParsePrice(flag.Value)
		if flag.Name != "price" || err != nil {
			continue
		}
		if named, err := deploy.LookupGPU(given.GPU); err == nil && named.Name == gpu || given.GPU+price.GPU == "" {
			price = given
		}
	}
	return price
}
