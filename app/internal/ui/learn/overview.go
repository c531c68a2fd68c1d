package learn

import (
	"fmt"
	"slices"
	"strconv"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/theme"

	"tailroom/app/internal/lesson"
	"tailroom/app/internal/ui/kit"
)

const cardsAcross = 3

// overview is a card for each lesson, with how far the learner has come.
func (c *course) overview() fyne.CanvasObject {
	solved, grid := 0, kit.Column(kit.Gap)
	for across := range slices.Chunk(c.lessons, cardsAcross) {
		row := kit.Row(kit.Gap)
		for i := range cardsAcross {
			var card fyne.CanvasObject
			if i < len(across) {
				card = c.card(across[i])
				if c.progress.Of(across[i].ID).Solved {
					solved++
				}
			}
			row.Add(kit.Grow(1, card))
		}
		grid.Add(row)
	}
	meter := kit.NewMeter()
	meter.Set(float64(solved)/float64(max(1, len(c.lessons))), kit.Accent)
	forget := kit.Quiet("Start afresh", nil, func() {
		kit.Confirm(c.b.Window, "Start afresh?", "This forgets every prediction and result, and takes your own lessons off the list. Their files stay.",
			kit.Action{Label: "Forget", Do: c.forget})
	})
	kit.SetVisible(forget, len(c.progress.Lessons) > 0)
	page := kit.Column(14,
		kit.Column(4, kit.Heading("How LLM serving behaves under load"),
			kit.Paragraph("Each lesson puts traffic on the workbench, asks what you expect, and hands you a knob. "+
				"Every figure comes from a replay made on the spot. Your own work comes back when you return to this list.").In(kit.Muted)),
		kit.Height(30, kit.Row(12, kit.Label(fmt.Sprintf("%d of %d solved", solved, len(c.lessons))), kit.Grow(1, meter), forget)),
		grid)
	return container.NewVScroll(centred(1040, page))
}

func (c *course) forget() {
	c.progress, c.lessons = lesson.Progress{}, slices.DeleteFunc(c.lessons, (*lesson.Lesson).IsOwn)
	c.save()
	c.show(c.overview())
}

func (c *course) card(l *lesson.Lesson) fyne.CanvasObject {
	status := kit.NewBadge("", kit.Muted)
	switch r := c.progress.Of(l.ID); {
	case r.Solved && r.Helped:
		status.Set("solved with help", kit.Accent)
	case r.Solved:
		status.Set("solved", kit.Accent)
	case r.Predicted != nil:
		status.Set("begun", kit.Muted)
	}
	title, summary := kit.Heading(l.Title).Wrapped(), kit.Paragraph(l.Summary).In(kit.Muted)
	title.MaxLines, summary.MaxLines = 2, 3
	content := kit.Column(4, kit.Height(24, kit.Row(6, kit.Caption(c.number(l)), kit.Grow(1, nil), status)), title, summary)
	return kit.NewSurface(kit.NewPressable(kit.Inset(14, 10, kit.Height(104, content)), func() { c.choose(l) }))
}

func (c *course) number(l *lesson.Lesson) string {
	if l.IsOwn() {
		return "Your lesson"
	}
	return "Lesson " + strconv.Itoa(c.index(l.ID)+1)
}

func (c *course) backButton() fyne.CanvasObject {
	return kit.Quiet("All lessons", theme.NavigateBackIcon(), c.leave)
}

// question is a lesson's first page. It has no charts, which would give the answer away.
func (c *course) question() fyne.CanvasObject {
	s, l := c.session, c.session.Lesson
	title := kit.Heading(l.Title).Wrapped()
	title.SizeName = theme.SizeNameHeadingText
	choices := kit.Column(6)
	for i, choice := range l.Question.Choices {
		row := kit.Row(10, kit.Strong(string(rune('A'+i))).In(kit.Accent), kit.Grow(1, kit.Paragraph(choice.Text)))
		button := kit.NewPressable(kit.Inset(12, 9, row), func() { c.predict(i) })
		button.Boxed = true
		choices.Add(button)
	}
	page := kit.Column(12,
		kit.Row(0, c.backButton(), kit.Grow(1, nil)),
		kit.NewSurface(kit.Inset(24, 18, kit.Column(10, kit.Column(2, kit.Caption(c.number(l)), title), prose(s.Fill(l.Story, nil))))),
		kit.NewSurface(kit.Inset(24, 18, kit.Column(10, kit.Heading("Predict"), prose(s.Fill(l.Question.Ask, nil)), choices))))
	return container.NewVScroll(centred(720, page))
}

func (c *course) predict(choice int) {
	r := c.progress.Of(c.session.Lesson.ID)
	r.Predicted = &choice
	c.record(r)
	c.exercise = newExercise(c, choice)
	c.show(c.exercise.content)
}
