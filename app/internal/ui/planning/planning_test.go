package planning

import (
	"slices"
	"strings"
	"testing"
	"time"

	"fyne.io/fyne/v2"
	"github.com/google/go-cmp/cmp"

	"tailroom/app/internal/chart"
	"tailroom/app/internal/searches"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/ui/uitest"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

func open(t *testing.T, knobs string) *uitest.Window {
	t.Helper()
	w, tr := uitest.New(t), &trace.Trace{Name: "chats"}
	for i := range int32(120) {
		tr.Requests = append(tr.Requests, trace.NewRequest(time.Duration(i)*100*time.Millisecond, 200+i*397%3000, 5+i*13%20))
	}
	var s scenario.Scenario
	if err := s.Apply("test", "", []byte("{"+knobs+"}")); err != nil {
		t.Fatal(err)
	}
	w.Bench.Open(tr, s)
	return w
}

func itemOf(t *testing.T, items []*fyne.MenuItem, prefix string) *fyne.MenuItem {
	t.Helper()
	at := slices.IndexFunc(items, func(item *fyne.MenuItem) bool { return strings.HasPrefix(item.Label, prefix) })
	if at < 0 {
		t.Fatalf("no item of the menu begins with %q", prefix)
	}
	return items[at]
}

func finish(w *uitest.Window, s *session) {
	w.Until("the search ends", func() bool { return !s.task.Busy() && !s.opening.Busy() })
	w.Settle()
}

func shows(t *testing.T, w *uitest.Window, words ...string) {
	t.Helper()
	for _, word := range words {
		if text := w.Text(); !strings.Contains(text, word) {
			t.Errorf("no %q in %q", word, text)
		}
	}
}

func TestTuneLoadsWhatIsClicked(t *testing.T) {
	w := open(t, "slo: [ttft.p99=1s, itl.p99=30ms]")
	screen, content := newTuneScreen(w.Bench)
	w.Put(content)
	screen.own.SetText("max-num-seqs=9..1")
	w.Press("Search")
	shows(t, w, "ends below its start")

	screen.own.SetText("max-num-batched-tokens=256, 512,8192 prefill-floor=0,50%")
	screen.sweep.SetChecked(true)
	w.Press("Search")
	finish(w, screen.session)
	w.Press("Checks")
	shows(t, w, "Best of 6 settings", "unseen traffic", "estimated")
	r := screen.search.Tune

	picture := screen.heat.Picture()
	left, top, right, _, _ := picture.Area()
	hit, _ := picture.Probe((left+right)/2, top+5)
	screen.heat.OnTapped(hit)
	if s := w.Bench.Scenario(); s.MaxNumBatchedTokens != 512 || s.PrefillFloor != 256 {
		t.Errorf("the heat map's top middle loaded %+v", s.Config)
	}
	start := slices.IndexFunc(screen.frontier.plot.Chart.Layers, func(l chart.Layer) bool {
		points, ok := l.(chart.Points)
		return ok && points.Name == "start"
	})
	screen.frontier.OnTapped(chart.Hit{Layer: start})
	if s := w.Bench.Scenario(); s.MaxNumBatchedTokens != 0 {
		t.Errorf("the start loaded %+v", s.Config)
	}
	w.Press("Open in Replay")
	w.Settle()
	if diff := cmp.Diff(r.Best.Summary, w.Bench.Run().Summary); diff != "" {
		t.Errorf("(-tuned +replayed):\n%s", diff)
	}

	screen.put(shown{})
	w.Press("Past searches")
	finish(w, screen.session)
	w.Press(searches.Answer(searches.Search{Tune: r}))
	finish(w, screen.session)
	if shows(t, w, "Best of 6 settings"); screen.trace != w.Bench.Trace() {
		t.Error("the stored search did not find its trace")
	}
}

func TestACancelledSearchKeepsItsResults(t *testing.T) {
	w := open(t, "")
	screen, content := newTuneScreen(w.Bench)
	w.Put(content)
	screen.own.SetText("max-num-seqs=1..1000+1 watermark=0..0.04+0.01")
	screen.sweep.SetChecked(true)
	w.Press("Search")
	w.Until("a result arrives", func() bool { return screen.search.Tune != nil })
	screen.task.Cancel()
	finish(w, screen.session)
	db, err := w.Bench.Store(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	stored, _ := searches.List(t.Context(), db)
	r := screen.search.Tune
	if len(r.Trials) == 0 || len(stored) != 1 || screen.problem.Message() != "" || !r.Stopped && len(r.Trials) < 5000 {
		t.Errorf("%d trials and %d stored searches; problem %q", len(r.Trials), len(stored), screen.problem.Message())
	}
}

func TestCapacityPlansAtTheUsersPrice(t *testing.T) {
	w := open(t, "load: 4, slo: [ttft.p95=400ms]")
	screen, content := newCapacityScreen(w.Bench)
	w.Put(content)
	for _, box := range screen.searched {
		box.SetChecked(false)
	}
	screen.gpuList.entries[0].SetText("dear")
	w.Press("Plan")
	shows(t, w, "cannot read the price")

	screen.gpuList.entries[0].SetText("100")
	family := itemOf(t, screen.gpuList.menu(), "NVIDIA Hopper")
	itemOf(t, family.ChildMenu.Items, "H200 SXM 141 GB, example $3.80").Action()
	w.Press("Plan")
	finish(w, screen.session)
	shows(t, w, "× h200", "example price", "compute")
	w.Press("Load")
	shows(t, w, "holds up to")
	w.Press("What if")
	shows(t, w, "% slower")
	screen.cases.Objects[0].(*kit.Table).OnSelected(len(screen.cases.Data.Rows) - 1)
	if s := w.Bench.Scenario(); s.Load != 20 || s.GPU.Name != "h200" || s.Replicas < 2 {
		t.Errorf("the last row of growth loaded %+v", s)
	}

	w.Until("the price is stored", func() bool { return !screen.gpuList.task.Busy() })
	again := newGPUList(&form{b: w.Bench, changed: func() {}}, kit.NewBanner())
	w.Until("the price is read", func() bool { return !again.task.Busy() })
	if len(again.prices) != 1 || again.prices[0].PerHour != 100 {
		t.Errorf("prices %v", again.prices)
	}
	if all := again.all(); len(all) != 2 || all[0].Name != "h200" || all[1].Name != "h100" {
		t.Errorf("the GPUs compared are %v", all)
	}
}

func TestCapacitySaysWhyNothingWillDo(t *testing.T) {
	w := open(t, "slo: [itl.p99=1ms]")
	screen, content := newCapacityScreen(w.Bench)
	w.Put(content)
	w.Press("Plan")
	finish(w, screen.session)
	shows(t, w, "No fleet meets the SLOs", "a token takes", "for the nearest SLOs")
	w.Press("Open in Replay")
	shows(t, w, "itl.p99=1ms", "the looser ones")
}

func TestCapacityWarnsOfAFleetThatFallsBehind(t *testing.T) {
	w := open(t, "load: 4, slo: [ttft.p99=60s]")
	screen, content := newCapacityScreen(w.Bench)
	w.Put(content)
	for _, box := range screen.searched {
		box.SetChecked(false)
	}
	w.Press("Plan")
	finish(w, screen.session)
	w.Press("Load")
	shows(t, w, "falls behind if the traffic goes on", "of lasting traffic")
	if strings.Contains(w.Text(), "--sustained") {
		t.Errorf("the window names a flag: %s", w.Text())
	}
	least := screen.search.Plan.Fleet.GPUs
	w.Press("Plan to keep up")
	finish(w, screen.session)
	if gpus := screen.search.Plan.Fleet.GPUs; gpus <= least || screen.behind.Message() != screen.search.Plan.CliffWarning {
		t.Errorf("%d GPUs after %d, with warning %q", gpus, least, screen.behind.Message())
	}
}

func TestAPlanIsForTheLoadThatIsStillBeingTyped(t *testing.T) {
	for _, button := range []string{"Plan", "Start the plan"} {
		w := open(t, "slo: [ttft.p99=5s]")
		screen, content := newCapacityScreen(w.Bench)
		w.Put(content)
		screen.target.controls[0].Focus()
		w.Canvas().Focused().TypedRune('2')
		w.Press(button)
		finish(w, screen.session)
		shows(t, w, "Cheapest for 2× the traffic")
	}
}

func TestTunesWinnerCanBeTriedOnTheUsersEngine(t *testing.T) {
	uitest.PretendVLLM(t)
	w := open(t, "max_num_seqs: 1, slo: [ttft.p99=1s]")
	screen, content := newTuneScreen(w.Bench)
	w.Put(content)
	screen.own.SetText("max-num-seqs=1,64")
	screen.sweep.SetChecked(true)
	w.Press("Search")
	finish(w, screen.session)
	w.Press("Try it on my engine…")
	w.Until("the commands", func() bool { return strings.Contains(w.Text(), "With the proposed settings") })
	present, proposed, _ := strings.Cut(w.Text(), "With the proposed settings")
	if !strings.Contains(present, "--max-num-seqs 1 ") || !strings.Contains(proposed, "--max-num-seqs 64 ") {
		t.Errorf("the dialog says %s", w.Text())
	}
}

func TestTuneOffersToHoldTheDraftsOfAScenarioThatHasThem(t *testing.T) {
	w := open(t, "slo: [tpot.p99=30ms]")
	screen, content := newTuneScreen(w.Bench)
	w.Put(content)
	isDrafts := func(box *checkBox) bool { return box.Text == "Drafts" }
	if slices.ContainsFunc(uitest.All[*checkBox](w), isDrafts) {
		t.Error("there is a box for drafts that are not searched")
	}
	if err := w.Bench.SetKnob("num_speculative_tokens", "3"); err != nil {
		t.Fatal(err)
	}
	w.Settle()
	boxes := uitest.All[*checkBox](w)
	boxes[slices.IndexFunc(boxes, isDrafts)].SetChecked(false)
	screen.options.Trials = 20
	screen.run()
	finish(w, screen.session)
	for _, weighed := range screen.search.Tune.Trials {
		if drafts := weighed.Scenario.NumSpeculativeTokens; drafts != 3 {
			t.Errorf("%d drafts were tried", drafts)
		}
	}
}
