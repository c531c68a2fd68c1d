// Package diagnose finds out why a run was slow, in four steps: it confirms which
// percentile is off, locates the phase that grew, explains it with evidence, and
// replays changes to find the smallest that helps.
//
// Examine takes the first three steps from the run alone, and
// Verify takes the fourth. Read confirm.go, then wait.go and gaps.go, which say
// how a symptom came about, and shift.go, which says what changed. For a run that
// was measured from outside, Investigate (incident.go) adds what replays can infer.
package diagnose

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"tailroom/engine"
	"tailroom/internal/figure"
	"tailroom/replay/result"
	"tailroom/replay/trace"
)

// Window takes the requests that arrive from From and before To, on the run's
// clock. A To of 0 is the end, so the zero value takes all.
type Window struct{ From, To time.Duration }

// Case is what to diagnose.
type Case struct {
	Run    *result.Run
	Window Window

	// Trace is the run's traffic. Without it nothing can be verified, and prefix
	// hits can be missed only against a baseline.
	Trace *trace.Trace

	// Baseline, if not nil, makes the question "what got worse?". It may be Run
	// itself, with another window.
	Baseline       *result.Run
	BaselineWindow Window

	// BaselineTrace is the baseline's traffic, whose prefix ids Investigate uses. It may be nil.
	BaselineTrace *trace.Trace
}

// Report is a diagnosis.
type Report struct {
	Headline string        `json:"headline"`
	Standard string        `json:"standard"` // what the run was held to
	Timing   result.Timing `json:"timing"`
	Findings []Finding     `json:"findings"` // most important first; none for a healthy run
	Promises []Promise     `json:"promises"`

	// Floor is set when slots or KV, and not the budget, kept prompts waiting, so that a prefill floor cannot help.
	Floor string   `json:"floor,omitempty"`
	Notes []string `json:"notes"`

	// Incident is set where Investigate compared the run with its baseline through a fitted model.
	Incident *Incident `json:"incident,omitempty"`

	// Fitted says that fixes are tried on a model that was fitted to the recorded latencies, with any
	// fault that was found in it. Their scenarios then hold that model as well as the change.
	Fitted bool `json:"fitted,omitempty"`

	subject  *view
	baseline *view // or nil; once a model is fitted, the baseline's deployment in that model
	standIn  *view // the fitted model's version of the subject, or nil
}

// Finding is one cause, with all that it explains.
type Finding struct {
	Phase    Phase       `json:"phase"`
	Cause    Cause       `json:"cause"`
	Summary  string      `json:"summary"`
	Symptoms []Symptom   `json:"symptoms"` // the gravest first
	Phases   []PhaseTime `json:"phases"`   // of the requests behind the first symptom
	Evidence []string    `json:"evidence"`

	// Inferred says that the cause was seen in a model replay of a measured run, and not in the run.
	Inferred bool `json:"inferred"`

	// Advice is what to try, and after Verify what was found to work. The rest are set by Verify.
	Advice        string `json:"advice"`
	Fix           *Fix   `json:"fix"`
	Alternatives  []Fix  `json:"alternatives"`
	Tried         int    `json:"changes_tried"`
	CapacityShort bool   `json:"capacity_short"`

	mechanism mechanism
	carried   carried
}

// Examine confirms, locates and explains, and replays nothing. It fails only on
// a window that holds no requests, or on two logs whose latencies cannot be compared.
func Examine(c Case) (*Report, error) {
	r, err := newReport(c)
	if err != nil {
		return nil, err
	}
	r.examine()
	r.conclude()
	return r, nil
}

func newReport(c Case) (*Report, error) {
	window := c.Window
	if c.Baseline == nil {
		window = cmp.Or(window, worstWindow(c.Run))
	}
	v, err := newView(c.Run, window, c.Trace)
	if err != nil {
		return nil, err
	}
	r := &Report{Timing: c.Run.Timing, Findings: []Finding{}, Notes: []string{}, Promises: v.promises(), subject: v}
	if window != c.Window {
		r.note("SLOs are missed in %s, and this is the worst, from %s. Fixes are judged on all of them.",
			missedWindows(c.Run), figure.Between(window.From, window.To))
	}
	if setup := c.Run.Setup; setup != nil {
		if assumed := setup.Used.ModelWarning(); assumed != "" {
			r.note("The model is not certain: %s.", assumed)
		}
	}
	if c.Baseline == nil {
		return r, nil
	}
	if r.baseline, err = newView(c.Baseline, c.BaselineWindow, c.BaselineTrace); err != nil {
		return nil, fmt.Errorf("in the baseline, %w", err)
	}
	inBoth := func(m Measure) bool { return v.records(m) && r.baseline.records(m) }
	if !inBoth(TTFT) && !inBoth(E2E) {
		return nil, errors.New("the run and its baseline record no latency in common; both need TTFT, or both E2E")
	}
	if err := v.checkUnits(r.baseline); err != nil {
		return nil, err
	}
	r.Standard = "the baseline"
	if then := c.Baseline.Timing; r.Timing != then {
		r.note("The run is %s and its baseline %s, so a difference may lie in the timing and not in the serving.",
			r.Timing, then)
	}
	return r, nil
}

