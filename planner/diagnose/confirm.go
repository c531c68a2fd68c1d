package diagnose

import (
	"fmt"
	"math"
	"slices"
	"time"

	"tailroom/internal/figure"
	"tailroom/replay/scenario"
)

// Basis is what a reading was compared with.
type Basis string

// The bases.
const (
	BySLO      Basis = "slo"
	ByBaseline Basis = "baseline"
	ByDefault  Basis = "default" // what people notice, for a run without SLOs
)

// Symptom is a figure that is worse than it should be.
type Symptom struct {
	Gauge
	Value    Amount `json:"value"`
	Against  Amount `json:"against"`
	Basis    Basis  `json:"basis"`
	Requests int    `json:"requests"` // that went past the limit
	Thin     bool   `json:"thin"`     // fewer than ten samples rank above the percentile

	limit    Amount // at or within this the symptom is gone
	victims  []int
	of       int // the size of the group
	severity float64
	grave    bool // beyond the SLO or the default, and not only the baseline
	paired   bool // the same requests were measured twice, and too many are worse for it to be noise
}

func (s Symptom) String() string {
	value, against := s.Format(s.Value), s.Format(s.Against)
	switch s.Basis {
	case BySLO:
		return fmt.Sprintf("%s is %s, against an SLO of %s", s.Gauge, value, against)
	case ByBaseline:
		return fmt.Sprintf("%s went from %s to %s", s.Gauge, against, value)
	}
	return fmt.Sprintf("%s is %s", s.Gauge, value)
}

// Brief is the symptom as a short sentence.
func (s Symptom) Brief() string {
	return upperFirst(s.Gauge.String()) + " is " + s.Format(s.Value) + "."
}

// Sentence is String with how many requests it rests on.
func (s Symptom) Sentence() string {
	words := fmt.Sprintf("%s; %s affected.", upperFirst(s.String()), figure.Plural(s.Requests, "request"))
	if s.Thin {
		words += " Few samples lie above this percentile."
	}
	return words
}

// beyondChance reports whether like traffic could not have given the symptom by luck.
func (r *Report) beyondChance(s Symptom) bool {
	least := math.Ln2
	// A change of speed cannot be seen from outside, so unless a fitted model rules it out, the pace of tokens tells.
	if s.Measure != TTFT && r.speedUnknown() {
		least = math.Log(1.25)
	}
	far := s.grave && s.excess(s.Value, s.limit) > math.Ln2/2
	return s.paired || far || (s.Percentile == 50 && s.excess(s.Value, s.Against) > least)
}

// What people in a chat notice, where a lone stream gets tokens every
// referenceStep or sooner. A slower deployment is allowed proportionally more.
const (
	referenceStep = 10 * time.Millisecond
	noticedWait   = 500 * time.Millisecond
	noticedPace   = 30 * time.Millisecond  // as a stream's mean gap
	noticedGap    = 150 * time.Millisecond // as one gap in a hundred
	noticedStall  = time.Second            // as a stream's worst gap
)

// stretch is how many times more than the noticed times this deployment is allowed.
func (v *view) stretch() Amount {
	return Amount(max(1, float64(v.measureWork().lone)/float64(referenceStep)))
}

// usual is the limit of a gauge that no SLO bounds.
func (v *view) usual(g Gauge) Amount {
	switch g.Measure {
	case TTFT:
		own := v.read(Gauge{g.Group, ownTime, g.Percentile})
		return max(v.noticedWait(g)+own, 3*own)
	case TPOT:
		return millis(noticedPace) * v.stretch() * Amount(max(1, g.Percentile/50))
	case E2E:
		return (millis(noticedWait) + v.outputAt(g)*millis(noticedPace)*Amount(max(1, g.Percentile/50))) * v.stretch()
	case ITL:
		return millis(noticedGap) * v.stretch()
	case WorstGap:
		return millis(noticedStall) * v.stretch()
	}
	return 0
}

// noticedWait is the wait, on top of a request's own time, that a TTFT gauge may usually read.
func (v *view) noticedWait(g Gauge) Amount {
	if g.Percentile == 100 {
		return millis(noticedWait) * v.stretch() * 10
	}
	return millis(noticedWait) * v.stretch()
}

func (v *view) describeStandard() string {
	if len(v.used.SLOs) > 0 {
		return "its SLOs"
	}
	of := func(d time.Duration) string { return Gauge{}.Format(millis(d) * v.stretch()) }
	return fmt.Sprintf("the defaults for a run without SLOs (%s of waiting, %s a token, no stall of %s)", of(noticedWait), of(noticedPace), of(noticedStall))
}

