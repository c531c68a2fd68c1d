package planning

import (
	"fmt"
	"slices"

	"tailroom/app/internal/searches"
	"tailroom/app/internal/ui/kit"
	"tailroom/internal/figure"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

// shown is the search on a screen, with what it belongs to.
type shown struct {
	search  searches.Search
	trace   *trace.Trace    // that it replayed; nil if that is no longer stored
	entry   *searches.Entry // once it is stored
	running bool

	// inputs are the screen's when the search began. A past search has none, and stands on its own.
	inputs *searches.Inputs
	// applied are the scenarios that the user has sent from it to Replay.
	applied []scenario.Scenario
}

// present is the inputs as they stand. Replay's load and users are not among those of a plan.
func (s *session) present() searches.Inputs {
	in := searches.Inputs{Trace: s.b.Trace(), Scenario: s.asInput(s.b.Scenario()), Fields: s.form.values()}
	if c := s.b.Current(); c.Run != nil && c.Trace == in.Trace && in.Trace != nil {
		in.Digest = c.Run.Trace.Digest
	}
	return in
}

func (s *session) asInput(given scenario.Scenario) scenario.Scenario {
	if s.kind == searches.Plan {
		return atLoadOf(new(scenario.Scenario), given)
	}
	return given
}

// changes names what has changed since the search that shows began.
func (s *session) changes() []string {
	if s.inputs == nil {
		return nil
	}
	then := *s.inputs
	then.Digest = s.search.Outcome().Trace.Digest
	return then.Changed(s.present(), s.applied...)
}

// showStanding dims a search whose inputs have changed, and labels one from the past.
func (s *session) showStanding() {
	changes := s.changes()
	kit.SetVisible(s.actions, !s.task.Busy() && len(changes) == 0)
	tookNearest := len(s.applied) > 0 && len(changes) == 0 && s.search.Outcome().Nearest != nil &&
		slices.Equal(s.b.Scenario().SLOs, s.search.Pick().SLOs)
	kit.SetVisible(s.loosened, tookNearest)
	isPast := s.inputs == nil && s.entry != nil
	if kit.SetVisible(s.past, isPast); isPast {
		const words = "A past search, of %s, with inputs of its own."
		s.pastLabel.SetText(fmt.Sprintf(words, when(s.entry)))
	}
	if len(changes) == 0 {
		s.veil.Set("")
		return
	}
	const most = 4
	if len(changes) > most {
		changes = append(changes[:most-1], figure.Count(len(changes)-most+1)+" more")
	}
	s.veil.Set("This answer is out of date. Changed since the search: "+figure.And(changes)+". "+
		"Going back also puts the search's trace and knobs on Replay, which Undo takes back.",
		kit.Action{Label: "Search again", Do: s.begin}, kit.Action{Label: "Go back to its inputs", Do: s.goBack})
}

// goBack undoes what has changed since the search began.
func (s *session) goBack() {
	kit.CommitTyping(s.b.Window)
	then := s.inputs
	s.restore(then.Scenario)
	s.form.restore(then.Fields)
}

// adoptPast puts a past search's trace and knobs on the workbench.
func (s *session) adoptPast() {
	kit.CommitTyping(s.b.Window)
	if given := s.search.Given(); given != nil {
		if s.restore(*given); s.adopted != nil {
			s.adopted(given)
		}
	}
}

// restore puts the search's trace and some knobs on the workbench. A plan leaves Replay's load as it is.
func (s *session) restore(given scenario.Scenario) {
	if s.kind == searches.Plan {
		given = atLoadOf(new(s.b.Scenario()), given)
	}
	s.send(given, func() {})
}

// send puts the search's trace and some knobs on the workbench, and then goes on.
func (s *session) send(knobs scenario.Scenario, then func()) {
	onOpenTrace := func() {
		s.b.SetScenario(knobs.Clone())
		then()
	}
	switch {
	case s.trace == nil:
		s.problem.Say(kit.Warn, "This search's trace is no longer stored.",
			kit.Action{Label: "Use the knobs on the open trace", Do: onOpenTrace})
	case s.trace == s.b.Trace() || s.present().Digest == s.search.Outcome().Trace.Digest:
		onOpenTrace()
	default:
		s.b.Open(s.trace, knobs.Clone())
		then()
	}
}

// isUsable reports whether the search may be applied or exported. It first takes what is being typed.
func (s *session) isUsable() bool {
	kit.CommitTyping(s.b.Window)
	if len(s.changes()) > 0 {
		s.b.Notify("This answer is out of date. Search again, or go back to its inputs.")
		return false
	}
	return true
}

// ifUsable guards an action with isUsable.
func (s *session) ifUsable(action func()) func() {
	return func() {
		if s.isUsable() {
			action()
		}
	}
}

// open replays a scenario of the search on the Replay screen. It does nothing for nil.
func (s *session) open(chosen *scenario.Scenario) {
	if chosen != nil && s.isUsable() {
		s.applied = append(s.applied, s.asInput(*chosen))
		s.send(*chosen, func() { s.b.Show("Replay") })
	}
}
