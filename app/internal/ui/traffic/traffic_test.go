package traffic

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"fyne.io/fyne/v2/widget"

	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/ui/uitest"
	"tailroom/replay/read"
	"tailroom/replay/trace"
)

type harness struct {
	*uitest.Window
	t *testing.T
	s *screen
}

func newHarness(t *testing.T) *harness {
	w := uitest.With(t, bench.Options{ReadFailed: OfferMapping, Openers: []func(*bench.Bench, string) bool{OpenRecipe}})
	Attach(w.Bench)
	h := &harness{w, t, newScreen(w.Bench)}
	w.Put(h.s.content())
	return h
}

func (h *harness) drop(name, content string) string {
	path := filepath.Join(h.t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		h.t.Fatal(err)
	}
	h.Bench.OpenFiles(path)
	return path
}

func (h *harness) shows(words string) {
	h.t.Helper()
	h.Until("it shows "+words, func() bool { return strings.Contains(h.Text(), words) })
}

func (h *harness) holds(requests int) {
	h.t.Helper()
	h.Until(fmt.Sprint("the workbench has ", requests, " requests"), func() bool {
		return h.Bench.Trace() != nil && len(h.Bench.Trace().Requests) == requests
	})
	h.Settle()
}

// choose opens a dropdown by the text before it, and takes an item.
func (h *harness) choose(menu *kit.Dropdown, label string) {
	h.t.Helper()
	for _, item := range menu.Items() {
		if item.Label == label {
			item.Action()
			return
		}
	}
	h.t.Fatalf("the menu has no %q", label)
}

func (h *harness) entryShowing(text string) *kit.Entry {
	h.t.Helper()
	entries := uitest.All[*kit.Entry](h.Window)
	i := slices.IndexFunc(entries, func(e *kit.Entry) bool { return strings.HasPrefix(e.Text, text) })
	if i < 0 {
		h.t.Fatalf("no field shows %q", text)
	}
	return entries[i]
}

func (h *harness) enabled(label string) bool {
	return slices.ContainsFunc(uitest.All[*widget.Button](h.Window), func(b *widget.Button) bool { return b.Text == label && !b.Disabled() })
}

func TestUnknownColumnsAreMappedInADialogAndTheTraceIsKept(t *testing.T) {
	h := newHarness(t)
	path := h.drop("odd.csv", "began,n_in,n_out\n1000,50,6\n3000,70,8\n")
	h.shows("Choose the column of arrival times")
	if h.enabled("Read") {
		t.Error("it can be read without its columns")
	}
	menus := uitest.All[*kit.Dropdown](h.Window)
	for i, column := range []string{"began", "n_in", "n_out"} {
		h.choose(menus[i], column)
	}
	h.Press("Read")
	h.holds(2)

	h.shows("was read as seconds")
	h.Press("Columns…")
	h.Until("the dialog has opened", func() bool { return h.enabled("Read") })
	h.shows("Unit of arrival times")
	h.choose(uitest.All[*kit.Dropdown](h.Window)[9], "milliseconds")
	h.Press("Read")
	h.Until("the unit has changed", func() bool { return h.Bench.Trace().Duration() == 2*time.Second })
	h.shows("arrival: began")

	digest := h.Bench.Trace().Digest()
	row := func() int { return slices.IndexFunc(h.s.library.items, func(i item) bool { return i.key() == digest }) }
	h.Until("it is in the library", func() bool { return row() >= 0 })
	if err := os.Remove(path); err != nil {
		t.Fatal(err)
	}
	h.s.library.table.List.Select(row())
	h.Press("Mix in…")
	h.shows("Mix two traces")
	h.Press("Mix")
	h.holds(4)
	h.Press("Open")
	h.holds(2)
	h.Press("Forget")
	h.Press("Forget it")
	h.Until("it has left the library", func() bool { return row() < 0 })
}

