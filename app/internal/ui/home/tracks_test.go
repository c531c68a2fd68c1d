package home

import (
	"context"
	"slices"
	"strings"
	"testing"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/driver/desktop"

	"tailroom/app/internal/job"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/ui/uitest"
	"tailroom/replay/scenario"
)

func openPainted(t *testing.T) (*uitest.Window, *Screen) {
	t.Helper()
	w, s := open(t)
	if err := w.Bench.Edit(func(s *scenario.Scenario) error {
		return s.Apply("test", "", []byte(`{max_num_batched_tokens: 1024, max_num_seqs: 256,
			slo: [ttft.p99=400ms, itl.p99=40ms]}`))
	}); err != nil {
		t.Fatal(err)
	}
	w.Until("the tracks", s.TracksPainted)
	return w, s
}

func sliderOf(s *Screen, knob string) *kit.Slider {
	return s.panel.tracks.sliders[slices.Index(SliderKnobs(), knob)].control.Slider
}

// pointAt is where a slider has the stop of an index.
func pointAt(slider *kit.Slider, stop int) fyne.PointEvent {
	thumb := kit.Scaled(14)
	x := thumb/2 + (slider.Size().Width-thumb)*float32(stop)/float32(len(slider.Stops())-1)
	return fyne.PointEvent{Position: fyne.NewPos(x, 5)}
}

func hoverOver(s *Screen, knob string, value float64) {
	slider := sliderOf(s, knob)
	slider.MouseIn(&desktop.MouseEvent{PointEvent: pointAt(slider, slices.Index(slider.Stops(), value))})
}

func TestThePaintAndItsFiguresAreWhatTheSliderGives(t *testing.T) {
	w, s := openPainted(t)
	shows(t, w, "SLOs met", "untried")
	slider := sliderOf(s, knobBudget)
	marks, _ := slider.Painted()
	for _, mark := range []kit.Mark{kit.MarkMet, kit.MarkMissed} {
		stop := slices.Index(marks, mark)
		if stop < 0 {
			t.Fatalf("the track has no mark %d: %v", mark, marks)
		}
		hoverOver(s, knobBudget, slider.Stops()[stop])
		var tip []string
		kit.Walk(s.panel.content.(*fyne.Container).Objects[1], func(o fyne.CanvasObject) bool {
			if text, ok := o.(*kit.Text); ok {
				tip = append(tip, text.Text)
			}
			return true
		})
		slider.Tapped(new(pointAt(slider, stop)))
		w.Settle()
		summary := w.Bench.Run().Summary
		if *summary.SLOMet != (mark == kit.MarkMet) {
			t.Errorf("stop %d has mark %d, and gives %+v", stop, mark, summary.SLOs)
		}
		for _, v := range summary.SLOs {
			if !slices.Contains(tip, v.Observed()) {
				t.Errorf("the tip said %q, and the replay gives %s", tip, v.Observed())
			}
		}
	}
}

func TestAChangeDatesTheOtherTracksAndKeepsItsOwn(t *testing.T) {
	w, s := openPainted(t)
	s.FocusKnob(knobLoad)
	press(w, fyne.KeyRight)
	for _, knob := range SliderKnobs() {
		if marks, outOfDate := sliderOf(s, knob).Painted(); marks == nil || outOfDate == (knob == knobLoad) {
			t.Errorf("after a change of the load, %s has %v, out of date: %v", knob, marks, outOfDate)
		}
	}
	hoverOver(s, knobBudget, 2048)
	text := w.Text()
	if !strings.Contains(text, "out of date") || !strings.Contains(text, "Budget 2,048 not replayed") {
		t.Errorf("a track that is out of date passes for one that is not: %s", text)
	}
	if s.panel.tracks.slot.Busy() {
		t.Error("the sweep runs beside the replay in front")
	}
	w.Until("the tracks", s.TracksPainted)
	if strings.Contains(w.Text(), "out of date") {
		t.Errorf("the new paint is called out of date: %s", w.Text())
	}
}

func TestTheSweepWaitsForSearchesAndForTheSlidersToShow(t *testing.T) {
	w, s := openPainted(t)
	sweeping := s.panel.tracks.slot.Busy
	search := job.NewSlot(fyne.Do)
	w.Bench.TrackSlot("Tune", search)
	turn(t, w, "load=2")
	w.Until("the sweep to start", func() bool { return sweeping() || s.TracksPainted() })
	job.Start(search, "", func(ctx context.Context, _ job.Report) (int, error) {
		<-ctx.Done()
		return 0, ctx.Err()
	}, func(int, error) {})
	if turn(t, w, "load=3"); sweeping() || s.TracksPainted() {
		t.Error("the sweep runs beside a search")
	}
	if search.Drop(); !sweeping() {
		t.Error("the sweep does not start when the search ends")
	}

	scroll := uitest.All[*container.Scroll](w)[0]
	s.SetLayout(Layout{Sections: []string{"Scheduling", "KV", "Fleet"}})
	if scroll.Scrolled(&fyne.ScrollEvent{Scrolled: fyne.NewDelta(0, -500)}); sweeping() {
		t.Error("the sweep runs with the sliders scrolled away")
	}
	if s.FocusKnob(knobBudget); !sweeping() {
		t.Error("the sweep does not start when the keyboard brings the sliders back")
	}

	w.Put(kit.Label("another screen"))
	if turn(t, w, "load=4"); sweeping() || s.TracksPainted() {
		t.Error("the sweep runs while another screen shows")
	}
}

