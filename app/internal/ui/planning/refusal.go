package planning

import (
	"strings"

	"tailroom/app/internal/text"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/workbench"
	"tailroom/replay/scenario"
)

// refuse says why a search cannot run. Each remedy has a button, which makes its change and searches again.
func (s *session) refuse(err error) {
	given := s.b.Scenario()
	remedies := workbench.RemediesFor(given, err)
	if given.TakesRealTime() {
		remedies = []workbench.Remedy{{Label: "Search with estimated times", Scenario: given.Modelled()}}
	}
	var actions []kit.Action
	for _, remedy := range remedies {
		actions = append(actions, s.retry(remedy.Label, func() { s.b.SetScenario(remedy.Scenario) }))
	}
	if len(actions) == 0 {
		actions = s.remedies(&given)
	}
	message := strings.Replace(err.Error(), "with --busiest", "that you cut on the Traffic screen", 1)
	s.problem.Say(kit.Warn, text.Sentence(kit.KnobWords(message)), actions...)
}

func (s *session) retry(label string, change func()) kit.Action {
	return kit.Action{Label: label, Do: func() {
		change()
		s.begin()
	}}
}

func (t *tuneScreen) ownRemedies(*scenario.Scenario) []kit.Action {
	switch {
	case t.own.Text != "":
		return []kit.Action{t.retry("Search without my values", func() {
			t.own.SetText("")
			t.sweep.SetChecked(false)
		})}
	case t.sweep.Checked:
		return []kit.Action{t.retry("Search the ticked knobs", func() { t.sweep.SetChecked(false) })}
	}
	return nil
}

func (c *capacityScreen) ownRemedies(given *scenario.Scenario) []kit.Action {
	switch list := c.gpuList; {
	case len(list.all()) == 1:
	case given.NumGPUBlocksOverride > 0:
		return []kit.Action{c.retry("Let each GPU size its own KV pool", func() {
			given.NumGPUBlocksOverride = 0
			c.b.SetScenario(*given)
		})}
	case list.own.PricePerHour == 0 && list.entries[0].Text == "":
		return []kit.Action{{Label: "Give its price", Do: func() { kit.Focus(list.entries[0]) }}}
	}
	return nil
}
