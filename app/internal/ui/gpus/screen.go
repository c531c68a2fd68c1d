// Package gpus is the window's side of the local GPU: the Hardware screen, the
// Replay screen's GPU tab, and the start of a run on the cuda executor.
package gpus

import (
	"context"
	"fmt"
	"strings"
	"time"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"

	"tailroom/app/internal/hardware"
	"tailroom/app/internal/job"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/workbench"
	"tailroom/replay/scenario"
)

const readingInterval = 2 * time.Second

// screen is the Hardware screen.
type screen struct {
	b       *bench.Bench
	machine hardware.Machine
	work    *kit.Task // a survey or a check
	report  hardware.Report

	driver *kit.Text
	list   *fyne.Container
	cards  []*cardView

	engines *engineList

	state                 *kit.Badge
	verdict, details      *kit.Text
	again, measure, check *widget.Button
	results               *fyne.Container

	body    *fyne.Container
	withGPU fyne.CanvasObject // what body holds unless the machine has none
}

// New returns the Hardware screen.
func New(b *bench.Bench) fyne.CanvasObject { return newScreen(b, hardware.Local()) }

func newScreen(b *bench.Bench, machine hardware.Machine) fyne.CanvasObject {
	s := &screen{
		b: b, machine: machine, work: kit.NewTask(), driver: kit.Caption("").Shrinking(), list: kit.Column(kit.Gap),
		state: kit.NewBadge("", kit.Muted), verdict: kit.Paragraph("Looking…"), details: kit.Paragraph(""), results: container.NewStack(),
	}
	s.engines = newEngineList(b)
	s.again = kit.Quiet("Look again", theme.ViewRefreshIcon(), s.survey)
	s.measure = kit.Primary("Measure this trace", theme.MediaPlayIcon(), s.startRun)
	s.check = widget.NewButton("Check the engine", s.runCheck)
	s.work.OnChanged = s.enable
	b.On(workbench.StatusChanged|workbench.TraceChanged, s.enable)
	b.OnClose(s.work.Drop)
	b.Track("Hardware", s.work)

	engine := kit.Card("GPU engine", kit.Column(kit.Gap,
		kit.Note("The cuda executor runs each batch as a real forward pass on this machine's GPU, with random weights of the model's true shape. "+
			"It takes dense Llama, Qwen and Mistral models in bf16 or fp16, on compute capability 8.0 or later."),
		s.verdict, s.details, kit.Note(hardware.Unproven).In(kit.Warn), kit.Row(kit.Gap, s.measure, s.check)), s.state)
	s.showResults(kit.Placeholder("Not checked yet",
		"The check compares the engine's logits with a reference, then times "+hardware.CheckModel+" beside the card's own copy bandwidth and cuBLAS rate."))
	s.withGPU = kit.Row(kit.Gap,
		kit.Grow(2, s.following(kit.Column(kit.Gap,
			kit.Grow(1, container.NewVScroll(s.list)), s.driver, s.engines.content))),
		kit.Grow(3, kit.Column(kit.Gap, engine, kit.Grow(1, kit.NewSurface(s.results)))),
	)
	s.body = container.NewStack(s.withGPU)
	s.survey()
	const about = "This machine's GPUs and engines. Tailroom never changes a card's settings."
	return kit.Page("Hardware", about, s.body, s.work, s.again)
}

func (s *screen) survey() {
	s.engines.look()
	job.Start(s.work, "Looking for GPUs", func(ctx context.Context, _ job.Report) (hardware.Report, error) {
		return s.machine.Survey(ctx), ctx.Err()
	}, func(report hardware.Report, err error) {
		if err == nil {
			s.report = report
			s.showEngine()
			s.showCards(report.Cards)
			s.body.Objects = []fyne.CanvasObject{s.withGPU}
			if len(report.Cards) == 0 && !report.Engine.Ready {
				s.body.Objects[0] = withoutGPU(s.b, report.Engine.Problems)
			}
			s.body.Refresh()
		}
	})
}

