package diagnose

import (
	"fmt"
	"math"
	"strconv"
	"time"

	"tailroom/engine"
	"tailroom/internal/figure"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
)

// Measure is something that can be read off a run.
type Measure string

// The measures. Latencies are in milliseconds.
const (
	TTFT        Measure = "ttft"
	ITL         Measure = "itl"
	TPOT        Measure = "tpot"
	E2E         Measure = "e2e"
	SessionTime Measure = "session"     // from a session's first arrival to its last answer
	WorstGap    Measure = "worst_gap"   // each request's longest gap
	Unserved    Measure = "unserved"    // percent rejected, timed out, failed or never sent, beyond what SLOs allow
	Cancelled   Measure = "cancelled"   // percent
	Throughput  Measure = "throughput"  // output tokens a second
	Preemptions Measure = "preemptions" // a count

	ownTime Measure = "own"
)

// Amount is a reading in its measure's unit: +Inf for never and NaN for absent, both null in JSON.
type Amount float64

// MarshalJSON writes a number or null.
func (a Amount) MarshalJSON() ([]byte, error) { return figure.AppendJSON(nil, float64(a)), nil }

func (a Amount) absent() bool { return math.IsNaN(float64(a)) }

func millis(d time.Duration) Amount { return Amount(result.Latency(d).Ms()) }

// Gauge is one figure of one group of requests.
type Gauge struct {
	Group
	Measure    Measure `json:"measure"`
	Percentile float64 `json:"percentile,omitempty"` // of a latency; 100 is the maximum
}

// Name is the figure without its group, as in "TTFT p99".
func (g Gauge) Name() string {
	name := string(g.Measure)
	switch g.Measure {
	case TTFT:
		name = "TTFT"
	case ITL:
		name = "ITL"
	case TPOT:
		name = "TPOT"
	case E2E:
		name = "E2E"
	case SessionTime:
		name = "session time"
	case WorstGap:
		name = "worst gap"
	case Unserved, Cancelled:
		return name + " share"
	default:
		return name
	}
	if g.Percentile == 100 {
		return name + " max"
	}
	return name + " p" + strconv.FormatFloat(g.Percentile, 'f', -1, 64)
}

func (g Gauge) String() string {
	if g.Class == "" {
		return g.Name()
	}
	return g.Name() + " (" + g.Group.String() + ")"
}

// Format writes a reading with its unit.
func (g Gauge) Format(a Amount) string {
	switch {
	case a.absent():
		return figure.Absent
	case math.IsInf(float64(a), 1):
		return figure.Never
	case g.Measure == Unserved || g.Measure == Cancelled:
		return figure.Percent(float64(a) / 100)
	case g.Measure == Throughput:
		return fmt.Sprintf("%s tokens/s", figure.Number(float64(a)))
	case g.Measure == Preemptions:
		return figure.Count(int64(a))
	}
	return figure.Millis(float64(a))
}

// mostExcess is the excess of never over anything.
const mostExcess = 7

// excess is the logarithm of how many times worse a is than b, and 0 if either is absent.
func (g Gauge) excess(a, b Amount) float64 {
	switch g.Measure {
	case Throughput:
		a, b = b, a
	case Unserved, Cancelled:
		a, b = a+0.5, b+0.5 // so that the first few count, and not without bound
	}
	if a == b || a.absent() || b.absent() {
		return 0
	}
	return max(-mostExcess, min(mostExcess, math.Log(float64(a/b))))
}

type ranking struct {
	Group
	measure Measure
}

// read takes a gauge's reading.
func (v *view) read(g Gauge) Amount {
	if reading, ok := v.readSummary(g); ok {
		return reading
	}
	switch g.Measure {
	case Unserved, Cancelled, Throughput, Preemptions:
		return v.count(g)
	}
	return Amount(v.distribution(g).At(g.Percentile).Ms())
}

func (v *view) count(g Gauge) Amount {
	var outcomes result.Outcomes
	var tokens, preemptions int64
	for _, q := range v.members(g.Group) {
		outcomes.Add(q.Outcome)
		tokens, preemptions = tokens+int64(q.Generated), preemptions+int64(q.Preemptions)
	}
	switch percent := 100 / Amount(outcomes.Offered); {
	case outcomes.Offered == 0 || (g.Measure == Preemptions && !v.run.HasCauses()):
		return Amount(math.NaN())
	case g.Measure == Unserved:
		refused := max(0, outcomes.Rejected-v.allowed(g.Group, scenario.Rejected))
		return percent * Amount(refused+outcomes.TimedOut+outcomes.Failed+int64(v.neverSent(g.Group)))
	case g.Measure == Cancelled:
		return percent * Amount(outcomes.Cancelled)
	case g.Measure == Preemptions:
		return Amount(preemptions)
	}
	return Amount(float64(tokens) / (v.to - v.from).Seconds())
}

