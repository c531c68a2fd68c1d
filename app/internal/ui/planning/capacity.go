package planning

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/theme"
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
	"tailroom/planner/trial"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

type capacityScreen struct {
	*session
	gpuList          *gpuList
	split            capacity.Split
	searched         []searchBox
	spare, sustained *widget.Check
	asGiven          bool // whose curve shows

	behind                                  *kit.Banner
	gpus, hourly, perToken, headroom, limit *kit.Stat
	ttft, itl, replicas                     *plotView
	replicasCard                            fyne.CanvasObject
	tabs                                    *kit.Tabs
	day                                     *kit.TableView
	dayNotes                                *kit.Text
	shownDay                                *capacity.Day
	whose                                   *kit.Dropdown
	holds, doubts                           *kit.Text
	cases, layouts, checks, points          *kit.TableView
}

// searchBox frees some knobs while it is ticked, and otherwise holds them.
type searchBox struct {
	*widget.Check
	knobs []string
}

// NewCapacity builds the Capacity screen.
func NewCapacity(b *bench.Bench) fyne.CanvasObject {
	_, content := newCapacityScreen(b)
	return content
}

func newCapacityScreen(b *bench.Bench) (*capacityScreen, fyne.CanvasObject) {
	c := &capacityScreen{
		gpus: kit.NewStat("GPUs"), hourly: kit.NewStat("An hour"), perToken: kit.NewStat("A million tokens"),
		headroom: kit.NewStat("Headroom"), limit: kit.NewStat("Binding limit"), holds: kit.Note(""),
		doubts: kit.Paragraph(""), dayNotes: kit.Paragraph(""),
	}
	c.session = newSession(b, searches.Plan, c.draw)
	c.behind = kit.NewBanner()
	c.gpuList = newGPUList(b, c.problem)
	c.ttft, c.itl, c.replicas = c.newPlot(), c.newPlot(), c.newPlot()
	c.day, c.replicasCard = c.newTable(), kit.Grow(1, kit.ChartCard(c.replicas.ChartView))
	c.cases, c.layouts, c.checks, c.points = c.newTable(), c.newTable(), c.newTable(), c.newTable()
	c.whose = kit.NewDropdown("Load on", c.curveMenu)
	day := kit.Column(4, c.day.Card(1.2), kit.Grow(1, kit.Card("", container.NewVScroll(c.dayNotes))))
	c.tabs = kit.NewTabs(tab("Growth", c.cases.Card(1)), tab("Day", kit.Grow(1, day)), tab("Layouts", c.layouts.Card(1)),
		tab("Checks", c.checks.Card(1)), tab("Loads", c.points.Card(1)),
		tab("Trust", kit.Grow(1, kit.Card("", container.NewVScroll(c.doubts)))))
	results := kit.Column(4,
		c.behind,
		kit.Tiles(c.gpus, c.hourly, c.perToken, c.headroom, c.limit),
		kit.Row(kit.Gap, kit.Width(240, c.whose), kit.Grow(1, c.holds)),
		kit.Grow(1.1, kit.Row(kit.Gap,
			kit.Grow(1, kit.ChartCard(c.ttft.ChartView)), kit.Grow(1, kit.ChartCard(c.itl.ChartView)), c.replicasCard)),
		kit.Grow(1, c.tabs.Content(kit.Caption("Click a point or a row to replay it"))))
	empty := kit.Placeholder("Find the cheapest fleet",
		"The plan replays the open trace at the target load on fleets of every layout, with the model and knobs of the Replay screen. It also finds the highest load that the present deployment holds.",
		widget.NewButton("Start the plan", c.run))
	exports := func() []*fyne.MenuItem { return append([]*fyne.MenuItem{c.scenarioItem()}, c.dayItems()...) }
	return c, c.page("Capacity", "How many GPUs does it take?", kit.Primary("Plan", theme.SearchIcon(), c.run), c.form(), results, empty, exports)
}

func (c *capacityScreen) form() fyne.CanvasObject {
	boxes := kit.Column(0)
	add := func(label string, knobs ...string) {
		box := searchBox{&widget.Check{Text: label, Checked: true}, knobs}
		c.searched = append(c.searched, box)
		boxes.Add(box.Check)
	}
	add("Tensor-parallel size", "tensor_parallel_size")
	add("Ranks, experts and stages", "data_parallel_size", "enable_expert_parallel", "pipeline_parallel_size")
	add("KV type", "kv_cache_dtype")
	add("Budget and router", "max_num_batched_tokens", "router")
	add("Speculation", "num_speculative_tokens")
	c.spare, c.sustained = widget.NewCheck("Add a spare replica", nil), widget.NewCheck("Keep up with lasting traffic", nil)
	type split = option[capacity.Split]
	return newForm(c.b,
		home.NewControl(c.b, home.Knob("slo_window")),
		section("Target"), home.NewControl(c.b, home.Knob("users")), home.NewControl(c.b, home.Knob("load")),
		section("GPUs, and their price an hour"), c.gpuList.content(),
		section("Also search"), boxes,
		newChoice("Split prefill", &c.split, split{"if cheaper", capacity.SplitAuto}, split{"never", capacity.SplitNever}, split{"always", capacity.SplitAlways}),
		kit.Column(0, c.spare, c.sustained))
}

