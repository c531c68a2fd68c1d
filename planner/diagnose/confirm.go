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
func (s Symptom) beyondChance() bool {
	return (s.grave && s.excess(s.Value, s.limit) > math.Ln2/2) || (s.Percentile == 50 && s.excess(s.Value, s.Against) > math.Ln2)
}

// What people in a chat notice, where a lone stream gets a token every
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
		wait, own := millis(noticedWait)*v.stretch(), v.read(Gauge{g.Group, ownTime, g.Percentile})
		if g.Percentile == 100 {
			wait *= 10
		}
		return max(wait+own, 3*own)
	case TPOT:
		return millis(noticedPace) * v.stretch() * Amount(max(1, g.Percentile/50))
	case ITL:
		return millis(noticedGap) * v.stretch()
	case WorstGap:
		return millis(noticedStall) * v.stretch()
	}
	return 0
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
	}
	return gauges
}

// bound is a gauge and the worst that it may read.
type bound struct {
	Gauge
	limit Amount
	basis Basis
}

func (v *view) usualBounds() (bounds []bound) {
	for _, g := range v.watched() {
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
func (v *view) breaches() []Symptom { return gravest(v.breachesOf(v.standard())) }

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
			worst = max(worst, v.suffered(&v.run.Requests[id], s.Measure))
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

// regressions are the symptoms of a run against a baseline, the gravest first.
func (v *view) regressions(base *view, tolerance Amount) (symptoms []Symptom) {
	standard := v.standard()
	gauges := v.watched()
	for _, b := range standard {
		if !slices.Contains(gauges, b.Gauge) {
			gauges = append(gauges, b.Gauge)
		}
	}
	breaches := v.breachesOf(standard)
	for _, g := range gauges {
		before := base.read(g)
		s, moved := v.moved(g, base, before, tolerance)
		if i := slices.IndexFunc(breaches, func(b Symptom) bool { return b.Gauge == g }); i >= 0 {
			breach := breaches[i]
			switch {
			case moved && g.excess(s.limit, breach.limit) > 0:
				s.grave = true
			case moved || g.excess(before, breach.limit) <= 0:
				if s, moved = breach, true; !before.absent() {
					s.Against, s.Basis = before, ByBaseline
				}
			}
		}
		if moved {
			if s.grave {
				s.severity += 2 * mostExcess
			}
			symptoms = append(symptoms, s)
		}
	}
	return gravest(symptoms)
}

// moved reports whether a gauge is worse than the baseline's by enough to matter,
// and, where the traffic differs, by more than its samples could explain.
func (v *view) moved(g Gauge, base *view, before, tolerance Amount) (Symptom, bool) {
	paired, limit := v.sameTraffic(base), before*tolerance
	switch g.Measure {
	case Throughput:
		limit = before / tolerance
	case Unserved, Cancelled:
		limit += 0.1
	case TTFT, E2E, WorstGap:
		limit += millis(2 * time.Millisecond)
	}
	s, ok := v.symptom(bound{g, limit, ByBaseline})
	s.Against = before
	if !ok || g.Percentile == 0 || (paired && g.Percentile < 100) {
		return s, ok
	}
	n := s.of
	_, m := base.victims(g, limit)
	now, then := float64(s.Requests)/float64(n), 1-g.Percentile/100
	if g.Measure == ITL {
		now, then = v.shareAbove(g, limit), base.shareAbove(g, limit)
	}
	pooled := (now*float64(n) + then*float64(m)) / float64(n+m)
	return s, g.Percentile < 100 && now-then >= 2.5*math.Sqrt(pooled*(1-pooled)*(1/float64(n)+1/float64(m)))
}

// shareAbove is the share of a gauge's samples that are past a limit.
func (v *view) shareAbove(g Gauge, limit Amount) float64 {
	d := v.distribution(g)
	within, beyond := int64(0), d.Count()+1
	for within+1 < beyond {
		if mid := (within + beyond) / 2; Amount(d.Rank(mid).Ms()) > limit {
			beyond = mid
		} else {
			within = mid
		}
	}
	return 1 - float64(within)/float64(max(1, d.Count()))
}

// sameTraffic reports whether two views hold the same requests at the same pace, so that nothing between them is chance.
func (v *view) sameTraffic(o *view) bool {
	return v.sameRequests(o) && v.used.Load == o.used.Load && v.used.Concurrency == o.used.Concurrency
}

func (v *view) sameRequests(o *view) bool {
	return v.run.Trace.Digest == o.run.Trace.Digest && v.lo == o.lo && v.hi == o.hi
}
