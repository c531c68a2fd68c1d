package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"tailroom/app/internal/golive"
	"tailroom/replay"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

// yesFlag gives --yes to a command that may send load to a server.
func yesFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().BoolP("yes", "y", false,
		"Do not ask first. Without a terminal, load is sent to a --url unasked, but a local engine needs this flag.")
}

// startReplay is replay.Run for a command that may measure a server. It shows
// the load first, and on a terminal asks before sending it and for a missing key.
func (a *app) startReplay(ctx context.Context, tr *trace.Trace, s scenario.Scenario, options replay.Options, yes bool) (*result.Run, error) {
	if !s.UsesServer() {
		return replay.Run(ctx, tr, s, options)
	}
	preview, err := replay.PreviewServer(tr, s)
	if err != nil {
		return nil, err
	}
	options.Server = &replay.ServerAccess{APIKey: golive.Key()}
	a.printPreview(preview, options.Server.APIKey != "")
	keyboard := a.keyboard()
	if keyboard != nil && !yes {
		if err := a.confirm(ctx, keyboard, "Send this load?", "nothing was sent"); err != nil {
			return nil, err
		}
	}
	run, err := replay.Run(ctx, tr, s, options)
	if errors.Is(err, replay.ErrUnauthorized) && keyboard != nil {
		if options.Server.APIKey, err = a.ask(ctx, keyboard, "The server wants an API key (not shown or stored): ", true); err != nil {
			return nil, err
		}
		run, err = replay.Run(ctx, tr, s, options)
	}
	if errors.Is(err, replay.ErrUnauthorized) {
		err = fmt.Errorf("%w; give it in %s", err, golive.KeyVariable)
	}
	return run, err
}

func (a *app) printPreview(preview *replay.ServerPreview, withKey bool) {
	a.notef("This replay sends real load:")
	facts := golive.Facts(preview)
	if withKey {
		facts = append(facts, golive.Fact{Name: "API key", Value: "from " + golive.KeyVariable})
	}
	for _, fact := range facts {
		a.notef("  %-10s%s", fact.Name, fact.Value)
	}
	if caution := golive.Caution(preview, withKey); caution != "" {
		a.notef("%s", caution)
	}
	a.notef("Ctrl-C closes every stream and keeps what was measured.")
}

// keyboard returns standard input if someone is there to be asked, or nil.
func (a *app) keyboard() *os.File {
	in, isFile := a.stdin.(*os.File)
	out, isSeen := a.stderr.(*os.File)
	if isFile && isSeen && term.IsTerminal(int(in.Fd())) && term.IsTerminal(int(out.Fd())) {
		return in
	}
	return nil
}

// confirm asks a question, and returns the refusal as an error unless the answer is yes.
func (a *app) confirm(ctx context.Context, keyboard *os.File, question, refusal string) error {
	answer, err := a.ask(ctx, keyboard, question+" [y/N] ", false)
	if answer = strings.ToLower(answer); err == nil && answer != "y" && answer != "yes" {
		return errors.New(refusal)
	}
	return err
}

// ask reads a line. The end of input is an empty answer.
func (a *app) ask(ctx context.Context, keyboard *os.File, question string, secret bool) (string, error) {
	fd := int(keyboard.Fd())
	state, err := term.GetState(fd)
	if err != nil {
		return "", err
	}
	fmt.Fprint(a.stderr, question)
	answered := make(chan string, 1)
	go func() {
		var line []byte
		if secret {
			line, _ = term.ReadPassword(fd)
			fmt.Fprintln(a.stderr)
		} else {
			line, _ = bufio.NewReader(keyboard).ReadBytes('\n')
		}
		answered <- strings.TrimSpace(string(line))
	}()
	select {
	case answer := <-answered:
		return answer, nil
	case <-ctx.Done():
		fmt.Fprintln(a.stderr)
		_ = term.Restore(fd, state) // the program is ending either way
		return "", ctx.Err()
	}
}

// serverFacts are the parts of a summary that only a server's run has.
func serverFacts(f *result.ServerFigures) []string {
	if f == nil {
		return nil
	}
	return append([]string{f.Model}, clientFacts(f)...)
}

// clientFacts say how the load was sent.
func clientFacts(f *result.ServerFigures) []string {
	return []string{
		fmt.Sprintf("up to %d open", f.MostOpen), "p99 send lag " + f.SendLag.P99.String(),
		ifAny(f.OwnTTFT, func(own result.Percentiles) string { return "median TTFT on its own clock " + own.P50.String() }),
	}
}