func (r *Report) examine() {
	if r.baseline == nil {
		r.examineAlone(r.subject.breaches())
		return
	}
	r.examineAgainstBaseline(r.subject.shiftsFrom(r.baseline, plainScore, inBaseline))
}

const inBaseline = "in the baseline"

// Glance is Examine for a caller that follows every replay and shows one line: it
// gives a whole run's Headline, Floor and first finding, and no promises. tr may be nil.
// If it looks only at the worst of the run's SLO windows, its one note names that window.
func Glance(run *result.Run, tr *trace.Trace) (*Report, error) {
	window := worstWindow(run)
	v, err := newView(run, window, tr)
	if err != nil {
		return nil, err
	}
	r, symptoms := &Report{Timing: run.Timing, subject: v}, v.breaches()
	if len(symptoms) > 1 {
		// Only a stall can displace the gravest symptom.
		stalls := slices.DeleteFunc(symptoms[1:], func(s Symptom) bool { return s.Measure != WorstGap || s.Value <= symptoms[0].Value })
		symptoms = symptoms[:1+len(stalls)]
	}
	r.examineAlone(symptoms)
	r.Findings = r.Findings[:min(1, len(r.Findings))]
	r.conclude()
	if r.Notes = nil; window != (Window{}) {
		r.note("Worst window, %s.", figure.Between(window.From, window.To))
	}
	return r, nil
}

func (r *Report) examineAlone(symptoms []Symptom) {
	v := r.subject
	r.Standard = v.describeStandard()
	r.Findings = v.findings(symptoms, nil)
	if len(r.Findings) == 0 {
		return
	}
	shifts := v.slownessAlone()
	// An incident that begins partway has the time before it for a baseline.
	if during := v.focus(&r.Findings[0].Symptoms[0], nil); len(shifts) == 0 && during.lo-v.lo >= max(fewestToCompare, during.len()/5) {
		shifts = during.shiftsFrom(v.part(v.lo, during.lo), pickedScore, "before "+figure.Moment(during.from))
	}
	r.lead(shifts, false)
}

func (r *Report) examineAgainstBaseline(shifts []shift) {
	v, base := r.subject, r.baseline
	symptoms := v.symptomsSince(base, shifts)
	if len(symptoms) == 0 {
		for _, s := range shifts {
			r.note("%s No percentile suffered for it.", s.summary)
		}
		if standing := v.breaches(); len(standing) > 0 {
			r.note("The run has trouble that the baseline had too (%s); diagnose it without a baseline to see why.", standing[0])
		}
		return
	}
	r.Findings = v.findings(symptoms, base)
	if len(shifts) == 0 && !v.sameTraffic(base) {
		during := v.focus(&symptoms[0], base)
		shifts = during.shiftsFrom(base, pickedScore, inBaseline)
		for i := range shifts {
			shifts[i].evidence = append(shifts[i].evidence,
				"The slow requests arrived from "+figure.Between(during.from, during.to)+".")
		}
	}
	changes := v.changesFrom(base)
	if len(shifts) == 0 && len(changes) == 0 && !v.repeats(base) && !slices.ContainsFunc(symptoms, r.beyondChance) {
		r.note("%s. Nothing is known to have changed, and like traffic differs that much from day to day, "+
			"so that is put down to chance.", upperFirst(symptoms[0].String()))
		r.Findings = []Finding{}
		return
	}
	if len(shifts) == 0 && len(changes) > 0 && v.differsOnlyInSettings(base) {
		r.blameSettings(changes)
		return
	}
	r.lead(shifts, true)
	r.Findings[0].Evidence = append(r.Findings[0].Evidence, v.describePairs(base)...)
	if len(changes) > 0 {
		first := &r.Findings[0]
		first.Evidence = append(first.Evidence, describeChanges(changes))
	}
}

// findings groups symptoms by how they came about.
func (v *view) findings(symptoms []Symptom, base *view) []Finding {
	findings := []Finding{}
	for _, s := range symptoms {
		m, phases := v.explain(&s, base)
		f := Finding{Phase: m.phase, Cause: m.cause, Summary: m.summary, Symptoms: []Symptom{s}, Phases: phases, Evidence: m.evidence, mechanism: m}
		f.Advice = m.advice
		// Under overload every step is full, so long gaps are part of it.
		follows := func(f Finding) bool {
			return f.Cause == m.cause || (f.Cause == Load && f.mechanism.limit != engine.CauseSlot && (m.cause == Interference || m.cause == DecodeLoad))
		}
		switch i := slices.IndexFunc(findings, follows); {
		case i < 0:
			findings = append(findings, f)
		case s.Measure == WorstGap && findings[i].Cause == m.cause && findings[i].Symptoms[0].Measure == TTFT && s.grave && s.Value > findings[i].Symptoms[0].Value:
			// Streams that stall for longer than anyone queues are the worse side of one cause.
			f.Symptoms = append(f.Symptoms, findings[i].Symptoms...)
			findings[i] = f
		default:
			findings[i].Symptoms = append(findings[i].Symptoms, s)
		}
	}
	return findings
}

