package traffic

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/widget"

	"tailroom/app/internal/job"
	"tailroom/app/internal/text"
	"tailroom/app/internal/ui/kit"
	"tailroom/internal/figure"
	"tailroom/replay/trace"
)

// choice is the controls that take a part of the whole trace.
type choice struct {
	s    *screen
	task *kit.Task

	models, classes *kit.Dropdown
	from, to        *kit.Entry
	spread          *widget.Check
	busiest, zoom   *widget.Button
	everything      *widget.Button
	problem         *kit.Text
	bucketed        bool
}

func newChoice(s *screen) *choice {
	c := &choice{s: s, task: kit.NewTask(), problem: kit.Note("")}
	c.models = c.labelMenu("Model", func(t *trace.Trace) []string { return t.Models }, func(s *trace.Selection) *[]string { return &s.Models })
	c.classes = c.labelMenu("Class", func(t *trace.Trace) []string { return t.Classes }, func(s *trace.Selection) *[]string { return &s.Classes })
	c.from = c.timeField(func(s *trace.Selection) *time.Duration { return &s.From })
	c.to = c.timeField(func(s *trace.Selection) *time.Duration { return &s.To })
	c.spread = widget.NewCheck("Spread out rounded arrival times", func(on bool) {
		if on != c.s.selection.Spread {
			c.change(func(s *trace.Selection) { s.Spread = on })
		}
	})
	c.busiest = widget.NewButton("Busiest period…", func() { kit.ShowMenu(c.busiest, c.busiestMenu()) })
	c.zoom = widget.NewButton("Zoomed range", func() {
		v := s.overview.axis.View()
		c.change(func(s *trace.Selection) {
			s.From, s.To = v.From.Truncate(100*time.Millisecond), v.To.Round(100*time.Millisecond)
		})
	})
	c.everything = kit.Quiet("Replay all", nil, func() {
		c.change(func(s *trace.Selection) { *s = trace.Selection{} })
	})
	s.overview.axis.OnChanged = func() { kit.SetEnabled(c.zoom, s.overview.axis.Zoomed()) }
	c.task.Follow(s.overview.dim)
	return c
}

func (c *choice) content() fyne.CanvasObject {
	return kit.Card("Part to replay", kit.Column(6,
		c.models, c.classes,
		kit.Caption("Arrivals, on a clock that starts at the first"),
		kit.Row(6, kit.Caption("from"), kit.Grow(1, c.from), kit.Caption("to"), kit.Grow(1, c.to)),
		kit.Row(6, kit.Grow(1, c.busiest), kit.Grow(1, c.zoom)),
		c.spread, c.problem), c.everything)
}

// labelMenu ticks any number of a trace's labels.
func (c *choice) labelMenu(title string, all func(*trace.Trace) []string, kept func(*trace.Selection) *[]string) *kit.Dropdown {
	const most = 40
	return kit.NewDropdown(title, func() []*fyne.MenuItem {
		every := fyne.NewMenuItem("All", func() { c.change(func(s *trace.Selection) { *kept(s) = nil }) })
		every.Checked, every.Disabled = len(*kept(&c.s.selection)) == 0, c.s.whole == nil
		items := []*fyne.MenuItem{every}
		if c.s.whole == nil {
			return items
		}
		labels := all(c.s.whole)
		for _, label := range labels[:min(len(labels), most)] {
			now := *kept(&c.s.selection)
			next := slices.DeleteFunc(slices.Clone(now), func(l string) bool { return l == label })
			item := fyne.NewMenuItem(text.Shorten(text.Line(label), 60), nil)
			if item.Checked = len(next) < len(now); !item.Checked {
				next = append(next, label)
			}
			item.Action = func() { c.change(func(s *trace.Selection) { *kept(s) = next }) }
			items = append(items, item)
		}
		if len(labels) > most {
			items = append(items, &fyne.MenuItem{Label: fmt.Sprintf("%d more, for the command line to choose from", len(labels)-most), Disabled: true})
		}
		return items
	})
}

func (c *choice) timeField(field func(*trace.Selection) *time.Duration) *kit.Entry {
	e := kit.NewEntry("0:00")
	e.OnChanged = func(string) { c.s.overview.dim() }
	e.OnCommit = func(typed string) {
		var at time.Duration
		if err := parseDuration(typed, &at); err != nil {
			c.display()
			c.problem.Say(text.Sentence(err.Error()), kit.Warn)
			return
		}
		c.change(func(s *trace.Selection) { *field(s) = at })
	}
	return e
}