func (s *screen) showEngine() {
	e := &s.report.Engine
	details := e.Problems
	switch {
	case !e.Ready:
		s.state.Set("cannot run", kit.Muted)
	case e.Card.StandIn:
		s.state.Set("stand-in", kit.Warn)
	default:
		s.state.Set("ready", kit.Accent)
		if choice := s.report.ChoiceLine(); choice != "" {
			details = append(details, choice)
		}
		details = append(details, "It uses "+hardware.BLASLine(e.Card)+".")
	}
	s.verdict.SetText(e.Verdict())
	s.details.Say(strings.Join(details, " "), kit.Muted)
	s.driver.Say(s.report.DriverLine(), kit.Muted)
	s.enable()
}

// enable keeps a check and a measured run from sharing the card.
func (s *screen) enable() {
	idle := !s.work.Busy() && !s.b.Live()
	kit.SetEnabled(s.again, idle)
	kit.SetEnabled(s.check, idle && s.report.Engine.Ready)
	kit.SetEnabled(s.measure, idle && s.report.Engine.Ready && s.b.Trace() != nil)
}

func (s *screen) showCards(cards []hardware.Card) {
	if len(cards) != len(s.cards) || len(cards) == 0 {
		s.cards, s.list.Objects = nil, nil
		for _, card := range cards {
			s.cards = append(s.cards, newCardView(s.b, card))
			s.list.Add(s.cards[len(s.cards)-1].content)
		}
		if len(cards) == 0 {
			s.list.Add(kit.Grow(1, kit.NewSurface(kit.Placeholder(noGPU, worksWithout))))
		}
	}
	for i, card := range cards {
		s.cards[i].show(card)
	}
	s.list.Refresh()
}

// following reads the cards again every so often, for as long as content is on screen.
func (s *screen) following(content fyne.CanvasObject) fyne.CanvasObject {
	reading := kit.NewTask()
	s.b.OnClose(reading.Drop)
	var stale func()
	content, stale = kit.WhenSeen(content, func() {
		job.Start(reading, "", func(ctx context.Context, _ job.Report) ([]hardware.Card, error) {
			select {
			case <-ctx.Done():
				return nil, ctx.Err()
			case <-time.After(readingInterval):
			}
			_, cards, err := s.machine.Cards()
			return cards, err
		}, func(cards []hardware.Card, _ error) {
			// What is wrong with the driver is for the survey to say.
			if len(cards) > 0 {
				s.showCards(cards)
			}
			stale()
		})
	})
	return content
}

func (s *screen) startRun() {
	knobs := s.b.Scenario()
	knobs.Executor, knobs.URL = scenario.ExecutorCUDA, ""
	s.b.SetScenario(knobs)
	s.b.Show("Replay")
	s.b.Start()
}

// cardView is one GPU with its latest readings.
type cardView struct {
	content fyne.CanvasObject
	memory  *kit.Meter
	facts   *fyne.Container
}

func newCardView(b *bench.Bench, card hardware.Card) *cardView {
	v := &cardView{memory: kit.NewMeter(), facts: kit.Column(4)}
	body := kit.Column(kit.Gap, v.memory, v.facts)
	if card.Problem != "" {
		body.Add(kit.Paragraph(card.Problem).In(kit.Warn))
	}
	for _, warning := range card.Warnings {
		body.Add(kit.Paragraph(warning).In(kit.Warn))
	}
	var controls []fyne.CanvasObject
	if card.UUID != "" {
		copyUUID := func() { fyne.CurrentApp().Clipboard().SetContent(card.UUID) }
		controls = append(controls, kit.Quiet("Copy UUID", nil, copyUUID))
	}
	if card.Catalogue != "" {
		controls = append(controls, kit.Quiet("Estimate for it", nil, func() {
			b.Fail(b.SetKnob("gpu", card.Catalogue))
			b.Show("Replay")
		}))
	}
	v.content = kit.Card(fmt.Sprintf("GPU %d: %s", card.Index, strings.TrimPrefix(card.Name, "NVIDIA ")), body, controls...)
	return v
}

func (v *cardView) show(card hardware.Card) {
	v.memory.Set(float64(max(0, card.Now.MemoryUsedBytes))/float64(max(1, card.MemoryBytes)), kit.Accent)
	facts := card.Facts()
	v.facts.Objects = nil
	for _, fact := range facts {
		v.facts.Objects = append(v.facts.Objects, kit.Row(kit.Gap, kit.Width(150, kit.Label(fact.Name).In(kit.Muted)), kit.Grow(1, kit.Label(fact.Value).Shrinking())))
	}
	v.facts.Refresh()
}
