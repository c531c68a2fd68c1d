package bench

import (
	"tailroom/app/internal/workbench"
	"tailroom/replay/scenario"
)

// The workbench's types, by the names that screens know.
type (
	Change = workbench.Change
	Shown  = workbench.Shown
	Runner = workbench.Runner
	Memory = workbench.Memory
)

// The workbench's changes.
const (
	TraceChanged     = workbench.TraceChanged
	ScenarioChanged  = workbench.ScenarioChanged
	RunChanged       = workbench.RunChanged
	PinChanged       = workbench.PinChanged
	SelectionChanged = workbench.SelectionChanged
	OverlayChanged   = workbench.OverlayChanged
	StoreChanged     = workbench.StoreChanged
	StatusChanged    = workbench.StatusChanged
)

// SetKnobIn is workbench.SetKnobIn.
func SetKnobIn(s *scenario.Scenario, name, text string) error {
	return workbench.SetKnobIn(s, name, text)
}
