package drills

import (
	"strings"
	"testing"

	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/ui/uitest"
)

func TestADrillIsAnsweredMarkedAndOpened(t *testing.T) {
	w := uitest.New(t)
	w.Put(New(w.Bench))
	shows := func(words string) func() bool { return func() bool { return strings.Contains(w.Text(), words) } }
	w.Until("the drill", shows("Today users complain"))
	if w.Bench.Run() != nil {
		t.Error("the workbench gives the answer away")
	}
	for _, dropdown := range uitest.All[*kit.Dropdown](w) {
		dropdown.Items()[2].Action()
	}
	w.Press("Apply and check")
	w.Until("the marks", shows("The best fix found"))
	if !shows("Head-of-line blocking No:")() || !shows("It left every setting as it was")() {
		t.Errorf("a wrong answer is marked: %s", w.Text())
	}
	w.Press("Open it on the workbench")
	if w.Bench.Run() == nil || w.Bench.Pinned() == nil {
		t.Error("the two days are not on the workbench")
	}
}
