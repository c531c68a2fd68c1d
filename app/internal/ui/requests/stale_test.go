package requests

import (
	"strings"
	"testing"

	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/ui/uitest"
	"tailroom/replay/scenario"
)

func TestAClassThatHasGoneKeepsNoRequests(t *testing.T) {
	w := uitest.New(t)
	w.Bench.OpenFiles(uitest.TraceFile(t))
	w.Put(New(w.Bench))
	uitest.All[*kit.Dropdown](w)[0].Tapped(nil)
	w.Press(scenario.LongClass)
	w.Until("the long prompts", func() bool { return strings.Contains(w.Text(), "20 of 300") })
	knobs := w.Bench.Scenario()
	knobs.Classes = []scenario.Class{{Name: "everyone"}}
	w.Bench.SetScenario(knobs)
	w.Until("the new run's table", func() bool { return !strings.Contains(w.Text(), " 20 of 300") })
	if !strings.Contains(w.Text(), " 0 of 300") {
		t.Errorf("under the filter long, of the classes %q: %s", w.Bench.Run().Classes, w.Text())
	}
}

func TestARequestThatThePinnedRunLacksCanBeChosenWhileItShows(t *testing.T) {
	w := uitest.New(t)
	b := w.Bench
	Attach(b)
	b.OpenFiles(uitest.TraceFile(t))
	w.Put(New(b))
	b.PinCurrent()
	if err := b.SetKnob("users", "2"); err != nil {
		t.Fatal(err)
	}
	w.Settle()
	b.Peek(true)
	b.Select(400)
	b.Peek(false)
	w.Until("its story", func() bool { return strings.Contains(w.Text(), "Request 400") })
}