// lead puts what changed in front of how it hurt. A scheduling failure stays in
// front where the change only exposed it, as when a few long prompts turn up.
func (r *Report) lead(shifts []shift, asked bool) {
	first := &r.Findings[0]
	fewSlots := first.mechanism.limit == engine.CauseSlot && r.subject.draftsSetSlots()
	failsAlone := slices.Contains([]Cause{StarvedPrefill, StarvedByPolicy, SlowScaling, HostLoads}, first.Cause) ||
		first.mechanism.losesTurns || fewSlots
	exposes := func(s shift) bool {
		exposed := s.narrow && first.Cause != Load && first.Cause != s.cause && first.Cause != Unknown
		if exposed = exposed || (!asked && s.cause != SlowerGPU && failsAlone); exposed {
			first.Evidence = append(first.Evidence, s.evidence[0])
		}
		return exposed
	}
	if shifts = slices.DeleteFunc(shifts, exposes); len(shifts) == 0 {
		return
	}
	var symptoms []Symptom
	for _, f := range r.Findings {
		symptoms = append(symptoms, f.Symptoms...)
	}
	rankSymptoms(symptoms)
	var led []Finding
	for _, s := range shifts {
		f := Finding{Phase: s.phase(symptoms, first.Phase), Cause: s.cause, Summary: s.summary, Symptoms: symptoms, Phases: first.Phases, mechanism: first.mechanism}
		f.Evidence, f.Inferred = slices.Concat(s.evidence, first.Evidence), s.inferred
		led = append(led, f)
	}
	for _, f := range r.Findings {
		named := slices.ContainsFunc(shifts, func(s shift) bool { return s.cause == f.Cause })
		if !named && f.Cause.isScheduling() && f.Symptoms[0].grave {
			led = append(led, f)
		}
	}
	r.Findings = led
}

func (r *Report) conclude() {
	v := r.subject
	for i := range r.Findings {
		f := &r.Findings[i]
		f.Symptoms, f.Alternatives = f.Symptoms[:min(len(f.Symptoms), mostSymptoms)], []Fix{}
		f.Advice = cmp.Or(f.Advice, f.Cause.about().advice)
		if f.isBurst() {
			f.Advice = burstAdvice
		}
		if m := &f.mechanism; r.Floor == "" && f.Symptoms[0].Measure == TTFT && (m.limit == engine.CauseSlot || m.limit == engine.CauseKV) {
			r.Floor = "A floor cannot help: prompts wait for " + resourceName(m.limit) + ", not for the budget."
		}
	}
	r.Fitted = r.standIn != nil
	r.noteWhatIsRecorded()
	r.noteAcceptance()
	r.noteNeverSent()
	if !v.whole() && v.run.HasCauses() {
		r.note("Within a window, ITL is rebuilt from the steps, for all classes together and without preemption stalls.")
	}
	r.Headline = r.headline()
}

const mostSymptoms = 6

func (r *Report) headline() string {
	switch {
	case len(r.Findings) > 0:
		f := &r.Findings[0]
		return fmt.Sprintf("%s: %s. %s", f.Cause.Title(), f.Symptoms[0], f.Summary)
	case r.baseline != nil:
		return "No finding: nothing is worse than in the baseline."
	case len(r.subject.unrecordedSLOs()) > 0:
		return "No finding: no SLO is seen to be missed, but the log does not record them all."
	case r.subject.run.IsLog() && len(r.subject.used.SLOs) == 0:
		return "No finding: the recorded latencies are within what people notice."
	case r.subject.whole() && missedWindows(r.subject.run) != "" && !r.subject.run.Summary.Windows.Enforced:
		return "No finding: every SLO is met over the whole run. But some are missed in " +
			missedWindows(r.subject.run) + "; set slo_window to diagnose the worst."
	case worstWindow(r.subject.run) != Window{}:
		return "No finding here, though SLOs are missed in " + missedWindows(r.subject.run) + "."
	case len(r.subject.used.SLOs) > 0:
		if wait := r.subject.overlookedWait(); wait != "" {
			return "No finding: every SLO is met. But " + wait + ", and no SLO bounds that."
		}
		return "No finding: every SLO is met."
	}
	return "No finding: nobody waited long for others, and no stream stalled."
}

func (r *Report) note(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}

func rankSymptoms(symptoms []Symptom) {
	slices.SortStableFunc(symptoms, func(a, b Symptom) int { return cmp.Compare(b.severity, a.severity) })
}

func upperFirst(s string) string {
	if s == "" || s[0] > 'z' {
		return s
	}
	return strings.ToUpper(s[:1]) + s[1:]
}
