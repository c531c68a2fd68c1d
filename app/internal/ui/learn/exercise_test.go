package learn

import (
	"path/filepath"
	"strings"
	"testing"

	"fyne.io/fyne/v2"

	"tailroom/app/internal/lesson"
)

func TestTheTakeawayWaitsForTheEndOfADrag(t *testing.T) {
	w, c := open(t, filepath.Join(t.TempDir(), "db"))
	w.Press("Decodes starve a long prompt")
	see(w, "Predict")
	w.Press("Several times sooner")
	see(w, "Missed")
	slider := c.exercise.sliders[0]
	slider.Dragged(&fyne.DragEvent{})
	turn(t, w, "prefill_floor", "96")
	see(w, "Met: at most 2.00 s")
	if strings.Contains(w.Text(), "Goal met") {
		t.Error("the takeaway pushed the charts about during the drag")
	}
	slider.DragEnd()
	see(w, "Goal met")

	slider.Dragged(&fyne.DragEvent{})
	see(w, "The goal is no longer met")
	slider.DragEnd()
	if w.Settle(); strings.Contains(w.Text(), "Goal met") {
		t.Error("the takeaway outlived the goal")
	}
}

func TestProseBreaksOnlyBetweenWords(t *testing.T) {
	open(t, filepath.Join(t.TempDir(), "db"))
	all := words(lesson.Paragraph{{Text: "It is "}, {Text: "1 min 40 s", IsFigure: true}, {Text: ", then more."}})
	if len(all) != 5 {
		t.Fatalf("%d words", len(all))
	}
	layout, line := new(wrapping), all[0].MinSize().Height
	layout.Layout(all, fyne.NewSize(all[2].MinSize().Width, 0))
	if lines := layout.MinSize(all).Height / line; lines < 2.9 || lines > 3.1 {
		t.Errorf("at the figure's width the paragraph has %g lines", lines)
	}
}
