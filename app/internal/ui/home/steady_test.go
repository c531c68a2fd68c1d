package home

import (
	"strings"
	"testing"
	"time"

	"fyne.io/fyne/v2"

	"tailroom/app/internal/sweep"
	"tailroom/app/internal/ui/kit"
	"tailroom/replay/scenario"
)

func TestNeitherAFleetNorALookAtThePinMovesTheCharts(t *testing.T) {
	w, s := open(t)
	kit.Look{LargeType: true}.Apply()
	w.Resize(fyne.NewSize(1190, 650))
	w.Bench.PinCurrent()
	w.Settle()
	top := func() float32 { return fyne.CurrentApp().Driver().AbsolutePositionForObject(s.Tabs.Body).Y }
	before := top()
	if turn(t, w, "replicas=4"); top() != before {
		t.Errorf("a fleet moves the charts from %v to %v", before, top())
	}
	w.Bench.Peek(true)
	if shows(t, w, "The pinned run"); top() != before {
		t.Errorf("a look at the pin moves the charts from %v to %v", before, top())
	}
}

func TestTheScreenSaysWhatItsClassesAndSummariesAreOf(t *testing.T) {
	w, _ := open(t)
	turn(t, w, "long_prompt_tokens=1500")
	shows(t, w, "Long prompts start at 1,500 tokens.")
	w.Press("Waiting")
	zoom(w, 0, time.Second)
	viewTitled(t, w, "TTFT by cause, whole run")
}

func TestAnSLOThatUnservedRequestsMissSaysSo(t *testing.T) {
	w, _ := open(t)
	knobs := w.Bench.Scenario()
	knobs.SLOs = []scenario.SLO{{Metric: scenario.TTFT, Percentile: 99, Limit: time.Minute}}
	w.Bench.SetScenario(knobs)
	w.Put(NewSLOEditor(w.Bench))
	if strings.Contains(w.Text(), unserved) {
		t.Errorf("everyone is served, and the editor says: %s", w.Text())
	}
	turn(t, w, "max_model_len=16")
	shows(t, w, "missed: unserved")
}

func TestAMainSliderWhoseTrackFoundNothingCountsItsUntriedStops(t *testing.T) {
	w, s := open(t)
	tracks := s.panel.tracks
	w.Until("the tracks", s.TracksPainted)
	var painted []sweep.Track
	for _, slider := range tracks.sliders {
		track := slider.track
		track.Answers = make([]sweep.Answer, len(track.Values))
		track.Answers[0].Verdict = sweep.Missed
		painted = append(painted, track)
	}
	tracks.paintUnless(nil, painted)
	shows(t, w, "tokens, 36 untried")
}