func (c *choice) busiestMenu() (items []*fyne.MenuItem) {
	for _, length := range []time.Duration{10 * time.Second, time.Minute, 5 * time.Minute, 15 * time.Minute, time.Hour, 24 * time.Hour} {
		item := fyne.NewMenuItem("The busiest "+figure.Span(length), func() {
			c.change(func(s *trace.Selection) { s.Busiest = length })
		})
		item.Disabled = length >= c.s.whole.Duration()
		items = append(items, item)
	}
	return items
}

// isEdited reports whether the fields say other times than the workbench has.
func (c *choice) isEdited() bool {
	return c.from.Text != writeMoment(c.s.selection.From) || c.to.Text != writeMoment(c.s.selection.To)
}

func (c *choice) follow() {
	c.bucketed = c.s.whole != nil && c.s.whole.Bucket() > 0
	c.display()
}

func (c *choice) display() {
	whole := cmp.Or(c.s.whole, &trace.Trace{})
	show := func(menu *kit.Dropdown, all, kept []string, unlabelled func(trace.Request) bool) {
		kit.SetVisible(menu, len(all) > 0)
		switch {
		case len(kept) > 0:
			menu.Value.Set(text.Line(strings.Join(kept, ", ")), kit.Plain)
		case len(all) > 0 && slices.ContainsFunc(whole.Requests, unlabelled):
			menu.Value.Set("all requests", kit.Plain)
		case len(all) == 1:
			menu.Value.Set(text.Line(all[0]), kit.Muted)
		default:
			menu.Value.Set("all "+figure.Count(len(all)), kit.Plain)
		}
	}
	show(c.models, whole.Models, c.s.selection.Models, func(r trace.Request) bool { return r.Model == 0 })
	show(c.classes, whole.Classes, c.s.selection.Classes, func(r trace.Request) bool { return r.Class == 0 })
	c.from.Display(writeMoment(c.s.selection.From))
	c.to.Display(writeMoment(c.s.selection.To))
	c.to.SetPlaceHolder(figure.Moment(whole.Duration() + time.Second - 1))
	c.s.overview.dim()
	c.spread.SetChecked(c.s.selection.Spread)
	c.problem.Say("", kit.Warn)
	kit.SetVisible(c.spread, c.bucketed)
	kit.SetEnabled(c.busiest, whole.Duration() > 0)
	kit.SetEnabled(c.zoom, c.s.overview.axis.Zoomed())
	kit.SetEnabled(c.everything, !c.s.selection.IsZero())
}

// chosen is a selection carried out.
type chosen struct {
	selection     trace.Selection
	labelled, cut *trace.Trace // before and after the window
}

// change edits the selection and, if that leaves any requests, puts them on the workbench.
func (c *choice) change(edit func(*trace.Selection)) {
	whole, next, seed := c.s.whole, c.s.selection, uint64(c.s.b.Scenario().Seed)
	if whole == nil {
		return
	}
	edit(&next)
	job.Start(c.task, "Choosing", func(ctx context.Context, _ job.Report) (chosen, error) {
		result, err := choose(whole, next, seed)
		return result, cmp.Or(ctx.Err(), err)
	}, func(result chosen, err error) {
		if err == nil {
			c.s.give(result)
		}
		if c.display(); err != nil && !errors.Is(err, context.Canceled) {
			withoutFlags := strings.NewReplacer("--to", "the end", "--from", "the start").Replace(err.Error())
			c.problem.Say(text.Sentence(withoutFlags), kit.Warn)
		}
	})
}

// choose turns a wish for the busiest window into that window, so that the fields can show and move it.
func choose(whole *trace.Trace, s trace.Selection, seed uint64) (c chosen, err error) {
	if c.labelled, err = whole.Select(trace.Selection{Spread: s.Spread, Models: s.Models, Classes: s.Classes}, seed); err != nil {
		return c, err
	}
	if s.Busiest > 0 {
		start, _ := c.labelled.Busiest(s.Busiest)
		s.From = (start + c.labelled.Requests[0].Arrival - whole.Requests[0].Arrival).Truncate(time.Millisecond)
		s.To, s.Busiest = s.From+s.Busiest, 0
	}
	if c.selection, c.cut = s, c.labelled; s.From != 0 || s.To != 0 {
		c.cut, err = whole.Select(s, seed)
	}
	return c, err
}
