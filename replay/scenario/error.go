package scenario

import (
	"fmt"
	"strings"
)

// Error is a scenario that cannot be run, through the user's input.
type Error struct {
	Knobs   []string // those at fault, the likeliest to change first
	Message string   // names them
}

func (e *Error) Error() string { return e.Message }

// refuse returns an Error for the space-separated knobs.
func refuse(knobs, format string, args ...any) error {
	return &Error{Knobs: strings.Fields(knobs), Message: fmt.Sprintf(format, args...)}
}
