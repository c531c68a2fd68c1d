package main

import (
	"testing"

	"fyne.io/fyne/v2/test"
)

func TestTheStopHookIsLeftToTheProgram(t *testing.T) {
	a, calls := test.NewTempApp(t), 0
	lifecycle, ok := a.Lifecycle().(stopHooked)
	if !ok {
		t.Fatal("Fyne's lifecycle has changed; see whether it still hangs now and then as it stops")
	}
	lifecycle.SetOnStoppedHookExecuted(func() { calls++ })
	takeStopHook(a)()
	if calls != 1 || lifecycle.OnStopped() != nil {
		t.Errorf("the hook ran %d times, and Fyne would queue one: %v", calls, lifecycle.OnStopped() != nil)
	}
}
