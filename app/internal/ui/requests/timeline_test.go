package requests

import (
	"strings"
	"testing"
	"time"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/driver/desktop"

	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/ui/uitest"
)

func TestALaneOpensItsRequestsStoryUnderTheTimeline(t *testing.T) {
	w := uitest.New(t)
	w.Bench.OpenSample("one-token-a-step")
	w.Put(New(w.Bench))
	shows := func(words string) func() bool { return func() bool { return strings.Contains(w.Text(), words) } }
	uitest.All[*kit.Entry](w)[0].OnCommit("1s")
	w.Settle()

	timeline := uitest.All[*kit.ChartView](w)[0]
	usual := timeline.Size().Height
	timeline.SetMaximised(true)
	w.Settle()
	if got := timeline.Size().Height; got < 2*usual {
		t.Errorf("maximised, the timeline grew from %v to %v", usual, got)
	}
	left, top, right, _, _ := timeline.Picture().Area()
	firstLane := fyne.PointEvent{Position: fyne.NewPos(float32(left+right)/2, float32(top)+22)}
	timeline.MouseIn(&desktop.MouseEvent{PointEvent: firstLane})
	w.Until("its figures on hover", shows("Request 255 ("))
	if ttft := w.Bench.Run().Requests[255].TTFT().String(); !shows("TTFT  " + ttft)() {
		t.Errorf("its TTFT of %s does not show in: %s", ttft, w.Text())
	}
	timeline.Tapped(&firstLane)
	w.Until("its story", shows("Request 255 got its first token"))
	if uitest.All[*kit.ChartView](w)[0] != timeline || timeline.Size().Height != usual {
		t.Error("the story and the timeline do not share the tab")
	}
}

func TestARequestChosenElsewhereComesIntoView(t *testing.T) {
	w := uitest.New(t)
	b := w.Bench
	Attach(b)
	b.OpenFiles(uitest.TraceFile(t))
	w.Put(New(b))
	if err := b.SetKnob("replicas", "2"); err != nil {
		t.Fatal(err)
	}
	w.Settle()
	id := len(b.Run().Requests) - 20
	q := &b.Run().Requests[id]
	b.Time.Show(0, time.Second)
	b.Time.SetReplica(2 - int(q.Replica))
	b.Select(id)
	v := b.Time.View()
	if v.From > q.Arrival || v.To < q.Arrival || v.To-v.From != time.Second || v.Replica != int(q.Replica)+1 {
		t.Errorf("the view is %+v for a request at %v on replica %d", v, q.Arrival, q.Replica)
	}
	w.Until("its story", func() bool { return strings.Contains(w.Text(), "Zoom to it") })
	w.Press("Zoom to it")
	if v := b.Time.View(); v.From > q.Arrival || v.To < q.FirstToken || v.To-v.From >= time.Second {
		t.Errorf("the view is %+v for a wait from %v to %v", v, q.Arrival, q.FirstToken)
	}
	w.Press("Next")
	if next := b.SelectedOrNone(); next == id || b.Run().Requests[next].TTFT() > q.TTFT() {
		t.Errorf("after request %d comes %d, which is not the next by TTFT", id, next)
	}
}
