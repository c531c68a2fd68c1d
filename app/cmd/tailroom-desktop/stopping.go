package main

import "fyne.io/fyne/v2"

// stopHooked is the part of Fyne's lifecycle that saves the preferences when the program stops.
type stopHooked interface {
	OnStopped() func()
	SetOnStoppedHookExecuted(func())
}

// takeStopHook works round a fault of Fyne 2.7.1, and returns what to call once the app has run. Fyne queues
// its hook for the UI thread while it closes that queue, and now and then waits for it for ever, with no window.
func takeStopHook(a fyne.App) (hook func()) {
	lifecycle, ok := a.Lifecycle().(stopHooked)
	if !ok || lifecycle.OnStopped() == nil {
		return func() {}
	}
	hook = lifecycle.OnStopped()
	lifecycle.SetOnStoppedHookExecuted(nil)
	return hook
}
