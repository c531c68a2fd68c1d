package planning

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/layout"
	"fyne.io/fyne/v2/widget"

	"tailroom/app/internal/chart"
	"tailroom/app/internal/describe"
	"tailroom/app/internal/searches"
	"tailroom/app/internal/table"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/home"
	"tailroom/app/internal/ui/kit"
	"tailroom/internal/figure"
	"tailroom/planner/capacity"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

type capacityScreen struct {
	*session
	target           *target
	gpuList          *gpuList
	split            capacity.Split
	searched         []searchBox
	spare, sustained *checkBox
	asGiven          bool // whose curve shows

	behind                                  *kit.Banner
	gpus, hourly, perToken, headroom, limit *kit.Stat
	waitCost, paceCost, ttft, itl, replicas *plotView
	whose                                   *kit.Dropdown
	costNote, holds, dayWarnings, dayNotes  *kit.Text
	missed                                  *kit.Text // what the checks miss
	layouts, points, cases, day, checks     *kit.TableView
	tabs                                    *kit.Tabs
}

// NewCapacity builds the Capacity screen.
func NewCapacity(b *bench.Bench) fyne.CanvasObject {
	_, content := newCapacityScreen(b)
	return content
}

func newCapacityScreen(b *bench.Bench) (*capacityScreen, fyne.CanvasObject) {
	c := &capacityScreen{
		session: newSession(b, searches.Plan), behind: kit.NewBanner(),
		gpus: kit.NewStat("GPUs"), hourly: kit.NewStat("An hour"), perToken: kit.NewStat("A million tokens"),
		headroom: kit.NewStat("Headroom in load"), limit: kit.NewStat("Runs out first"),
		costNote: kit.Note(""), holds: kit.Note(""), dayWarnings: kit.Paragraph(""), dayNotes: kit.Paragraph(""),
		missed: kit.Paragraph(""),
	}
	c.target, c.gpuList = newTarget(c.form), newGPUList(c.form, c.problem)
	c.run, c.show, c.remedies = c.plan, c.draw, c.ownRemedies
	c.adopted = func(given *scenario.Scenario) {
		c.target.planned = true
		c.target.take(given)
	}
	empty := kit.Placeholder("Find the cheapest fleet",
		"The plan replays the open trace at the target load on fleets of every layout, with the model and knobs of "+
			"the Replay screen. It also finds the highest load that the present deployment holds.",
		widget.NewButton("Start the plan", c.begin))
	exports := func() []*fyne.MenuItem { return append([]*fyne.MenuItem{c.scenarioItem()}, c.dayItems()...) }
	return c, c.page(parts{
		title: "Capacity", about: "How many GPUs does it take?", verb: "Plan",
		form: c.controls(), results: c.views(), empty: empty, exports: exports,
	})
}

func (c *capacityScreen) views() fyne.CanvasObject {
	c.waitCost, c.paceCost, c.ttft, c.itl, c.replicas = c.newPlot(), c.newPlot(), c.newPlot(), c.newPlot(), c.newPlot()
	c.layouts, c.points, c.cases, c.day, c.checks = c.newTable(), c.newTable(), c.newTable(), c.newTable(), c.newTable()
	c.whose = kit.NewDropdown("Load on", c.curveMenu)
	stack := func(name string, parts ...fyne.CanvasObject) kit.Tab {
		return tab(name, kit.Grow(1, kit.Column(4, parts...)))
	}
	c.tabs = kit.NewTabs(
		stack("Cost", charts(1, c.waitCost, c.paceCost), c.costNote),
		stack("Layouts", rows(c.layouts), kit.Note("A layout that misses shows its closest fleet. “No cheaper” "+
			"means that none of its fleets met the SLOs for less than the best on the same GPU.")),
		stack("Load", kit.Row(kit.Gap, kit.Width(240, c.whose), kit.Grow(1, c.holds)),
			charts(2.5, c.ttft, c.itl), rows(c.points)),
		stack("What if", rows(c.cases), kit.Note("Each row is the fleet that would then meet the SLOs. "+
			"The last column is how the planned fleet would do instead, left as it is.")),
		stack("Day", rows(c.day),
			kit.Grow(1.2, kit.Row(kit.Gap, charts(1, c.replicas), prose(c.dayWarnings, c.dayNotes)))),
		stack("Checks", rows(c.checks), c.missed),
		tab("Notes", prose(c.notes)))
	c.tabs.Body.Layout = layout.NewStackLayout() // a maximised chart then fills the page, and not only the tab
	return kit.Column(4, c.behind, kit.Tiles(c.gpus, c.hourly, c.perToken, c.headroom, c.limit),
		kit.Grow(1, c.tabs.Content(kit.Inset(8, 0, kit.Caption("Click a fleet to replay it")))))
}