// watched are the gauges that are read where no SLO names any.
func (v *view) watched() []Gauge {
	gauges := []Gauge{{Measure: Unserved}, {Measure: ITL, Percentile: 99}}
	for _, g := range v.groups() {
		gauges = append(gauges, Gauge{g, TTFT, 50}, Gauge{g, TTFT, 95}, Gauge{g, TTFT, 99}, Gauge{g, TTFT, 100},
			Gauge{g, TPOT, 50}, Gauge{g, TPOT, 95}, Gauge{g, WorstGap, 99})
		if !v.records(TTFT) {
			gauges = append(gauges, endToEnd(g)...)
		}
	}
	return gauges
}

// bound is a gauge and the worst that it may read.
type bound struct {
	Gauge
	limit Amount
	basis Basis
}

func (v *view) usualBounds() []bound { return v.boundsOn(v.watched()) }

func (v *view) boundsOn(gauges []Gauge) (bounds []bound) {
	for _, g := range gauges {
		bounds = append(bounds, bound{g, v.usual(g), ByDefault})
	}
	return bounds
}

// standard is the run's SLOs, or without any the defaults. Either way requests must be served.
func (v *view) standard() []bound {
	if len(v.used.SLOs) == 0 {
		return v.usualBounds()
	}
	bounds := []bound{{Gauge{Measure: Unserved}, 0, ByDefault}}
	for _, slo := range v.used.SLOs {
		b := bound{Gauge{Group{Class: slo.Class}, Measure(slo.Metric), slo.Percentile}, Amount(slo.Amount), BySLO}
		switch {
		case slo.Metric.IsLatency():
			b.limit = millis(slo.Limit)
		case slo.Metric == scenario.Rejected:
			b = bound{Gauge{Group: b.Group, Measure: Unserved}, 0, ByDefault}
		}
		bounds = append(bounds, b)
	}
	return bounds
}

// breaches are the symptoms of a run on its own, the gravest first.
func (v *view) breaches() []Symptom {
	if len(v.used.SLOs) > 0 {
		return gravest(v.breachesOf(v.standard()))
	}
	return gravest(v.breachesOf(v.boundsOn(slices.DeleteFunc(v.watched(), v.isPlainlyUsual))))
}

func (v *view) breachesOf(bounds []bound) (symptoms []Symptom) {
	for _, b := range bounds {
		s, ok := v.symptom(b)
		if !ok && b.basis == BySLO && math.IsInf(float64(s.Value), 1) && v.read(Gauge{Group: b.Group, Measure: Unserved}) == 0 {
			// Nobody was slow or turned away, so the SLO is missed by those who left.
			s, ok = v.symptom(bound{Gauge{Group: b.Group, Measure: Cancelled}, 0, ByDefault})
		}
		if s.grave = true; ok {
			symptoms = append(symptoms, s)
		}
	}
	return symptoms
}

// symptom reports whether a gauge is past a bound.
func (v *view) symptom(b bound) (Symptom, bool) {
	s := Symptom{Gauge: b.Gauge, Value: v.read(b.Gauge), Against: b.limit, Basis: b.basis, limit: b.limit}
	excess := s.excess(s.Value, s.limit)
	if excess <= 0 {
		return s, false
	}
	s.victims, s.of = v.victims(s.Gauge, s.limit)
	s.Requests = len(s.victims)
	if s.Percentile > 0 {
		s.Thin = s.Percentile < 100 && v.distribution(s.Gauge).Thin(s.Percentile)
	}
	if math.IsInf(float64(s.Value), 1) {
		// Never is this symptom only if enough went past the limit; otherwise it is that of the unserved.
		if float64(s.Requests) <= float64(s.of)*(1-s.Percentile/100) {
			return s, false
		}
		worst := s.limit
		for _, id := range s.victims {
			worst = max(worst, v.suffered(id, s.Measure))
		}
		excess = s.excess(worst, s.limit)
	}
	s.severity = excess * (1 + float64(s.Requests)/float64(max(1, s.of)))
	return s, s.Requests > 0
}

// gravest keeps one percentile of each group's measures, and ranks them.
func gravest(symptoms []Symptom) (kept []Symptom) {
	rankSymptoms(symptoms)
	for _, s := range symptoms {
		repeats := func(k Symptom) bool {
			return k.Measure == s.Measure && (k.Group == s.Group || (k.Class == "") != (s.Class == "") && k.of == s.of)
		}
		if !slices.ContainsFunc(kept, repeats) {
			kept = append(kept, s)
		}
	}
	return kept
}
