package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"tailroom/internal/spelling"
	"tailroom/replay/scenario"
	"tailroom/store"
)

// The exit statuses.
const (
	exitDone = iota
	exitFailed
	exitBadInput
	exitMissed
)

// exitError is an error with an exit status other than exitFailed.
type exitError struct {
	error
	status int
}

func (e *exitError) Unwrap() error { return e.error }

// badInput marks an error as the user's to mend. It passes nil through. A
// *scenario.Error and an unknown run need no mark.
func badInput(err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	return &exitError{err, exitBadInput}
}

// missed is the error of a command that did its work and found an SLO unmet.
func missed(format string, args ...any) error {
	return &exitError{fmt.Errorf(format, args...), exitMissed}
}

func exitStatus(err error) int {
	var marked *exitError
	switch {
	case err == nil:
		return exitDone
	case errors.As(err, &marked):
		return marked.status
	case errors.As(err, new(*scenario.Error)), errors.Is(err, store.ErrNotFound), errors.Is(err, store.ErrInvalid):
		return exitBadInput
	}
	return exitFailed
}

// needs accepts from least to most arguments, and says what is wanted. A most of -1 is no bound.
func needs(least, most int, what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return fmt.Errorf("%s needs %s", cmd.Name(), what)
		case most >= 0 && len(args) > most:
			return fmt.Errorf("%s takes %s, and %q is one too many", cmd.Name(), what, args[most])
		}
		return nil
	}
}

// usageError puts an error of the command line on one line, with where to find help.
func usageError(cmd *cobra.Command, err error) error {
	message, suggested, _ := strings.Cut(err.Error(), "\n\nDid you mean this?")
	if names := strings.Fields(suggested); len(names) > 0 {
		message += " (did you mean " + strings.Join(names, " or ") + "?)"
	}
	return badInput(fmt.Errorf("%s; see %s --help", message, cmd.CommandPath()))
}

// suggestFlag adds the nearest flag to the error for an unknown one.
func suggestFlag(cmd *cobra.Command, err error) error {
	var unknown *pflag.NotExistError
	if !errors.As(err, &unknown) || unknown.GetSpecifiedShortnames() != "" {
		return err
	}
	var names []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	nearest := spelling.Likely(unknown.GetSpecifiedName(), names)
	if nearest == "" {
		return err
	}
	return fmt.Errorf("%w (did you mean --%s?)", err, nearest)
}