func TestTheKeySaysWhyThereIsNoPaint(t *testing.T) {
	w, s := open(t)
	tracks := s.panel.tracks
	w.Until("the tracks", s.TracksPainted)
	shows(t, w, "No SLOs to paint", "Set SLOs")
	w, s = openPainted(t)
	if replays := tracks.sweeper.Replays(); replays != 0 {
		t.Errorf("%d replays were made without SLOs", replays)
	}
	tracks = s.panel.tracks
	turn(t, w, "executor=cuda")
	shows(t, w, "not painted for measured runs")
	if marks, _ := sliderOf(s, knobLoad).Painted(); marks != nil || tracks.slot.Busy() {
		t.Errorf("under a measured executor the track has %v, and is swept: %v", marks, tracks.slot.Busy())
	}

	// A scenario that is refused is not replayed in front, so only its sweep would cost anything.
	turn(t, w, "max_num_seqs=2048", "executor=", "users=5000")
	w.Until("the tracks", s.TracksPainted)
	shows(t, w, "Too costly for this trace")
	marks, _ := sliderOf(s, knobBudget).Painted()
	if slices.Contains(marks, kit.MarkMet) || marks[0] != kit.MarkRefused {
		t.Errorf("a costly trace was painted unasked, or its refusals were not: %v", marks)
	}
	if w.Press("Paint anyway"); !tracks.slot.Busy() {
		t.Error("Paint anyway starts nothing")
	}
	w.Press("Stop")
	shows(t, w, "Paint anyway")
}

func TestSlidersPassOverRefusedValuesAndSayWhy(t *testing.T) {
	w, s := openPainted(t)
	s.FocusKnob(knobBudget)
	press(w, fyne.KeyHome)
	shows(t, w, "Budget 64 refused", "Max seqs (--max-num-seqs) 256")
	if budget := w.Bench.Scenario().MaxNumBatchedTokens; budget != 256 || !w.Bench.UpToDate() {
		t.Errorf("Home gave a budget of %d: %v", budget, w.Bench.Problem())
	}
	turn(t, w, "model=llama-3.1-405b")
	if press(w, fyne.KeyRight); w.Bench.Scenario().MaxNumBatchedTokens != 320 {
		t.Error("the slider is stuck while every value is refused for another knob's fault")
	}
}

func TestTheKeyboardLooksAlongATrack(t *testing.T) {
	w, s := openPainted(t)
	s.FocusKnob(knobBudget)
	for _, r := range "]]][" {
		w.Canvas().Focused().TypedRune(r)
	}
	shows(t, w, "Budget 1,536 SLOs m")
	if budget := w.Bench.Scenario().MaxNumBatchedTokens; budget != 1024 {
		t.Errorf("looking moved the budget to %d", budget)
	}
	if press(w, fyne.KeyReturn); w.Bench.Scenario().MaxNumBatchedTokens != 1536 {
		t.Errorf("Return gave a budget of %d", w.Bench.Scenario().MaxNumBatchedTokens)
	}
}

func TestADoubleClickResetsASliderInOneStepOfUndo(t *testing.T) {
	w, s := open(t)
	turn(t, w, "load=2")
	slider := sliderOf(s, knobLoad)
	if _, delays := any(slider).(fyne.DoubleTappable); delays {
		t.Error("Fyne would hold back each single click")
	}
	slider.Tapped(new(pointAt(slider, 0)))
	if slider.Tapped(new(pointAt(slider, 6))); w.Bench.Scenario().Load != 0.5 {
		t.Errorf("two clicks apart gave a load of %v", w.Bench.Scenario().Load)
	}
	slider.Tapped(new(pointAt(slider, 3)))
	if slider.Tapped(new(pointAt(slider, 3))); w.Bench.Scenario().Load != 0 || slider.Value() != 1 {
		t.Errorf("a double click gave a load of %v, shown as %v", w.Bench.Scenario().Load, slider.Value())
	}
	if w.Bench.Undo(); w.Bench.Scenario().Load != 0.5 {
		t.Errorf("Undo gave a load of %v", w.Bench.Scenario().Load)
	}
}

func TestNoControlMovesDuringADrag(t *testing.T) {
	w, s := openPainted(t)
	places := func() (all []fyne.Position) {
		driver := fyne.CurrentApp().Driver()
		for _, control := range s.panel.controls {
			all = append(all, driver.AbsolutePositionForObject(control))
		}
		return append(all, driver.AbsolutePositionForObject(s.panel.sections[0].Container))
	}
	for _, knob := range SliderKnobs() {
		turn(t, w, "max_num_batched_tokens=128", "max_num_seqs=256", "prefill_floor=")
		if knob == knobFloor {
			turn(t, w, "max_num_seqs=64")
		}
		w.Canvas().Focus(uitest.All[*kit.Entry](w)[slices.Index(SliderKnobs(), knob)])
		w.Submit("many")
		shows(t, w, `"many"`)
		slider, before := sliderOf(s, knob), places()
		for stop := 0; stop < len(slider.Stops()); stop += 5 {
			slider.Dragged(&fyne.DragEvent{PointEvent: pointAt(slider, stop)})
			if w.Settle(); !slices.Equal(places(), before) {
				t.Fatalf("at stop %d of %s the controls are at %v, and were at %v", stop, knob, places(), before)
			}
		}
		if slider.DragEnd(); strings.Contains(w.Text(), `"many"`) {
			t.Errorf("the note under %s outlasts the drag", knob)
		}
	}
}
