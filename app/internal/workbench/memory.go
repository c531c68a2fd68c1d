package workbench

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"tailroom/app/internal/input"
	"tailroom/app/internal/job"
	"tailroom/replay"
	"tailroom/replay/read"
	"tailroom/replay/result"
	"tailroom/replay/sample"
	"tailroom/replay/scenario"
	"tailroom/store"
)

// Memory is what brings a workbench back as it was left. It is stored as JSON.
type Memory struct {
	Scenario scenario.Scenario `json:"scenario"`
	Run      int64             `json:"run,omitempty"`     // the stored run that showed
	Digest   string            `json:"digest,omitempty"`  // of the trace, which the store may hold
	Sources  []string          `json:"sources,omitempty"` // else these read it again

	PinnedRun      int64              `json:"pinned_run,omitempty"`
	PinnedScenario *scenario.Scenario `json:"pinned_scenario,omitempty"` // of an unsaved baseline on the same trace

	Own *scenario.Scenario `json:"own_scenario,omitempty"` // the user's knobs, while Scenario is an example's
}

// Remember says how the workbench stands, or stood before it was borrowed.
func (w *Workbench) Remember() Memory {
	s := w.snapshot()
	if lent := w.lent(); lent != nil {
		s = *lent
	}
	m, tr := Memory{Scenario: s.knobs.Clone(), Sources: slices.Clone(s.traffic.sources)}, s.traffic.trace
	if s.example != nil || input.IsSample(m.Sources) {
		m.Own = new(w.KnobsForNewTraffic())
	}
	if tr != nil && m.Sources == nil && tr.Source != "" && tr.Source != read.Stdin {
		m.Sources = []string{tr.Source}
	}
	for i, source := range m.Sources {
		if path, err := filepath.Abs(source); err == nil && !strings.HasPrefix(source, sample.Prefix) {
			m.Sources[i] = path
		}
	}
	if s.run.Run != nil {
		m.Digest = s.run.Run.Trace.Digest
	} else if tr != nil {
		m.Digest = tr.Digest()
	}
	if s.run.Entry != nil {
		m.Run = s.run.Entry.ID
	}
	switch p := s.pinned; {
	case p.Entry != nil:
		m.PinnedRun = p.Entry.ID
	case p.Run != nil && p.Run.Trace.Digest == m.Digest && p.Run.Timing != result.Measured:
		m.PinnedScenario = &p.Run.Setup.Given
	}
	return m
}

// own is the user's knobs. An earlier version stored none beside a sample's.
func (m *Memory) own() scenario.Scenario {
	switch {
	case m.Own != nil:
		return *m.Own
	case input.IsSample(m.Sources):
		return scenario.Scenario{}
	}
	return m.Scenario
}

// Restore brings the workbench back, or opens the default sample where it cannot.
func (w *Workbench) Restore(m Memory) {
	w.setKnobs(m.own()) // for whatever else is opened meanwhile, or instead
	w.Announce(ScenarioChanged)
	if m.Run == 0 {
		w.restoreTrace(m)
		return
	}
	w.LoadStored(m.Run, func(err error) {
		if err != nil {
			w.restoreTrace(m)
			return
		}
		w.restoreExample(m)
		w.restorePin(m)
	})
}

func (w *Workbench) restoreTrace(m Memory) {
	job.Start(w.Loading, "Reading", func(ctx context.Context, report job.Report) (*input.Input, error) {
		return w.findAgain(ctx, m, input.Options{Progress: func(p read.Progress) { report(p.Done, p.Total) }})
	}, func(in *input.Input, err error) {
		if err != nil {
			w.OpenSample(sample.Default)
			if !errors.Is(err, context.Canceled) {
				w.front.Fail(fmt.Errorf("the last trace could not be opened again, so this is a sample: %w", err))
			}
			return
		}
		sources := m.Sources
		if in.Report == nil {
			sources = nil
		}
		w.openAs(trafficOf(in, sources, read.Options{}), m.Scenario, func() { w.restoreExample(m) })
		w.restorePin(m)
	})
}

// findAgain reads a remembered trace from its sources, or else from the store.
func (w *Workbench) findAgain(ctx context.Context, m Memory, o input.Options) (in *input.Input, err error) {
	err = errors.New("it was neither a file nor stored")
	if len(m.Sources) > 0 {
		in, err = input.Open(ctx, m.Sources, read.Options{}, m.Scenario, o)
		if err == nil && in.Trace.Digest() == m.Digest {
			return in, nil
		}
	}
	// The files have changed or gone, or were read with options; the store may have what was replayed.
	if db, dbErr := w.Store(ctx); dbErr == nil {
		if tr, dbErr := db.Trace(ctx, m.Digest); dbErr == nil {
			return &input.Input{Trace: tr}, nil
		}
	}
	return in, err
}

func (w *Workbench) restoreExample(m Memory) {
	if m.Own != nil {
		w.example = &example{knobs: m.Scenario, own: *m.Own}
	}
}

func (w *Workbench) restorePin(m Memory) {
	tr, open := w.traffic.trace, w.current
	WithStore(w, w.Loading, "Opening", func(ctx context.Context, db *store.Store) (s Shown, err error) {
		switch given := m.PinnedScenario; {
		case m.PinnedRun != 0:
			return loadStored(ctx, db, m.PinnedRun, open)
		case given != nil && tr != nil && !given.TakesRealTime():
			s.Run, err = replay.Run(ctx, tr, *given, replay.Options{})
		}
		return s, err
	}, func(s Shown, err error) {
		if err == nil && s.Run != nil && w.pinned.Run == nil {
			w.pinned = shown(s.Run, nil, s.Entry)
			w.Announce(PinChanged)
		}
	})
}