// allowed is how many of a group's rejections or cancellations its SLOs openly allow.
func (v *view) allowed(g Group, metric scenario.Metric) int64 {
	percent, allows := make([]float64, len(v.run.Classes)+1), false
	for _, own := range []bool{false, true} {
		for _, slo := range v.used.SLOs {
			for i := range percent {
				if slo.Metric == metric && (slo.Class != "") == own && (!own || v.run.ClassIndex(slo.Class) == i-1) {
					percent[i], allows = slo.Amount, true
				}
			}
		}
	}
	if !allows {
		return 0
	}
	offered, ended := make([]float64, len(percent)), make([]int64, len(percent))
	for _, q := range v.members(g) {
		for _, i := range [...]uint16{0, q.Class + 1} {
			if offered[i]++; q.Outcome.String() == string(metric) {
				ended[i]++
			}
		}
	}
	within := func(i int) int64 { return min(ended[i], int64(percent[i]*offered[i]/100+1e-9)) }
	var byClass int64
	for i := 1; i < len(percent); i++ {
		byClass += within(i)
	}
	if g.Class != "" {
		return byClass
	}
	return max(within(0), byClass)
}

func (v *view) distribution(g Gauge) *result.Distribution {
	key := ranking{g.Group, g.Measure}
	if v.ranked[key] == nil {
		v.ranked[key] = v.rank(g)
	}
	return v.ranked[key]
}

func (v *view) rank(g Gauge) *result.Distribution {
	if !v.records(g.Measure) {
		return result.NewDistribution(nil)
	}
	if g.Measure == ITL {
		if !v.whole() {
			return v.stepGaps()
		}
		return v.run.Distribution(scenario.ITL, v.run.ClassIndex(g.Class))
	}
	if g.Measure == SessionTime {
		return v.sessionTimes(g.Group)
	}
	excused := [...]int64{engine.Rejected: v.allowed(g.Group, scenario.Rejected), engine.Cancelled: v.allowed(g.Group, scenario.Cancelled), engine.Failed: 0}
	latencies := make([]result.Latency, 0, v.len())
	for _, q := range v.members(g.Group) {
		latency := v.latency(q, g.Measure)
		if latency == result.Never && excused[q.Outcome] > 0 {
			excused[q.Outcome]--
			continue
		}
		latencies = append(latencies, latency)
	}
	return result.NewDistribution(latencies)
}

func (v *view) latency(q *result.Request, m Measure) result.Latency {
	switch m {
	case ownTime:
		return result.Latency(v.own(q))
	case WorstGap:
		return result.Latency(q.MaxGap)
	}
	return v.run.LatencyOf(q, scenario.Metric(m))
}

// suffered is what a request is known to have gone through. Where its latency is
// never, that is as far as it got, so one that was refused or left early suffered little.
func (v *view) suffered(id int, m Measure) Amount {
	switch q, session := &v.run.Requests[id], v.run.OriginOf(id).Session; {
	case m == SessionTime && (session == 0 || !wasSent(q)):
		return 0
	case m == SessionTime:
		return millis(v.sessionOf(id).End - v.sessionOf(id).Start)
	case m == TTFT:
		return millis(waited(q))
	case m == E2E:
		return millis(q.End - q.Arrival)
	case m == TPOT && q.Generated > 1:
		return millis((q.LastToken - q.FirstToken) / time.Duration(q.Generated-1))
	case m == TPOT:
		return 0
	default:
		return millis(q.MaxGap)
	}
}

// victims are the requests of a gauge's group that went past a limit, and the size of the group.
func (v *view) victims(g Gauge, limit Amount) (ids []int, of int) {
	for id, q := range v.members(g.Group) {
		if v.unrecorded(q, g.Measure) {
			continue
		}
		of++
		var hit bool
		switch g.Measure {
		case Unserved:
			hit = q.Outcome == engine.Rejected || q.Outcome == engine.TimedOut || q.Outcome == engine.Failed
		case Cancelled:
			hit = q.Outcome == engine.Cancelled
		case Throughput:
			hit = wasSent(q)
		default:
			hit = v.suffered(id, g.Measure) > limit
		}
		if hit {
			ids = append(ids, id)
		}
	}
	return ids, of
}
