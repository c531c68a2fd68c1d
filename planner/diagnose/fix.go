package diagnose

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"tailroom/internal/figure"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
)

// Kind is what a fix asks of the operator.
type Kind string

// The kinds of fix.
const (
	Knob     Kind = "knob"     // a setting, easy to take back
	Refusal  Kind = "refusal"  // turning some requests away on arrival
	Repair   Kind = "repair"   // mending the hardware
	Capacity Kind = "capacity" // more of it
)

// Change is one knob's value, before and after. "" is off.
type Change struct {
	Knob string `json:"knob"`
	From string `json:"from"`
	To   string `json:"to"`
}

func (c Change) String() string {
	return fmt.Sprintf("%s %s → %s", c.Knob, cmp.Or(c.From, "off"), cmp.Or(c.To, "off"))
}

func joinChanges(changes []Change) string {
	words := make([]string, len(changes))
	for i, c := range changes {
		words[i] = c.String()
	}
	return strings.Join(words, ", ")
}

func joinSettings(changes []Change) string {
	words := make([]string, len(changes))
	for i, c := range changes {
		words[i] = c.Knob + " " + cmp.Or(c.To, "off")
	}
	return strings.Join(words, " and ")
}

// Effect is one figure without and with a fix.
type Effect struct {
	Gauge
	Before Amount `json:"before"`
	After  Amount `json:"after"`
}

// Direction is 1 for a gain, -1 for a cost and 0 for a change too small to speak of.
func (e Effect) Direction() int {
	const noticeable = 0.05
	switch gain := e.excess(e.Before, e.After); {
	case gain > noticeable:
		return 1
	case gain < -noticeable:
		return -1
	}
	return 0
}

// Verdict is the direction in a word, or empty.
func (e Effect) Verdict() string { return [...]string{"cost", "", "gain"}[e.Direction()+1] }

// Shown is false for a figure that is zero or absent on both sides.
func (e Effect) Shown() bool { return e.Before > 0 || e.After > 0 }

func (e Effect) String() string {
	return fmt.Sprintf("%s %s → %s", e.Gauge, e.Format(e.Before), e.Format(e.After))
}

// Fix is a change that was replayed, and what it did.
type Fix struct {
	Kind     Kind              `json:"kind"`
	Changes  []Change          `json:"changes"`
	Scenario scenario.Scenario `json:"scenario"` // the run's, with the changes
	Timing   result.Timing     `json:"timing"`   // of the replays behind the figures
	Symptom  Effect            `json:"symptom"`  // the finding's first
	Cures    bool              `json:"cures"`    // the symptom is gone, and nothing else went past its limit
	Effects  []Effect          `json:"effects"`  // for each class, then for all together
	Summary  string            `json:"summary"`

	// Relief is how much of the way to its limit the symptom came, in ratios, less
	// half of the worst harm done elsewhere. It is at most 1.
	Relief float64 `json:"relief"`

	restores bool // it goes back to the baseline's settings
}

// Title names the changes.
func (f *Fix) Title() string { return joinChanges(f.Changes) }

// covers reports whether the fix turns every knob that another does, whatever the values.
func (f *Fix) covers(other *Fix) bool {
	return !slices.ContainsFunc(other.Changes, func(theirs Change) bool {
		return !slices.ContainsFunc(f.Changes, func(ours Change) bool { return ours.Knob == theirs.Knob })
	})
}

// Flags writes the changes for a command line, if each is a plain value of a flag.
func (f *Fix) Flags() (flags string, ok bool) {
	words := make([]string, len(f.Changes))
	for i, c := range f.Changes {
		k, err := scenario.Lookup(c.Knob)
		if err != nil || strings.Trim(c.To, "abcdefghijklmnopqrstuvwxyz0123456789.-") != "" {
			return "", false
		}
		words[i] = "--" + k.Flag() + "=" + c.To
	}
	return strings.Join(words, " "), true
}

// merit ranks fixes. One that changes the model's arithmetic or its margin of memory
// is harder to take back than a scheduler's knob, and must do far more. A pool that was
// given in blocks was presumably given for a reason, so lifting it comes last.
func (f *Fix) merit() float64 {
	const forCure, forWeight = 0.15, 0.4
	merit := f.Relief
	if f.Cures {
		merit = 1 + forCure
	}
	switch knob := f.Changes[0].Knob; {
	case f.restores:
	case knob == "num_gpu_blocks_override":
		merit -= 2.5 * forWeight
	case slices.ContainsFunc(f.Changes, func(c Change) bool { return c.Knob == "kv_cache_dtype" }) || knob == "gpu_memory_utilization":
		merit -= forWeight
	}
	return merit
}

// judge holds all that a replay is compared with, so that several can be judged at once.
type judge struct {
	before   *view
	symptoms []Symptom
	guarded  []bound  // what must not get worse; each limit is the worse of its own and its reading
	effects  []Effect // with Before set
}

