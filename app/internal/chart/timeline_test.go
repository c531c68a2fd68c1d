package chart

import (
	"cmp"
	"image/color"
	"slices"
	"strings"
	"testing"
	"time"

	"tailroom/engine"
	"tailroom/planner/explain"
	"tailroom/replay/result"
)

var laneStyle = Style{Width: 900, Height: 300, Density: 1}

// reachableLanes lists the requests that a click can reach, from the top, with a pixel row of each.
func reachableLanes(p *Picture) (ids []int, rows map[int][]int) {
	left, top, _, bottom, _ := p.Area()
	rows = map[int][]int{}
	for y := int(top); y < int(bottom); y++ {
		hit, _ := p.Probe(left+1, float64(y)+0.5)
		if id, ok := p.Chart.Request(hit); ok {
			if rows[id] == nil {
				ids = append(ids, id)
			}
			rows[id] = append(rows[id], y)
		}
	}
	return ids, rows
}

func captionOf(p *Picture) string {
	l, _ := p.Chart.Layers[0].(*lanes)
	return l.caption(l.layOut(p.frame).ids)
}

func waitOf(q *result.Request) time.Duration { return q.WaitEnd() - q.Arrival }

func TestTheLanesGoToEachStretchsLongestWaitAndSaySo(t *testing.T) {
	run := replayed(t)
	p := Of(run).Timeline(nil, -1)(View{}).Render(laneStyle)
	ids, _ := reachableLanes(p)
	if len(ids) < 20 || !slices.IsSorted(ids) ||
		!strings.Contains(captionOf(p), "of 400 requests under way here: the longest") {
		t.Fatalf("the lanes are %v, under %q", ids, captionOf(p))
	}
	shorter := func(a, b int) int { return cmp.Compare(waitOf(&run.Requests[a]), waitOf(&run.Requests[b])) }
	_, end := run.Span()
	stretch, quickest := 2*end/time.Duration(len(ids)), 0
	for id := range run.Requests {
		standsFor := func(shown int) bool {
			return (run.Requests[shown].Arrival-run.Requests[id].Arrival).Abs() < stretch && shorter(shown, id) >= 0
		}
		if !slices.ContainsFunc(ids, standsFor) {
			t.Errorf("request %d has no lane, and waited longer than those near it that have", id)
		}
		quickest = slices.MinFunc([]int{quickest, id}, shorter)
	}
	ids, _ = reachableLanes(Of(run).Timeline(nil, quickest)(View{}).Render(laneStyle))
	if !slices.Contains(ids, quickest) {
		t.Errorf("the selected request %d is not among %v", quickest, ids)
	}
}

func TestAZoomHasALaneForEveryoneOnItsReplica(t *testing.T) {
	run := replayed(t, "replicas", "2", "prefill_replicas", "1")
	for replica := range len(run.Replicas) + 1 {
		v, want := View{From: 4 * time.Second, To: 4100 * time.Millisecond, Replica: replica}, []int{}
		for id := range run.Requests {
			q := &run.Requests[id]
			isThere := replica == 0 || run.Replicas[replica-1].Role == result.RolePrefill || int(q.Replica) == replica-1
			if isThere != Of(run).IsOn(replica, id) {
				t.Fatalf("request %d on replica %d: want %v", id, replica, isThere)
			}
			if isThere && q.Arrival <= v.To && q.End >= v.From {
				want = append(want, id)
			}
		}
		tall := Style{Width: 900, Height: 700, Density: 1}
		ids, _ := reachableLanes(Of(run).Timeline(nil, -1)(v).Render(tall))
		if len(want) == 0 || !slices.Equal(ids, want) {
			t.Errorf("replica %d has the lanes %v, want %v", replica, ids, want)
		}
	}
}

func TestTheNeverServedShareTheLanesWithTheLongestWaits(t *testing.T) {
	run := replayed(t, "max_num_seqs", "8", "max_num_queued_reqs", "20")
	p := Of(run).Timeline(nil, -1)(View{}).Render(laneStyle)
	ids, _ := reachableLanes(p)
	isServed := func(id int) bool { return run.Requests[id].TTFT() != result.Never }
	unserved := slices.DeleteFunc(slices.Clone(ids), isServed)
	if len(unserved) != (len(ids)+1)/2 || !slices.Contains(ids, explain.Worst(run)) {
		t.Errorf("of the lanes %v, %v were never served; the worst wait is %d's", ids, unserved, explain.Worst(run))
	}
	if !strings.Contains(captionOf(p), "never served") {
		t.Error(captionOf(p))
	}
}

