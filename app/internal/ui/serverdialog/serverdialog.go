// Package serverdialog previews the load of a replay against a real server and
// asks for the go-ahead. The API key lives only as long as the replay that it starts.
package serverdialog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"

	"tailroom/app/internal/golive"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/workbench"
	"tailroom/replay"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

// AskURL asks where the server is, and goes on to the preview.
func AskURL(b *bench.Bench) {
	const about = "The address of an OpenAI-compatible server, such as http://localhost:8000. You will see the load before anything is sent."
	kit.Ask(b.Window, "Replay against a server", about, b.Scenario().URL, "Preview", func(url string) error {
		s := b.Scenario()
		s.Executor = scenario.ExecutorServer
		if err := s.Set("url", url); err != nil {
			return err
		}
		if _, err := scenario.Resolve(s); err != nil {
			return err
		}
		b.SetScenario(s)
		go fyne.Do(b.Start) // once this dialog has closed
		return nil
	})
}

// Gate is the bench.Gate of the server executor.
func Gate(b *bench.Bench, begin func(workbench.Runner)) {
	tr, s := b.Trace(), b.Scenario()
	b.Fail(Confirm(b.Window, tr, s, func(access *replay.ServerAccess) {
		begin(func(ctx context.Context, now *trace.Trace, knobs scenario.Scenario, options replay.Options) (*result.Run, error) {
			if now != tr || !workbench.Same(s, knobs) {
				return nil, errors.New("the trace or the knobs changed after the preview, so nothing was sent")
			}
			options.Server = access
			run, err := replay.Run(ctx, tr, s, options)
			if errors.Is(err, replay.ErrUnauthorized) {
				err = fmt.Errorf("%w; start again and type it in the preview", err)
			}
			return run, err
		})
	}))
}

// Confirm shows the load that a replay would send, and calls send if the user agrees to it.
func Confirm(w fyne.Window, tr *trace.Trace, s scenario.Scenario, send func(*replay.ServerAccess)) error {
	preview, err := replay.PreviewServer(tr, s)
	if err != nil {
		return err
	}
	content := kit.Column(7)
	for _, fact := range golive.Facts(preview) {
		content.Add(kit.Row(8, kit.Width(76, kit.Paragraph(fact.Name).In(kit.Muted)), kit.Grow(1, kit.Paragraph(fact.Value))))
	}
	key, caution := kit.NewEntry("Only if the server wants one"), kit.Paragraph("")
	key.Password = true
	if golive.Key() != "" {
		key.PlaceHolder = "Taken from " + golive.KeyVariable + " unless you type one"
	}
	chosen := func() string { return cmp.Or(strings.TrimSpace(key.Text), golive.Key()) }
	key.OnChanged = func(string) { caution.Say(golive.Caution(preview, chosen() != ""), kit.Warn) }
	key.OnChanged("")
	content.Add(kit.Row(8, kit.Width(76, kit.Label("API key").In(kit.Muted)), kit.Grow(1, key)))
	content.Add(caution)
	content.Add(kit.Note("The key is not stored. Stop closes every stream and keeps what was measured. Engine knobs do not change the server."))

	var dialog *kit.Dialog
	dialog = kit.ShowDialog(w, "Send this load?", fyne.NewSize(580, 0), content, "Cancel", kit.Primary("Send", theme.MediaPlayIcon(), func() {
		access := &replay.ServerAccess{APIKey: chosen()}
		dialog.Close()
		send(access)
	}))
	return nil
}
