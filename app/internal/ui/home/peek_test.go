package home

import (
	"strings"
	"testing"
	"time"

	"tailroom/replay/scenario"
)

func TestALookAtThePinnedRunKeepsTheZoomTheReplicaAndTheFigures(t *testing.T) {
	w, _ := open(t)
	b := w.Bench
	turn(t, w, "load=4")
	b.PinCurrent()
	turn(t, w, "load=1", "replicas=3", "num_speculative_tokens=2")
	zoom(w, 10*time.Second, 11*time.Second) // after the pinned run has ended
	b.Time.SetReplica(3)
	before := b.Time.View()
	b.Peek(true)
	shows(t, w, "TPOT p50")
	if b.Peek(false); b.Time.View() != before {
		t.Errorf("the view was %+v, and is %+v", before, b.Time.View())
	}
}

func TestAZoomSaysWhatOfThePinnedRunItIsComparedWith(t *testing.T) {
	w, _ := open(t)
	w.Bench.PinCurrent()
	turn(t, w, "max_num_seqs=8")
	zoom(w, 0, 2*time.Second)
	shows(t, w, "the same range of the pinned run")
	turn(t, w, "load=2")
	zoom(w, 0, 2*time.Second)
	shows(t, w, "the same requests in the pinned run")
}

func TestAVerdictIsNotComparedWithOneOnOtherSLOs(t *testing.T) {
	w, _ := open(t)
	within := func(limit time.Duration) {
		knobs := w.Bench.Scenario()
		knobs.SLOs = []scenario.SLO{{Metric: scenario.TTFT, Percentile: 99, Limit: limit}}
		w.Bench.SetScenario(knobs)
		w.Settle()
	}
	within(time.Minute)
	w.Bench.PinCurrent()
	within(time.Millisecond)
	if note := statLabelled(t, w, "SLOs").Note.Text; strings.Contains(note, "met") {
		t.Errorf("the pinned run would miss this SLO too, and the note is %q", note)
	}
}