func TestAScrapeAsksForItsRateAndItsAssumptionsCanBeChanged(t *testing.T) {
	h := newHarness(t)
	h.drop("metrics.prom", "vllm:request_success_total 9\nvllm:prompt_tokens_total 9000\nvllm:generation_tokens_total 90\n")
	h.shows("Give a rate")
	field := func(placeholder string) *kit.Entry {
		entries := uitest.All[*kit.Entry](h.Window)
		return entries[slices.IndexFunc(entries, func(e *kit.Entry) bool { return e.PlaceHolder == placeholder })]
	}
	field("none").SetText("0.5")
	h.Press("Make traffic")
	h.holds(300)
	h.shows("made from aggregates")
	h.Press("Assumptions…")
	field("as counted, or 0").SetText("0.4")
	h.Press("Make traffic")
	h.shows("40% of prompt tokens are reused")
}

func TestABadRowCanBeSkipped(t *testing.T) {
	h := newHarness(t)
	h.Put(kit.Column(0, h.Bench.Banner))
	h.drop("bad.csv", "time_s,input,output\n0,5,6\n1,many,8\n2,5,6\n")
	h.shows("bad.csv:3:")
	h.Press("Skip bad rows")
	h.holds(2)
}

func TestChoosingAPartCanBeTakenBack(t *testing.T) {
	h := newHarness(t)
	log := "time_s,input,output,model\n"
	for i := range 100 {
		log += fmt.Sprintf("%d,10,2,%c\n", i, 'a'+i%2)
	}
	h.drop("log.csv", log+strings.Repeat("70,10,2,b\n", 20))
	h.holds(120)
	h.shows("from buckets")

	c := h.s.choice
	h.choose(c.models, "b")
	h.holds(70)
	c.busiestMenu()[0].Action()
	h.holds(25)
	if c.from.Text != "1:01" || c.to.Text != "1:11" {
		t.Errorf("the window is from %q to %q", c.from.Text, c.to.Text)
	}
	c.to.OnCommit("0:30")
	h.shows("is not after the start")
	c.spread.SetChecked(true)
	h.Until("the arrivals are spread", func() bool { return h.Bench.Trace().Bucket() == 0 && h.s.selection.Spread })

	out := filepath.Join(t.TempDir(), "part.jsonl.gz")
	h.s.write(h.Bench.Trace(), out)
	h.Until("it is written", func() bool { return !h.s.writing.Busy() })
	if back, _, err := read.Open(t.Context(), []string{out}, read.Options{}); err != nil || back.Digest() != h.Bench.Trace().Digest() {
		t.Errorf("the export differs: %v", err)
	}
	h.Press("Replay all")
	h.holds(120)
}

func TestTheRecipeBuilder(t *testing.T) {
	h := newHarness(t)
	h.drop("mine.yaml", "classes: [{count: 37, arrivals: {rate: 9}, input: 111, output: 5}]")
	h.shows("37 requests over")

	count := h.entryShowing("37")
	count.SetText("some")
	h.shows(`Count: "some" is not a number`)
	if h.enabled("Generate") {
		t.Error("a faulty recipe can be generated")
	}
	count.SetText("12")
	h.shows("12 requests over")
	h.Press("Add a class")
	h.shows("112 requests over")

	h.Press(textTab)
	written := h.entryShowing("classes:")
	written.SetText(strings.Replace(written.Text, "count: 100", "count: 3\n    patience: {after: 1s}", 1))
	h.shows("15 requests over")
	h.Press(formTab)
	h.shows("Leave after")
	h.Press("Generate")
	h.holds(15)
	if tr := h.Bench.Trace(); tr.Name != "mine (generated)" || !slices.ContainsFunc(tr.Requests, func(r trace.Request) bool { return r.Cancel != trace.None }) {
		t.Errorf("the trace is %+v", tr)
	}
}

func TestTimesAreTypedInSeveralWays(t *testing.T) {
	for typed, want := range map[string]time.Duration{"": 0, "90": 90 * time.Second, "1:30": 90 * time.Second, "1:00:01.5": 3601500 * time.Millisecond, "10 min": 10 * time.Minute, "1h10m": 70 * time.Minute} {
		var got, again time.Duration
		if err := parseDuration(typed, &got); err != nil || got != want || parseDuration(writeDuration(got), &again) != nil || again != want {
			t.Errorf("%q is %v, then %v (%v)", typed, got, again, err)
		}
	}
}