func (c *capacityScreen) run() {
	s := c.b.Scenario()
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
	c.start(func(ctx context.Context, tr *trace.Trace, watch watcher) (found searches.Search, err error) {
		o.Watch = func(r *capacity.Report, p trial.Progress) { watch(searches.Search{Plan: r}, p) }
		found.Asked = searches.AskPlan(tr.Source, s, o)
		found.Plan, err = capacity.Plan(ctx, tr, s, o)
		return found, err
	})
}

func (c *capacityScreen) draw() {
	r := c.search.Plan
	pending := "The search was stopped before this."
	switch f := r.Fleet; {
	case c.task.Busy() && f != nil:
		pending = "This follows once the fleet is chosen."
		c.say(fmt.Sprintf("Cheapest so far: %s, as %s.", f.Hardware(), searches.Layout(f)))
	case c.task.Busy():
		pending = "This follows once the fleet is chosen."
		c.say("Looking for a fleet that meets the SLOs…")
	case r.Stopped:
		c.say(searches.PlanHeadline(r))
	case f == nil:
		pending = "This needs a fleet that meets the SLOs. Layouts shows how each one fared."
		c.say(searches.PlanHeadline(r))
	default:
		pending = "There is nothing to show for this fleet and trace."
		c.say(searches.PlanHeadline(r))
	}
	if c.behind.Clear(); r.FallsBehind && !c.task.Busy() {
		c.behind.Say(kit.Warn, r.Warning, kit.Action{Label: "Plan to keep up", Do: func() {
			c.sustained.SetChecked(true)
			c.run()
		}})
	} else if r.Cliff {
		c.behind.Say(kit.Warn, r.CliffWarning)
	}
	trust := []string{
		describe.ExpectedError(r.ExpectedError), searches.GPURange(r), r.CliffWarning,
		searches.Speculation(r), searches.HostKV(r), searches.NotSearched(r),
	}
	c.doubts.SetText(strings.Join(slices.DeleteFunc(trust, func(words string) bool { return words == "" }), "\n"))
	c.drawFigures(r)
	c.drawDay(r, pending)
	c.drawCurve(r, pending)
	c.cases.Set(searches.Cases(r, searches.Room), pending)
	c.layouts.Set(searches.Layouts(r, searches.Room), pending)
	c.checks.Set(searches.Checks(r.Checks, searches.Verdict), pending)
}

// drawDay brings its tab forward when a plan's day first shows.
func (c *capacityScreen) drawDay(r *capacity.Report, pending string) {
	if r.Fleet != nil && !r.Stopped && !c.task.Busy() {
		pending = "On traffic longer than two hours, the fleet is set beside a schedule and an autoscaler here."
	}
	c.day.Set(searches.Day(r), pending)
	c.dayNotes.SetText(strings.Join(searches.DayNotes(r), "\n"))
	if kit.SetVisible(c.replicasCard, r.Day != nil); r.Day != nil && r.Day != c.shownDay {
		c.replicas.show(searches.DayChart(r))
		c.tabs.Select("Day")
	}
	c.shownDay = r.Day
}

func (c *capacityScreen) dayItems() (items []*fyne.MenuItem) {
	for _, export := range searches.DayExports(c.search.Plan) {
		if export.Warning != "" {
			export.Title += " (with a warning)"
		}
		if export.Encode != nil {
			items = append(items, c.encodedItem(export.Title, export.FileName, export.Encode))
		}
	}
	return items
}

func (c *capacityScreen) drawFigures(r *capacity.Report) {
	for _, stat := range []*kit.Stat{c.gpus, c.hourly, c.perToken, c.headroom, c.limit} {
		stat.Set(figure.Absent, "", kit.Muted)
	}
	f, tone := r.Fleet, kit.Muted
	if f == nil {
		if f, tone = r.NearestFleet, kit.Warn; f == nil {
			return
		}
	}
	note := searches.Room(&f.Score) + " in the SLOs"
	if f != r.Fleet {
		note = "for the nearest SLOs"
	}
	if span := searches.GPUSpan(r); span != "" {
		note = fmt.Sprintf("%s if %g%% off", span, r.GPURange.StepErrorPercent)
		if e := r.ExpectedError; e == nil || !e.Checked {
			note = span + ", unchecked"
		}
	}
	c.gpus.Set(f.Hardware(), note, tone)
	c.hourly.Set(figure.Money(f.CostPerHour), searches.PriceNote(f), kit.Muted)
	outputOnly := figure.Money(f.CostPerMillionOutputTokens) + " counting only output"
	c.perToken.Set(figure.Money(f.CostPerMillionTokens), outputOnly, kit.Muted)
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
	c.holds.SetText(holds)
	c.ttft.show(searches.Latency(curve, scenario.TTFT, r.Load))
	c.itl.show(searches.Latency(curve, searches.CurvePace(curve), r.Load))
	c.points.Set(searches.Points(curve, searches.Room), pending)
}
