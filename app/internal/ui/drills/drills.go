// Package drills is the Learn screen's incident drills. It leaves the workbench
// alone until a drill is marked, since today's knobs would give the answer away.
package drills

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"

	"tailroom/app/internal/job"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/kit"
	"tailroom/planner/diagnose"
	"tailroom/planner/drill"
)

type panel struct {
	b     *bench.Bench
	seed  uint64
	entry *kit.Entry
	brief *kit.Text
	task  *kit.Task
	body  *fyne.Container
	veil  *kit.Veil // over the drill before, until the one that the field names is ready
}

// New builds the panel, and starts the first drill.
func New(b *bench.Bench) fyne.CanvasObject {
	p := &panel{
		b: b, entry: kit.NewEntry("number"), brief: kit.Paragraph(""), task: kit.NewTask(), body: container.NewStack(),
	}
	p.entry.OnCommit = func(typed string) {
		seed, err := strconv.ParseUint(strings.TrimSpace(typed), 10, 53)
		if err != nil {
			b.Fail(fmt.Errorf("%q is not a drill's number; any whole number from 0 is", typed))
			return
		}
		p.start(seed)
	}
	b.OnClose(p.task.Drop)
	b.Track("Learn", p.task)
	p.veil = kit.NewVeil(p.body)
	p.start(1)
	bar := kit.Row(8, kit.Grow(1, p.brief), kit.Width(230, p.task),
		kit.Caption("Drill"), container.NewStack(kit.Width(72, p.entry)),
		widget.NewButtonWithIcon("Next drill", theme.NavigateNextIcon(), func() { p.start(p.seed + 1) }))
	return kit.Column(kit.Gap, bar, kit.Grow(1, p.veil))
}

func (p *panel) show(content fyne.CanvasObject) {
	p.body.Objects = []fyne.CanvasObject{content}
	p.body.Refresh()
}

func (p *panel) failed(err error) bool {
	if !errors.Is(err, context.Canceled) {
		p.b.Fail(err)
	}
	return err != nil
}

func (p *panel) start(seed uint64) {
	p.seed = seed
	p.entry.Display(strconv.FormatUint(seed, 10))
	p.veil.Set(fmt.Sprintf("Replaying drill %d…", seed))
	replay := func(ctx context.Context, _ job.Report) (*drill.Drill, error) { return drill.New(ctx, seed) }
	job.Start(p.task, "Replaying", replay, func(d *drill.Drill, err error) {
		if p.failed(err) {
			again := kit.Action{Label: "Replay it", Do: func() { p.start(seed) }}
			p.veil.Set(fmt.Sprintf("Drill %d has not been replayed.", seed), again)
		} else {
			p.veil.Set("")
			p.brief.SetText(d.Brief())
			p.show(p.question(d))
		}
	})
}

// question is the evidence beside the answer sheet.
func (p *panel) question(d *drill.Drill) fyne.CanvasObject {
	var answer drill.Answer
	var page fyne.CanvasObject
	moves := drill.Moves()
	boxes := make([]*widget.Check, len(moves))
	check := kit.Primary("Apply and check", theme.ConfirmIcon(), func() {
		given := answer
		for i, box := range boxes {
			if box.Checked {
				given.Moves = append(given.Moves, moves[i])
			}
		}
		if p.veil.Label() != "" {
			return
		}
		job.Start(p.task, "Replaying fixes", func(ctx context.Context, _ job.Report) (*drill.Mark, error) { return d.Check(ctx, given) }, func(m *drill.Mark, err error) {
			if !p.failed(err) {
				p.show(p.debrief(d, given, m, func() { p.show(page) }))
			}
		})
	})
	check.Disable()
	chosen := func() { kit.SetEnabled(check, answer.Sign != "" && answer.Phase != "" && answer.Cause != "") }
	var signs []string
	for _, sign := range d.Signs() {
		signs = append(signs, sign.Name)
	}
	sheet := kit.Column(4,
		kit.Strong("1. Confirm: which figure moved most?"), choice(&answer.Sign, signs, func(s string) string { return s }, chosen),
		kit.Strong("2. Locate: which phase grew?"), choice(&answer.Phase, diagnose.Phases(), func(p diagnose.Phase) string { return string(p) }, chosen),
		kit.Strong("3. Explain: what is the cause?"), choice(&answer.Cause, drill.Causes(), diagnose.Cause.Title, chosen),
		kit.Strong("4. Fix: what is the smallest change?"))
	list := kit.Column(-8)
	for i, move := range moves {
		boxes[i] = widget.NewCheck(move.Name, nil)
		list.Add(boxes[i])
	}
	sheet.Add(list)
	side := kit.NewSurface(kit.Inset(12, 10, kit.Column(6, kit.Grow(1, container.NewVScroll(sheet)), check)))
	page = kit.Row(kit.Gap, kit.Grow(1, evidence(d)), kit.Width(300, side))
	return page
}

func choice[T comparable](value *T, choices []T, name func(T) string, chosen func()) fyne.CanvasObject {
	var dropdown *kit.Dropdown
	dropdown = kit.NewDropdown("", func() (items []*fyne.MenuItem) {
		for _, c := range choices {
			items = append(items, &fyne.MenuItem{Label: name(c), Checked: c == *value, Action: func() {
				*value = c
				dropdown.Value.SetText(name(c))
				chosen()
			}})
		}
		return items
	})
	dropdown.Value.SetText("choose…")
	return dropdown
}
