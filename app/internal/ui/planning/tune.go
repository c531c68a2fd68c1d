package planning

import (
	"context"
	"io"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"

	"tailroom/app/internal/searches"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/kit"
	"tailroom/internal/figure"
	"tailroom/planner/trial"
	"tailroom/planner/tune"
	"tailroom/replay/trace"
)

type tuneScreen struct {
	*session
	knobs             []searchedKnob
	own               *kit.Entry
	deployable, sweep *widget.Check
	options           tune.Options // those that dropdowns set

	frontier, heat                     *plotView
	gains, checks, onFrontier, weighed *kit.TableView
}

// searchedKnob is a box that, when cleared, holds some knobs.
type searchedKnob struct {
	box  *widget.Check
	keys []string
}

// NewTune builds the Tune screen.
func NewTune(b *bench.Bench) fyne.CanvasObject {
	_, content := newTuneScreen(b)
	return content
}

func newTuneScreen(b *bench.Bench) (*tuneScreen, fyne.CanvasObject) {
	t := new(tuneScreen)
	t.session = newSession(b, searches.Tune, t.draw)
	t.frontier, t.heat = t.newPlot(), t.newPlot()
	t.gains, t.checks, t.onFrontier, t.weighed = t.newTable(), t.newTable(), t.newTable(), t.newTable()
	tabs := kit.NewTabs(tab("Winner", t.gains.Card(2), t.checks.Card(3)), tab("Frontier", t.onFrontier.Card(1)), tab("All settings", t.weighed.Card(1)))
	results := kit.Column(4,
		kit.Grow(3, kit.Row(kit.Gap, kit.Grow(1, kit.ChartCard(t.frontier.ChartView)), kit.Grow(1.15, kit.ChartCard(t.heat.ChartView)))),
		kit.Grow(2, tabs.Content(kit.Caption("Click a point, a cell or a row to replay it"))))
	empty := kit.Placeholder("Find the knobs with the most room",
		"Tune replays the open trace under about 200 settings, starting from the knobs on the Replay screen. It then checks the winner on traffic that the search did not see, and under heavier bursts.",
		widget.NewButton("Start the search", t.run))
	return t, t.page("Tune", "Which settings meet the SLOs?", kit.Primary("Search", theme.SearchIcon(), t.run), t.form(), results, empty, t.exports)
}

func (t *tuneScreen) form() fyne.CanvasObject {
	knob := func(label string, keys ...string) fyne.CanvasObject {
		box := &widget.Check{Text: label, Checked: true}
		t.knobs = append(t.knobs, searchedKnob{box, keys})
		return kit.Grow(1, box)
	}
	t.deployable, t.own = widget.NewCheck("Only what the engine has", nil), kit.NewEntry("max-num-seqs=64,128")
	t.sweep = widget.NewCheck("Sweep these alone", func(alone bool) {
		for _, k := range t.knobs {
			kit.SetEnabled(k.box, !alone)
		}
	})
	// A search varies the drafts only of a scenario that has some.
	draftsBox := knob("Drafts", "num_speculative_tokens")
	drafts := kit.Grow(1, kit.Column(0, draftsBox))
	showDrafts := func() { kit.SetVisible(draftsBox, t.b.Scenario().NumSpeculativeTokens > 0) }
	t.b.On(bench.ScenarioChanged, showDrafts)
	showDrafts()
	return newForm(t.b,
		section("Knobs to search"),
		kit.Row(0,
			kit.Grow(1, kit.Column(0, knob("Budget", "max_num_batched_tokens"), knob("Max seqs", "max_num_seqs"), knob("Admission", "kv_admission", "watermark", "admit_ttft", "max_num_queued_reqs"))),
			kit.Grow(1, kit.Column(0,
				knob("Floor", "prefill_floor"), knob("Chunk cap", "long_prefill_token_threshold"), drafts))),
		t.deployable,
		newChoice("Weigh", &t.options.Trials, option[int]{"200 settings", tune.DefaultTrials}, option[int]{"60 settings", 60}, option[int]{"600 settings", 600}),
		newChoice("Hold out", &t.options.HoldOut, option[float64]{"nothing", 0}, option[float64]{"the last quarter", 0.25}, option[float64]{"the last half", 0.5}),
		section("Values of your own"),
		t.own, kit.Note("Any knobs, with spaces between them. A run is 0..512+128 or 256..4096x2."), t.sweep)
}

func (t *tuneScreen) run() {
	o, s := t.options, t.b.Scenario()
	o.Deployable, o.Sweep = t.deployable.Checked, t.sweep.Checked
	for _, k := range t.knobs {
		if !k.box.Checked && !o.Sweep {
			o.Hold = append(o.Hold, k.keys...)
		}
	}
	for item := range strings.FieldsSeq(strings.ReplaceAll(t.own.Text, ", ", ",")) {
		r, err := tune.ParseRange(item)
		if err != nil {
			t.problem.SetError(err)
			return
		}
		o.Ranges = append(o.Ranges, r)
	}
	t.start(func(ctx context.Context, tr *trace.Trace, watch watcher) (found searches.Search, err error) {
		o.Watch = func(r *tune.Report, p trial.Progress) { watch(searches.Search{Tune: r}, p) }
		found.Asked = searches.AskTune(tr.Source, s, o)
		found.Tune, err = tune.Run(ctx, tr, s, o)
		return found, err
	})
}

func (t *tuneScreen) draw() {
	r := t.search.Tune
	unchecked := "There is no winner to check."
	if t.task.Busy() && len(r.Trials) > 0 {
		t.say("Best of " + figure.Plural(len(r.Trials), "setting") + " so far: " + searches.Changes(r, &r.Trials[r.Leader()]) + ".")
		unchecked = "The winner is checked when the search ends."
	} else {
		t.say(searches.TuneHeadline(r))
	}
	if r.Stopped {
		unchecked = "The search was stopped before its checks."
	}
	t.frontier.show(searches.Frontier(r))
	t.heat.show(searches.Heat(r))
	const nothing = "No setting has been weighed."
	t.gains.Set(searches.Gains(r), nothing)
	t.checks.Set(searches.Checks(r.Checks, searches.Room), unchecked)
	const frontierRows = 20
	near := searches.Trials(r, searches.NearFrontier(r, frontierRows))
	t.onFrontier.Set(near, "No setting serves enough of the requests to stand on the frontier.")
	t.weighed.Set(searches.Trials(r, searches.First(r, len(r.Trials))), nothing)
}

func (t *tuneScreen) exports() []*fyne.MenuItem {
	r := t.search.Tune
	return []*fyne.MenuItem{t.scenarioItem(), t.exportItem("Table of all settings", "settings.csv", func(w io.Writer, _ string) error { return searches.WriteCSV(w, r) })}
}
