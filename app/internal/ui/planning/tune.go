package planning

import (
	"context"
	"io"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/widget"

	"tailroom/app/internal/describe"
	"tailroom/app/internal/searches"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/home"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/workbench"
	"tailroom/internal/figure"
	"tailroom/planner/tune"
	"tailroom/replay/trace"
)

type tuneScreen struct {
	*session
	searched          []searchBox
	own               *kit.Entry
	deployable, sweep *checkBox
	options           tune.Options // those that dropdowns set

	frontier, heat                     *plotView
	gains, checks, onFrontier, weighed *kit.TableView
}

// NewTune builds the Tune screen.
func NewTune(b *bench.Bench) fyne.CanvasObject {
	_, content := newTuneScreen(b)
	return content
}

func newTuneScreen(b *bench.Bench) (*tuneScreen, fyne.CanvasObject) {
	t := &tuneScreen{session: newSession(b, searches.Tune)}
	t.run, t.show, t.remedies = t.tune, t.draw, t.ownRemedies
	t.frontier, t.heat = t.newPlot(), t.newPlot()
	t.gains, t.checks, t.onFrontier, t.weighed = t.newTable(), t.newTable(), t.newTable(), t.newTable()
	tabs := kit.NewTabs(
		tab("Winner", rows(t.gains)), tab("Checks", rows(t.checks)), tab("Frontier", rows(t.onFrontier)),
		tab("All settings", rows(t.weighed)), tab("Notes", prose(t.notes)))
	results := kit.Column(4,
		kit.Grow(3, kit.Row(kit.Gap, charts(1, t.frontier), charts(1.3, t.heat))),
		kit.Grow(2, tabs.Content(kit.Inset(8, 0, kit.Caption("Click a setting to replay it")))))
	empty := kit.Placeholder("Find the knobs with the most room",
		"Tune replays the open trace under about 200 settings, starting from the knobs on the Replay screen. "+
			"It then checks the winner on traffic that the search did not see, and under heavier bursts.",
		widget.NewButton("Start the search", t.begin))
	return t, t.page(parts{
		title: "Tune", about: "Which settings meet the SLOs?", verb: "Search",
		form: t.controls(), results: results, empty: empty, exports: t.exports,
	})
}

func (t *tuneScreen) controls() fyne.CanvasObject {
	f := t.form
	knob := func(label string, keys ...string) *checkBox {
		t.searched = append(t.searched, f.searchBox(label, keys...))
		return t.searched[len(t.searched)-1].checkBox
	}
	single := func(key string) *checkBox { return knob(home.Knob(key).Label, key) }
	// A search varies the drafts only of a scenario that has some.
	drafts := single("num_speculative_tokens")
	showDrafts := func() { kit.SetVisible(drafts, t.b.Scenario().NumSpeculativeTokens > 0) }
	t.b.On(workbench.ScenarioChanged, showDrafts)
	showDrafts()
	admission := knob("Admission", "kv_admission", "watermark", "admit_ttft", "max_num_queued_reqs")
	knobs := kit.Row(0,
		kit.Grow(1, kit.Column(0, single("max_num_batched_tokens"), single("max_num_seqs"), admission)),
		kit.Grow(1, kit.Column(0, single("prefill_floor"), single("long_prefill_token_threshold"), drafts)))

	t.deployable = f.check("Only knobs my engine has", "Leaves out the settings that the real engine cannot be given.")
	type count = option[int]
	trials := newChoice(f, "Try", "About how many settings the search replays. More take longer.", &t.options.Trials,
		count{"200 settings", tune.DefaultTrials}, count{"60 settings", 60}, count{"600 settings", 600})
	type share = option[float64]
	holdOut := newChoice(f, "Check on", "The winner is checked on traffic that the search did not see: "+
		"the same requests drawn again, or a part of the trace that is kept from the search.", &t.options.HoldOut,
		share{"redrawn traffic", 0}, share{"the last quarter", 0.25}, share{"the last half", 0.5})

	t.own = kit.NewEntry("max-num-seqs=64,128")
	t.own.OnChanged = func(string) { f.changed() }
	f.add("your values", func() string { return strings.TrimSpace(t.own.Text) }, t.own.SetText)
	t.sweep = f.check("Try only these values", "Replays every combination of your values, and moves no other knob.")
	t.sweep.OnChanged = func(alone bool) {
		for _, box := range t.searched {
			kit.SetEnabled(box, !alone)
		}
		f.changed()
	}
	return f.column(section("Knobs to search"), knobs, t.deployable, trials, holdOut,
		section("Values of your own"), t.own,
		kit.Note("Any knobs, with spaces between them. 0..512+128 counts up by 128, and 256..4096x2 doubles."), t.sweep)
}

func (t *tuneScreen) tune() {
	o, s := t.options, t.b.Scenario()
	o.Deployable, o.Sweep = t.deployable.Checked, t.sweep.Checked
	for _, box := range t.searched {
		if !box.Checked && !o.Sweep {
			o.Hold = append(o.Hold, box.knobs...)
		}
	}
	for item := range strings.FieldsSeq(strings.ReplaceAll(t.own.Text, ", ", ",")) {
		r, err := tune.ParseRange(item)
		if err != nil {
			t.problem.SetError(err, t.ownRemedies(&s)...)
			return
		}
		o.Ranges = append(o.Ranges, r)
	}
	t.start(func(ctx context.Context, tr *trace.Trace, watch searches.Watcher) (searches.Search, error) {
		return searches.RunTune(ctx, tr, s, o, watch)
	})
}

func (t *tuneScreen) draw() {
	r := t.search.Tune
	unchecked := "There is no winner to check."
	switch {
	case t.running && len(r.Trials) > 0:
		leader := searches.Changes(r, &r.Trials[r.Leader()])
		t.say("Best of "+figure.Plural(len(r.Trials), "setting")+" so far: "+leader+".", nil)
		unchecked = "The winner is checked when the search ends."
	case t.running:
		t.say("Replaying the first settings…", nil)
	default:
		t.say(searches.TuneHeadline(r), searches.FailedChecks(r.Checks), describe.ExpectedError(r.ExpectedError))
	}
	if r.Stopped {
		unchecked = "The search was stopped before its checks."
	}
	t.frontier.show(searches.Frontier(r))
	t.heat.show(searches.Heat(r))
	const nothing = "No setting has been tried."
	t.gains.Set(searches.Gains(r), nothing)
	t.checks.Set(searches.Checks(r.Checks, searches.Room), unchecked)
	const frontierRows = 20
	near := searches.ResultsFirst(r, searches.NearFrontier(r, frontierRows))
	t.onFrontier.Set(near, "No setting serves enough of the requests to stand on the frontier.")
	t.weighed.Set(searches.ResultsFirst(r, searches.First(r, len(r.Trials))), nothing)
}

func (t *tuneScreen) exports() []*fyne.MenuItem {
	r := t.search.Tune
	write := func(w io.Writer, _ string) error { return searches.WriteCSV(w, r) }
	return []*fyne.MenuItem{t.scenarioItem(), t.exportItem("Table of all settings", "settings.csv", write)}
}