func (c *capacityScreen) controls() fyne.CanvasObject {
	f, boxes := c.form, kit.Column(0)
	add := func(label string, knobs ...string) {
		box := f.searchBox(label, knobs...)
		c.searched = append(c.searched, box)
		boxes.Add(box.checkBox)
	}
	add("Tensor parallelism", "tensor_parallel_size")
	add("Other kinds of parallelism", "data_parallel_size", "enable_expert_parallel", "pipeline_parallel_size")
	add("KV type", "kv_cache_dtype")
	add("Budget and router", "max_num_batched_tokens", "router")
	add("Speculation", "num_speculative_tokens")
	type split = option[capacity.Split]
	splits := newChoice(f, "Split prefill", "A split fleet has some replicas for prefill and others for decode.",
		&c.split, split{"if cheaper", capacity.SplitAuto}, split{"never", capacity.SplitNever},
		split{"always", capacity.SplitAlways})
	c.spare = f.check("Add a spare replica", "Pays for one replica more than the SLOs need, in case one is lost.")
	c.sustained = f.check(searches.KeepUp,
		"The fleet must also hold if such traffic goes on, and not only until the trace ends and its queues drain.")
	return f.column(
		home.NewControl(c.b, home.Knob("slo_window")),
		section("Target, for the plan only"), c.target.content(),
		section("GPUs, and their price an hour"), c.gpuList.content(),
		section("Also search"), boxes, splits, kit.Column(0, c.spare, c.sustained))
}

func (c *capacityScreen) plan() {
	s := atLoadOf(&c.target.knobs, c.b.Scenario())
	o := capacity.Options{Split: c.split, Spare: c.spare.Checked, Sustained: c.sustained.Checked}
	o.ClockStart = c.b.ClockStart()
	for _, box := range c.searched {
		if box.Checked {
			o.Free = append(o.Free, box.knobs...)
		} else {
			o.Hold = append(o.Hold, box.knobs...)
		}
	}
	if err := c.gpuList.fill(&o); err != nil {
		c.problem.SetError(err)
		return
	}
	c.target.planned = true
	c.tabs.Select("Cost")
	c.start(func(ctx context.Context, tr *trace.Trace, watch searches.Watcher) (searches.Search, error) {
		return searches.RunPlan(ctx, tr, s, o, watch)
	})
}

// progress is the plan's headline, and what to say in the place of a part that it lacks.
func (c *capacityScreen) progress(r *capacity.Report) (headline, pending string) {
	const later = "This follows once the fleet is chosen."
	switch f := r.Fleet; {
	case c.running && f != nil:
		return fmt.Sprintf("Cheapest so far: %s, as %s.", f.Hardware(), searches.Layout(f)), later
	case c.running:
		return "Looking for a fleet that meets the SLOs…", later
	case r.Stopped:
		pending = "The search was stopped before this."
	case f == nil:
		pending = "This needs a fleet that meets the SLOs. Layouts shows how each one fared."
	default:
		pending = "There is nothing to show for this fleet and trace."
	}
	return searches.PlanHeadline(r), pending
}

func (c *capacityScreen) draw() {
	r := c.search.Plan
	headline, pending := c.progress(r)
	var prices string
	if f := cmp.Or(r.Fleet, r.NearestFleet); f != nil {
		prices = "The cost of " + f.Hardware() + ": " + searches.PriceNote(f) + "."
	}
	c.say(headline, nil, describe.ExpectedError(r.ExpectedError), searches.GPURange(r), r.Warning, r.CliffWarning,
		searches.Speculation(r), searches.HostKV(r), searches.NotSearched(r), prices)
	switch c.behind.Clear(); {
	case r.FallsBehind && !c.running:
		var actions []kit.Action
		if !r.Sustained && c.inputs != nil {
			actions = append(actions, c.retry("Plan to keep up", func() { c.sustained.SetChecked(true) }))
		}
		c.behind.Say(kit.Warn, searches.WithLabels(r.Warning), actions...)
	case r.Cliff:
		c.behind.Say(kit.Warn, searches.WithLabels(r.CliffWarning))
	}
	c.drawFigures(r)
	wait, pace := searches.Costs(c.search)
	c.waitCost.show(wait)
	c.paceCost.show(pace)
	c.costNote.Say(searches.CostNote(c.search), kit.Muted)
	c.drawDay(r, pending)
	c.drawCurve(r, pending)
	c.cases.Set(searches.Cases(r, searches.OfLimit), pending)
	c.layouts.Set(searches.Weighed(c.search), pending)
	c.checks.Set(searches.Checks(r.Checks, searches.OfLimit), pending)
	c.missed.Say(paragraphs(searches.FailedChecks(r.Checks)...), kit.Plain)
}