func TestALaneHasTheChunksAndPreemptionsOfTheStory(t *testing.T) {
	run := replayed(t, "max_model_len", "5200", "num_gpu_blocks_override", "360", "overhead", "0s")
	index, stalls := newTimelineIndex(run), 0
	from, to := run.Span()
	for id := range run.Requests {
		story, err := explain.Request(run, id)
		if err != nil {
			t.Fatal(err)
		}
		q, work := &run.Requests[id], index.workOn(int32(id), View{From: from, To: to, Bins: 1 << 20}, &stepCursor{})
		same := func(c laneChunk, told explain.Chunk) bool {
			return c.from-q.Arrival == time.Duration(told.At) && c.to-c.from == time.Duration(told.Duration)
		}
		if !slices.EqualFunc(work.chunks, story.Chunks, same) || len(work.preemptions) != int(q.Preemptions) {
			t.Fatalf("request %d has %+v, and its story %+v", id, work, story.Chunks)
		}
		for _, span := range story.Timeline {
			middle := q.Arrival + time.Duration(span.From+span.To)/2
			holds := func(s interval) bool { return s.from <= middle && middle <= s.to }
			isStalled := slices.ContainsFunc(work.stalls, holds)
			if span.State == explain.Preempted && !isStalled || span.State == explain.Decoding && isStalled {
				t.Errorf("request %d is in %s at %v, and has the stalls %v", id, span.State, middle, work.stalls)
			}
		}
		stalls += len(work.stalls)
	}
	if stalls == 0 {
		t.Error("nobody was preempted")
	}
}

func TestAWaitHasItsCausesSharesAtEveryMoment(t *testing.T) {
	run := replayed(t)
	q := &run.Requests[0]
	q.FirstToken, q.End, q.Parts = 10*time.Second, 11*time.Second, [engine.NumCauses]time.Duration{}
	q.Parts[engine.CauseSlot], q.Parts[engine.CauseKV] = 8*time.Second, 2*time.Second
	p := Of(run).Timeline(func(other *result.Request) bool { return other == q }, -1)(View{}).Render(laneStyle)
	_, rows := reachableLanes(p)
	for _, at := range []float64{1, 9} {
		pixels := map[color.Color]int{}
		for _, y := range rows[0] {
			pixels[color.NRGBAModel.Convert(p.Image.At(int(p.PixelOf(at)), y))]++
		}
		slot, kv := pixels[Light().tint(CauseColor(engine.CauseSlot), solid)], pixels[Light().tint(KV, solid)]
		if kv == 0 || slot != 4*kv {
			t.Errorf("at %v s the lane has %d pixels for slot and %d for kv", at, slot, kv)
		}
	}
}

func TestARunWithoutCausesHasLanes(t *testing.T) {
	run := replayed(t)
	run.Replicas, run.Timing, run.Summary.Server = nil, result.Measured, &result.ServerFigures{}
	for id := range run.Requests {
		run.Requests[id].Parts = [engine.NumCauses]time.Duration{}
	}
	p := Of(run).Timeline(nil, -1)(View{}).Render(laneStyle)
	words := p.Chart.InWords()
	if ids, _ := reachableLanes(p); len(ids) < 20 || !strings.Contains(words, "before the first token, decode.") {
		t.Errorf("the lanes are %v: %s", ids, words)
	}
}

func TestAMomentNamesItsLongestWaitAndThatIsMarked(t *testing.T) {
	run := replayed(t)
	r, worst := Of(run), explain.Worst(run)
	q := &run.Requests[worst]
	plain := r.Linked(r.Headroom(View{}), View{}, -1)
	if id, ok := plain.Request(Hit{X: (q.Arrival + q.WaitEnd()).Seconds() / 2}); !ok || id != worst {
		t.Errorf("the moment names request %d, want %d", id, worst)
	}
	p := r.Linked(r.Headroom(View{}), View{}, worst).Render(laneStyle)
	_, _, _, bottom, _ := p.Area()
	x, y := int(p.PixelOf(q.Arrival.Seconds())+0.5), int(bottom)-5
	if got := color.NRGBAModel.Convert(p.Image.At(x, y)); got != Light().Text {
		t.Errorf("its arrival has the colour %v", got)
	}
}

func TestAPipelinesLaterStagesCountAsPrefill(t *testing.T) {
	run := replayed(t, "pipeline_parallel_size", "2")
	q := &run.Requests[0]
	v := View{From: q.Arrival, To: q.FirstToken}
	p := Of(run).Timeline(func(other *result.Request) bool { return other == q }, -1)(v).Render(laneStyle)
	_, rows := reachableLanes(p)
	afterChunk := q.Scheduled + q.Parts[engine.CausePrefill]*3/4
	got := color.NRGBAModel.Convert(p.Image.At(int(p.PixelOf(afterChunk.Seconds())), rows[0][2]))
	if got != Light().tint(Prefill, solid) {
		t.Errorf("a wait of the parts %v has the colour %v in its second stage", q.Parts, got)
	}
}
