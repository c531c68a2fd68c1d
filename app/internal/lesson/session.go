package lesson

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"tailroom/replay"
	"tailroom/replay/generate"
	"tailroom/replay/read"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

// TracePrefix starts the name of a lesson's trace.
const TracePrefix = "Lesson: "

// Session is a lesson that has been replayed. It is not changed once made.
type Session struct {
	Lesson *Lesson
	Trace  *trace.Trace

	Start, Trial, Solution *result.Run
	Answer                 int // the choice that the replays bear out
}

// Begin makes the lesson's traffic and replays its start, trial and solution.
// It refuses a lesson whose goal is met at the start, or not by its solution.
func (l *Lesson) Begin(ctx context.Context) (*Session, error) {
	tr, err := l.traffic(ctx)
	if err != nil {
		return nil, err
	}
	s := &Session{Lesson: l, Trace: tr}
	group, ctx := errgroup.WithContext(ctx)
	play := func(which stage, knobs scenario.Scenario, into **result.Run) {
		group.Go(func() (err error) {
			if *into, err = replay.Run(ctx, tr, knobs, replay.Options{}); err != nil {
				return fmt.Errorf("the lesson's %s: %w", which, err)
			}
			return nil
		})
	}
	play(start, l.Start, &s.Start)
	play(trial, l.Trial, &s.Trial)
	play(solution, l.Solution, &s.Solution)
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if err := errors.Join(s.checkClasses(), s.checkGoal()); err != nil {
		return nil, err
	}
	ratio := s.figure(&l.Question.figure, nil).value / s.figure(&l.Question.over, nil).value
	if math.IsNaN(ratio) {
		return nil, errors.New("the two figures of the lesson's question have no ratio in its replays")
	}
	s.Answer = slices.IndexFunc(l.Question.Choices, func(c Choice) bool { return c.Below == 0 || ratio < c.Below })
	return s, nil
}

func (l *Lesson) traffic(ctx context.Context) (*trace.Trace, error) {
	if l.recipe == nil {
		tr, _, err := read.Open(ctx, []string{l.source}, read.Options{HashBlockSize: l.Start.HashBlockSize})
		return tr, err
	}
	tr, err := l.recipe.Generate(ctx, generate.Options{})
	if err != nil {
		return nil, err
	}
	tr.Name = TracePrefix + l.Title
	return tr, nil
}

func (s *Session) checkClasses() error {
	l := s.Lesson
	refs := []*reference{&l.Question.figure, &l.Question.over}
	for _, p := range slices.Concat(slices.Concat(l.Story, l.Question.Ask, l.Question.Because, l.Task, l.Hint, l.Takeaway)...) {
		refs = append(refs, p.figure)
	}
	for _, ref := range refs {
		if ref != nil && ref.class != "" && !slices.Contains(s.Start.Classes, ref.class) {
			return fmt.Errorf("the lesson has a figure for class %q, and its classes are %q", ref.class, s.Start.Classes)
		}
	}
	return nil
}

func (s *Session) checkGoal() error {
	if s.Met(s.Start) {
		return errors.New("the lesson's goal is already met at its start")
	}
	var misses []string
	for _, v := range s.Solution.Summary.SLOs {
		if !v.Met {
			misses = append(misses, fmt.Sprintf("%s (%s)", v.SLO, v.Observed()))
		}
	}
	if len(misses) > 0 {
		return fmt.Errorf("the lesson's solution misses its goal: %s", strings.Join(misses, ", "))
	}
	return nil
}

// Met reports whether a run of the lesson's traffic meets the goal by turning only the lesson's knobs.
func (s *Session) Met(run *result.Run) bool {
	met := run.Summary.SLOMet
	return met != nil && *met && run.Trace == s.Start.Trace && len(s.Lesson.OffLimits(&run.Setup.Given)) == 0
}

// Fill puts the figures into a text. The learner's run may be nil, and is then the start.
func (s *Session) Fill(t Text, learners *result.Run) []Paragraph {
	paragraphs := make([]Paragraph, len(t))
	for i, pieces := range t {
		for _, p := range pieces {
			span := Span{Text: p.words}
			if p.figure != nil {
				span = Span{Text: s.figure(p.figure, learners).text, IsFigure: true}
			}
			paragraphs[i] = append(paragraphs[i], span)
		}
	}
	return paragraphs
}

func (s *Session) figure(ref *reference, learners *result.Run) reading {
	run := s.Start
	switch {
	case ref.stage == trial:
		run = s.Trial
	case ref.stage == solution:
		run = s.Solution
	case ref.stage == yours && learners != nil:
		run = learners
	}
	return ref.read(run, run.ClassIndex(ref.class))
}