// drawDay shows its tab only for a plan that has a day.
func (c *capacityScreen) drawDay(r *capacity.Report, pending string) {
	const dayTab = 4
	if kit.SetVisible(c.tabs.Buttons[dayTab], r.Day != nil); r.Day == nil {
		if c.tabs.Selected() == "Day" {
			c.tabs.Select("Cost")
		}
		return
	}
	c.day.Set(searches.Day(r), pending)
	c.replicas.show(searches.DayChart(r))
	warnings := searches.DayWarnings(r)
	c.dayWarnings.Say(paragraphs(warnings...), kit.Warn)
	c.dayNotes.SetText(paragraphs(slices.DeleteFunc(searches.DayNotes(r), func(note string) bool {
		return slices.Contains(warnings, strings.TrimPrefix(note, "Warning: "))
	})...))
}

// dayItems give an export's warning in full before they ask for its file.
func (c *capacityScreen) dayItems() (items []*fyne.MenuItem) {
	for _, export := range searches.DayExports(c.search.Plan) {
		if export.Encode == nil {
			continue
		}
		item := c.encodedItem(export.Title, export.FileName, export.Encode)
		if anyway := (kit.Action{Label: "Export anyway…", Do: item.Action}); export.Warning != "" {
			item.Action = func() { kit.Confirm(c.b.Window, export.Title, export.Warning, anyway) }
		}
		items = append(items, item)
	}
	return items
}

func (c *capacityScreen) drawFigures(r *capacity.Report) {
	for _, stat := range []*kit.Stat{c.gpus, c.hourly, c.perToken, c.headroom, c.limit} {
		stat.Set(figure.Absent, "", kit.Muted)
	}
	f := cmp.Or(r.Fleet, r.NearestFleet)
	if f == nil {
		return
	}
	note, tone := cmp.Or(searches.GPUDoubt(r), "in all"), kit.Muted
	if f != r.Fleet {
		note, tone = "for the nearest SLOs", kit.Warn
	}
	c.gpus.Set(f.Hardware(), note, tone)
	c.hourly.Set(figure.Money(f.CostPerHour), priceBasis(f), kit.Muted)
	if f.CostPerHour > 0 {
		outputOnly := figure.Money(f.CostPerMillionOutputTokens) + " for output alone"
		c.perToken.Set(figure.Money(f.CostPerMillionTokens), outputOnly, kit.Muted)
	}
	if curve := r.Planned; curve != nil && curve.Highest != nil {
		highest, tone := "to "+figure.Number(curve.Highest.RequestsPerS)+" requests/s", kit.Muted
		if s := curve.Highest.Sessions; s != nil {
			highest = "to " + figure.Plural(s.MostAtOnce, "session") + " at once"
		}
		if r.FallsBehind {
			highest, tone = "if the traffic lasts", kit.Warn
		}
		c.headroom.Set(searches.Headroom(curve), highest, tone)
		if curve.Limit != nil {
			at := "at " + searches.Multiple(r, curve.Highest.Load)
			c.limit.Set(searches.Resource(curve.Limit.Resource), at, kit.Muted)
		}
	}
}

// priceBasis is short enough for a tile. The prices themselves are in the Notes tab.
func priceBasis(f *capacity.Fleet) string {
	switch {
	case f.CostPerHour == 0:
		return "no price"
	case f.Price.Example || f.PrefillPrice.Example:
		return "at example prices"
	}
	return "at your prices"
}

func (c *capacityScreen) curveMenu() (items []*fyne.MenuItem) {
	r := c.search.Plan
	for _, curve := range []*capacity.Curve{r.Planned, r.Deployment} {
		if curve != nil {
			items = append(items, &fyne.MenuItem{Label: "the " + curve.Name, Checked: curve == c.curve(), Action: func() {
				c.asGiven = curve == r.Deployment
				c.draw()
			}})
		}
	}
	return items
}

// curve is the one that was chosen, or else the one there is, or nil.
func (c *capacityScreen) curve() *capacity.Curve {
	if r := c.search.Plan; r.Planned == nil || c.asGiven && r.Deployment != nil {
		return r.Deployment
	}
	return c.search.Plan.Planned
}

func (c *capacityScreen) drawCurve(r *capacity.Report, pending string) {
	curve := c.curve()
	if kit.SetVisible(c.whose, curve != nil); curve == nil {
		c.holds.SetText("")
		c.ttft.show(searches.Plot{Chart: chart.Blank("TTFT against load", pending)})
		c.itl.show(searches.Plot{Chart: chart.Blank("ITL against load", pending)})
		c.points.Set(table.New(), pending)
		return
	}
	holds := "It " + searches.Holds(curve) + "."
	if curve.Limit != nil {
		holds += " Past that, " + curve.Limit.Evidence + "."
	}
	holds = strings.TrimSpace(holds + " " + searches.HoldsBasis(curve))
	c.whose.Value.SetText("the " + curve.Name)
	c.holds.SetText(searches.WithLabels(holds))
	c.ttft.show(searches.Latency(curve, scenario.TTFT, r.Load))
	c.itl.show(searches.Latency(curve, searches.CurvePace(curve), r.Load))
	c.points.Set(searches.Points(curve, searches.OfLimit), pending)
}