func newJudge(before *view, symptoms []Symptom) *judge {
	j := &judge{before: before, symptoms: slices.Clone(symptoms)}
	for i := range j.symptoms {
		j.symptoms[i].Value = before.read(symptoms[i].Gauge)
	}
	j.guarded = before.standard()
	for _, b := range before.usualBounds() {
		if !slices.ContainsFunc(j.guarded, func(o bound) bool { return o.Measure == b.Measure && (o.Class == "" || o.Class == b.Class) }) {
			j.guarded = append(j.guarded, b)
		}
	}
	for i, b := range j.guarded {
		if reading := before.read(b.Gauge); b.excess(reading, b.limit) > 0 {
			j.guarded[i].limit = reading
		}
	}
	var gauges []Gauge
	for _, g := range before.classes() {
		gauges = append(gauges, Gauge{g, TTFT, 50}, Gauge{g, TTFT, 99})
		if before.whole() {
			gauges = append(gauges, Gauge{g, ITL, 99})
		}
		gauges = append(gauges, Gauge{g, WorstGap, 99}, Gauge{Group: g, Measure: Unserved})
	}
	if !before.whole() {
		gauges = append(gauges, Gauge{Measure: ITL, Percentile: 99})
	}
	for _, g := range append(gauges, Gauge{Measure: Preemptions}, Gauge{Measure: Throughput}) {
		j.effects = append(j.effects, Effect{Gauge: g, Before: before.read(g)})
	}
	return j
}

// leastGain is the ratio by which a symptom that remains must improve for a change to count as help.
const leastGain = 1.15

// assess compares a replay of a candidate with the run, and reports whether it helps.
func (j *judge) assess(c *candidate, after *view) (fix Fix, helps bool) {
	lead := &j.symptoms[0]
	fix = Fix{
		Kind: c.kind, Changes: c.changes, Scenario: c.scenario, Timing: after.run.Timing, restores: c.restores,
		Symptom: Effect{lead.Gauge, lead.Value, after.read(lead.Gauge)}, Effects: slices.Clone(j.effects),
	}
	for i := range fix.Effects {
		fix.Effects[i].After = after.read(fix.Effects[i].Gauge)
	}
	harm := 0.0
	for _, b := range j.guarded {
		harm = max(harm, b.excess(after.read(b.Gauge), b.limit))
	}
	var distance, left float64
	gone := true
	for i := range j.symptoms {
		s := &j.symptoms[i]
		if i > 0 && !s.grave {
			continue
		}
		remains := max(0, s.excess(after.read(s.Gauge), s.limit))
		distance, left, gone = distance+max(0, s.excess(s.Value, s.limit)), left+remains, gone && remains == 0
	}
	gain := lead.excess(lead.Value, fix.Symptom.After)
	fix.Cures = gone && harm < math.Log(leastGain) && !fix.Symptom.After.absent()
	fix.Relief = (distance - left - harm/2) / max(distance, 1e-9)
	fix.Summary = fix.describe(after)
	// Far fewer preemptions are worth knowing of even if the few that remain are as long.
	calms := lead.Measure == WorstGap && fix.preemptions().After < fix.preemptions().Before/2 && harm < math.Log(leastGain)*2
	return fix, fix.Cures || (gain >= math.Log(leastGain) && fix.Relief > 0) || calms
}

func (f *Fix) preemptions() Effect {
	return f.Effects[slices.IndexFunc(f.Effects, func(e Effect) bool { return e.Measure == Preemptions })]
}

func (f *Fix) describe(after *view) string {
	if f.Kind == Refusal {
		served := Gauge{Group: f.Symptom.Group, Measure: TTFT, Percentile: 99}
		var refused, offered float64
		for _, q := range after.members(Group{}) {
			if offered++; q.TTFT() == result.Never {
				refused++
			}
		}
		return fmt.Sprintf("%s of requests are refused, and among the rest %s is %s.", figure.Percent(refused/offered), served, after.distribution(served).Served().At(99))
	}
	words := fmt.Sprintf("%s goes from %s to %s.", upperFirst(f.Symptom.Gauge.String()), f.Symptom.Format(f.Symptom.Before), f.Symptom.Format(f.Symptom.After))
	if p := f.preemptions(); p.Direction() != 0 {
		words = fmt.Sprintf("%s, and preemptions from %s to %s.", strings.TrimSuffix(words, "."), p.Format(p.Before), p.Format(p.After))
	}
	costs := slices.DeleteFunc(slices.Clone(f.Effects), func(e Effect) bool { return e.Direction() >= 0 || e.Measure == Preemptions })
	if len(costs) == 0 {
		return words + " No class pays for it."
	}
	worst := slices.MaxFunc(costs, func(a, b Effect) int { return cmp.Compare(a.excess(a.After, a.Before), b.excess(b.After, b.Before)) })
	return fmt.Sprintf("%s The largest cost: %s.", words, worst)
}
