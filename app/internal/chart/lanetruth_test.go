package chart

import (
	"image/color"
	"slices"
	"strings"
	"testing"
	"time"

	"tailroom/engine"
	"tailroom/replay/result"
)

// laneAlone draws one request's wait, and returns the pixel rows of its lane.
func laneAlone(run *result.Run, id int) (*Picture, []int) {
	q := &run.Requests[id]
	only := func(other *result.Request) bool { return other == q }
	p := Of(run).Timeline(only, -1)(View{From: q.Arrival, To: q.WaitEnd()}).Render(laneStyle)
	_, rows := reachableLanes(p)
	return p, rows[id]
}

func TestPrefillHasItsShareOfALanesInk(t *testing.T) {
	const longPrompt = 7
	for _, knobs := range [][]string{
		nil,
		{"max_num_batched_tokens", "4096", "long_prefill_token_threshold", "256"},
		{"max_num_batched_tokens", "4096", "long_prefill_token_threshold", "256", "engine", "vllm-0.10"},
		{"max_num_batched_tokens", "4096", "long_prefill_token_threshold", "256", "vllm_version", "0.27.1"},
	} {
		run := replayed(t, append(knobs, "overhead", "2ms")...)
		p, rows := laneAlone(run, longPrompt)
		left, _, right, _, _ := p.Area()
		var orange, inked float64
		for _, y := range rows {
			for x := int(left) + 1; x < int(right); x++ {
				switch color.NRGBAModel.Convert(p.Image.At(x, y)) {
				case Light().tint(Prefill, solid):
					orange++
					inked++
				case Light().Background, Light().Grid:
				default:
					inked++
				}
			}
		}
		q := &run.Requests[longPrompt]
		want := float64(q.Parts[engine.CausePrefill]) / float64(waitOf(q))
		if got := orange / inked; got < want-0.1 || got > want+0.1 {
			t.Errorf("%v: prefill took %.2f of the wait, and has %.2f of the lane", knobs, want, got)
		}
	}
}

func TestARequestInFlightIsNotCutOffAndItsWaitIsExplained(t *testing.T) {
	run := replayed(t)
	q := &run.Requests[len(run.Requests)-1]
	q.Outcome, q.Parts = engine.Unfinished, [engine.NumCauses]time.Duration{} // as in a snapshot
	words := Of(run).Timeline(nil, -1)(View{}).InWords()
	if strings.Contains(words, "cut off") || !strings.Contains(words, "before the first token") {
		t.Error(words)
	}
}

func TestATurnThatWasNeverSentIsOnNoReplica(t *testing.T) {
	run := replayed(t, "replicas", "2")
	const id = 100
	q := &run.Requests[id]
	q.Record, q.Replica = engine.NewRecord(), 0
	q.End, q.Reason = q.Arrival, engine.NeverSent
	for replica, want := range []bool{true, false, false} {
		ids, _ := reachableLanes(Of(run).Timeline(nil, -1)(View{Replica: replica}).Render(laneStyle))
		if slices.Contains(ids, id) != want || Of(run).IsOn(replica, id) != want {
			t.Errorf("the view of replica %d has the lanes %v", replica, ids)
		}
	}
	if rows := describeLane(run, id).Rows; rows[len(rows)-1].Name != "never sent" {
		t.Errorf("it is described as %v", rows)
	}
}
