package ui

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"fyne.io/fyne/v2"

	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/home"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/workbench"
	"tailroom/replay/sample"
	"tailroom/store"
)

// Session is how the window was left. It is one small document in the database.
type Session struct {
	Look   kit.Look          `json:"look"`
	Width  float32           `json:"width"`
	Height float32           `json:"height"`
	Screen string            `json:"screen"`
	Replay home.Layout       `json:"replay"`
	Bench  *workbench.Memory `json:"bench"` // nil the first time
}

const (
	sessionName = "main"
	// patience bounds the wait for a database that another program is writing to.
	patience = 3 * time.Second
)

// LoadSession reads how the window was left. With an error the session is that of a first start.
func LoadSession(b *bench.Bench) (Session, error) {
	first := Session{Width: 1440, Height: 900}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	db, err := b.Store(ctx)
	if err != nil {
		return first, err
	}
	body, err := db.Get(ctx, store.Window, sessionName)
	if errors.Is(err, store.ErrNotFound) {
		return first, nil
	}
	left := first
	if err == nil {
		err = json.Unmarshal(body, &left)
	}
	if err != nil {
		return first, err
	}
	left.Width, left.Height = min(max(left.Width, 800), 8000), min(max(left.Height, 500), 8000)
	return left, nil
}

// Restore brings back a session's trace, knobs, run and screen, or opens the default sample.
func (s *Shell) Restore(left Session) {
	if left.Bench == nil {
		s.replay.SetLayout(home.Layout{Sections: []string{"SLOs"}})
		s.replay.ShowFirstSteps()
		s.b.OpenSample(sample.Default)
		return
	}
	s.replay.SetLayout(left.Replay)
	s.screens.Select(left.Screen)
	s.b.Restore(*left.Bench)
}

// saveSession fails quietly: a database that cannot be written must not keep the window from closing.
func (s *Shell) saveSession() {
	if s.b.Trace() == nil && s.b.Run() == nil {
		return // still loading what was left last time
	}
	size, memory := s.b.Window.Canvas().Size(), s.b.Remember()
	body, err := json.Marshal(Session{
		Look: kit.CurrentLook(), Width: size.Width, Height: size.Height,
		Screen: s.screens.Selected(), Replay: s.replay.Layout(), Bench: &memory,
	})
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	db, dbErr := s.b.Store(ctx)
	if err == nil && dbErr == nil {
		if err := db.Put(ctx, store.Window, sessionName, body); err != nil {
			fyne.LogError("The window's state was not saved", err)
		}
	}
}

// Quit closes the window. A measured run is first stopped and saved, if the user agrees.
func (s *Shell) Quit() {
	if !s.b.Live() && !s.b.Trying.Busy() {
		s.QuitNow()
		return
	}
	kit.Confirm(s.b.Window, "A measured run is in progress", "Quitting stops it. What has been measured is saved.", kit.Action{Label: "Stop and quit", Do: s.QuitNow})
}

// QuitNow is Quit without the question. Should a measured run then fail to be
// saved, the window stays, offering other places for it.
func (s *Shell) QuitNow() {
	b := s.b
	if !b.Live() {
		s.saveSession()
		b.Window.Close()
		return
	}
	b.Stop()
	b.Banner.Clear()
	decided := false
	b.On(workbench.StatusChanged, func() {
		fyne.Do(func() { // once the work that ended has been acted on
			if decided || b.Live() || b.Saving.Busy() {
				return
			}
			if decided = true; b.Banner.Message() == "" {
				s.QuitNow()
			}
		})
	})
}
