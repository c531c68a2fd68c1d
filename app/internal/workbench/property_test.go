package workbench

import (
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"tailroom/app/internal/lesson"
	"tailroom/replay/read"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
	"tailroom/store"
)

// Each value of the floor is used on one kind of traffic only, so that a leak shows.
const ownFloor, exampleFloor = "16", "32"

// actions are what a user can do at any moment, whatever work is in flight.
func (r *rig) actions(file string) map[string]func(*rapid.T) {
	turn := func(name string, values ...string) func(*rapid.T) {
		return func(t *rapid.T) {
			value, again := rapid.SampledFrom(values).Draw(t, name), rapid.Bool().Draw(t, "again")
			if err := r.DragKnob(name, value, again); err != nil {
				t.Fatal(err)
			}
		}
	}
	actions := map[string]func(*rapid.T){
		"seed": turn("seed", "", "7"), "executor": turn("executor", "", "cuda"),
		"model": turn("model", "", "llama-3.1-70b"), "load": turn("load", "", "2"),
		"floor": func(t *rapid.T) {
			if r.OnExample() {
				turn("prefill_floor", exampleFloor)(t)
			} else if r.Trace() != nil {
				turn("prefill_floor", ownFloor)(t)
			}
		},
		"pin": func(t *rapid.T) {
			before, isCurrent := r.Pinned(), r.isOfInputs()
			if r.PinCurrent(); r.Pinned() != before && !isCurrent {
				t.Fatal("a stale run was pinned")
			}
		},
		"undo and redo": func(t *rapid.T) {
			before, steps := r.inputs, len(r.history.undo)
			if r.Undo(); len(r.history.undo) == steps {
				return
			}
			r.Redo()
			if r.Trace() != before.traffic.trace || !Same(r.knobs, before.knobs) || r.pinned != before.pinned {
				t.Fatalf("%s became %s", settings(before.knobs), settings(r.knobs))
			}
		},
		"peek":   func(t *rapid.T) { r.Peek(rapid.Bool().Draw(t, "on")) },
		"select": func(t *rapid.T) { r.Select(rapid.IntRange(-1, 5).Draw(t, "id")) },
	}
	for name, do := range map[string]func(){
		"sample": func() { r.OpenSample("one-token-a-step") },
		"file":   func() { r.OpenSources([]string{file}, read.Options{}) },
		"cut": func() {
			if tr := r.Trace(); tr != nil {
				r.SetTrace(&trace.Trace{Name: tr.Name + " (cut)", Requests: tr.Requests[:1]}, nil)
			}
		},
		"lesson": func() {
			if tr := r.Trace(); tr != nil {
				taught := &trace.Trace{Name: lesson.TracePrefix + "one", Requests: tr.Requests[:1]}
				r.Borrow(taught)
				r.Open(taught, scenario.Scenario{})
			}
		},
		"stored run": func() {
			if entries := r.stored(); len(entries) > 0 {
				r.LoadStored(entries[0].ID, func(error) {})
			}
		},
		"restart": func() {
			r.Stop()
			if r.settle(); r.Trace() != nil {
				r.restart(asItIs)
			}
		},
		"save":    func() { r.Save(store.Label{Note: "floor " + strconv.Itoa(r.knobs.PrefillFloor)}) },
		"deliver": func() { r.deliver() }, "deliver all": func() { r.until(func() bool { return !r.Busy() || r.live }) },
		"undo": func() { r.Undo() }, "redo": func() { r.Redo() }, "give back": func() { r.GiveBack() },
		"start": func() { r.Start() }, "stop": func() { r.Stop() }, "cancel": func() { r.Loading.Cancel() },
		"unpin": func() { r.Pin(nil, nil) },
	} {
		actions[name] = func(*rapid.T) { do() }
	}
	return actions
}

// deliver takes one result of the work in flight, unless that is only waiting to be stopped.
func (r *rig) deliver() {
	if r.Busy() && (!r.live || !r.current.IsSnapshot) {
		(<-r.queue)()
	}
}

func (r *rig) checkInvariants(t *rapid.T) {
	c := r.Current()
	switch standing := r.Standing(); standing {
	case Current, Measuring:
		if c.Trace != r.Trace() || !Same(c.Run.Setup.Given, r.knobs) || c.IsSnapshot && standing == Current {
			t.Fatalf("a run with %s passes for that of %s", settings(c.Run.Setup.Given), settings(r.knobs))
		}
	case Pending:
		if !r.Busy() {
			t.Fatal("a run is awaited, and nothing is in flight")
		}
	default:
		if r.CanSave() {
			t.Fatalf("standing %d can be saved", standing)
		}
	}
	if id, ok := r.Selected(); ok && id >= len(c.Run.Requests) {
		t.Fatalf("request %d of %d is selected", id, len(c.Run.Requests))
	}
	if p := r.Pinned(); p != nil && r.Trace() != nil && p.Trace.Name != r.Trace().Name {
		t.Fatalf("a run of %s is pinned beside %s", p.Trace.Name, r.Trace().Name)
	}
	if own := r.KnobsForNewTraffic(); strconv.Itoa(own.PrefillFloor) == exampleFloor || own.MaxNumSeqs != 0 {
		t.Fatalf("new traffic would get %s", settings(own))
	}
}

func TestNoSequenceOfActionsMisleads(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		r := newRig(t)
		r.openFile()
		sources, _ := r.Sources()
		actions := r.actions(sources[0])
		actions[""] = r.checkInvariants
		rt.Repeat(actions)

		r.Stop()
		r.settle()
		r.checkInvariants(rt)
		for _, e := range r.stored() {
			floor, isByHand := strings.CutPrefix(e.Note, "floor ")
			if has := strings.Contains(e.Settings, "prefill_floor="+floor); isByHand && has != (floor != "0") {
				rt.Fatalf("a run with %q was saved beside %s", e.Settings, e.Note)
			}
		}
		if err := r.Close(); err != nil {
			rt.Fatal(err)
		}
	})
}
