package result

import (
	"fmt"
	"math"
	"time"

	"tailroom/engine"
	"tailroom/internal/figure"
	"tailroom/replay/scenario"
)

// Verdict is how a run did against one SLO.
type Verdict struct {
	SLO scenario.SLO `json:"slo"`
	Met bool         `json:"met"`

	// Value is in milliseconds, percent or tokens a second. It is nil for never,
	// which misses, and where there was nothing to measure.
	Value *float64 `json:"value"`
	Thin  bool     `json:"thin"` // fewer than ten samples rank above the percentile

	// Window is the start of the window that the value is from, or nil if it is the whole run's.
	Window *Latency `json:"window_start_ms,omitempty"`
}

// Usage is how much of the SLO's room is used: at most 1 when it is met, and +Inf for never.
func (v *Verdict) Usage() float64 {
	switch {
	case v.Value == nil && !v.Met:
		return math.Inf(1)
	case v.Value == nil:
		return 0
	case v.SLO.Metric == scenario.Throughput:
		return v.SLO.Amount / *v.Value
	case v.SLO.Metric.IsLatency():
		return *v.Value / Latency(v.SLO.Limit).Ms()
	case *v.Value == 0:
		return 0
	}
	return *v.Value / v.SLO.Amount
}

// Observed writes the value with its unit, and with more figures than usual if it would otherwise read as on the
// other side of its limit.
func (v *Verdict) Observed() string {
	switch {
	case v.Value == nil && v.Met:
		return Absent.String()
	case v.Value == nil:
		return figure.Never
	case v.SLO.Metric.IsLatency():
		return figure.SpanAgainst(time.Duration(math.Round(*v.Value*float64(time.Millisecond))), v.SLO.Limit)
	case v.SLO.Metric == scenario.Throughput:
		isEnough := func(rate float64) bool { return rate >= v.SLO.Amount }
		return figure.Faithful(fmt.Sprintf("%.0f", *v.Value), *v.Value, isEnough) + " tokens/s"
	}
	isAllowed := func(percent float64) bool { return percent <= v.SLO.Amount }
	return figure.Faithful(fmt.Sprintf("%.3g", *v.Value), *v.Value, isAllowed) + "%"
}

// judge holds a run to its SLOs.
type judge struct {
	run      *Run
	figures  []Figures // Everyone's, then each class's
	verdicts []Verdict
	allowed  [2][]int64 // rejections and cancellations that SLOs allow, indexed as figures
	unsent   []int64    // turns that were never sent, indexed as figures

	// isWindow applies the rule for thin windows: an SLO that lets a share of requests miss it lets at least one.
	isWindow bool
}

func newJudge(r *Run, figures []Figures, isWindow bool) *judge {
	j := &judge{run: r, figures: figures, isWindow: isWindow}
	for _, slo := range r.Setup.Used.SLOs {
		j.verdicts = append(j.verdicts, Verdict{SLO: slo, Met: true})
	}
	j.unsent = make([]int64, len(figures))
	for i := 0; i < len(r.Requests) && figures[0].Requests.Unfinished > 0; i++ {
		if q := &r.Requests[i]; q.Reason == engine.NeverSent {
			j.unsent[0]++
			j.unsent[q.Class+1]++
		}
	}
	j.allowed = [2][]int64{j.allowance(scenario.Rejected), j.allowance(scenario.Cancelled)}
	return j
}

func (o *Outcomes) of(metric scenario.Metric) int64 {
	if metric == scenario.Rejected {
		return o.Rejected
	}
	return o.Cancelled
}

// share is how many requests a percentage allows.
func (j *judge) share(percent float64, of int64) int64 {
	allowed := int64(percent*float64(of)/100 + 1e-9)
	if j.isWindow && percent > 0 {
		return max(allowed, 1)
	}
	return allowed
}

// allowance counts the requests with an outcome that may leave the ranks. A
// class follows its own SLO, else the one for everyone.
func (j *judge) allowance(metric scenario.Metric) []int64 {
	percent := make([]float64, len(j.figures))
	own := make([]bool, len(j.figures))
	for _, v := range j.verdicts {
		if v.SLO.Metric == metric {
			i := j.run.ClassIndex(v.SLO.Class) + 1
			percent[i], own[i] = v.SLO.Amount, true
		}
	}
	allowed := make([]int64, len(j.figures))
	var byClass int64
	for i := range allowed {
		if !own[i] {
			percent[i] = percent[0]
		}
		outcomes := &j.figures[i].Requests
		allowed[i] = min(outcomes.of(metric), j.share(percent[i], outcomes.Offered-j.unsent[i]))
		if i > 0 {
			byClass += allowed[i]
		}
	}
	allowed[0] = max(allowed[0], byClass)
	return allowed
}

// excused is how many of a class's never served leave the ranks of a latency.
func (j *judge) excused(metric scenario.Metric, class int) int64 {
	left := [2]int64{j.allowed[0][class+1], j.allowed[1][class+1]}
	total := left[0] + left[1]
	if total == 0 || metric == scenario.ITL || metric == scenario.SessionTime {
		return 0
	}
	// A request cancelled after its first token has a TTFT, and frees no rank of it.
	for i := range j.run.Requests {
		q := &j.run.Requests[i]
		if (class != Everyone && int(q.Class) != class) || q.Latency(metric) != Never {
			continue
		}
		var one Outcomes
		one.Add(q.Outcome)
		left[0], left[1] = max(0, left[0]-one.Rejected), max(0, left[1]-one.Cancelled)
	}
	return total - left[0] - left[1]
}

// latency judges the SLOs on one latency of one class.
func (j *judge) latency(metric scenario.Metric, class int, everyone *Distribution) {
	for i := range j.verdicts {
		if v := &j.verdicts[i]; v.SLO.Metric == metric && j.run.ClassIndex(v.SLO.Class) == class {
			j.rank(v, class, everyone)
		}
	}
}

// rank judges an SLO on a latency.
func (j *judge) rank(v *Verdict, class int, everyone *Distribution) {
	d := everyone.excusing(j.excused(v.SLO.Metric, class))
	var letOff int64
	if j.isWindow && v.SLO.Percentile < 100 {
		letOff = 1
	}
	switch value := d.Rank(min(d.RankOf(v.SLO.Percentile), d.Count()-letOff)); value {
	case Absent:
		// With nothing to rank the SLO holds, unless that is because nobody was served.
		v.Met = j.figures[class+1].Requests.Completed > 0 || j.unexcused(class) <= letOff
	case Never:
		v.Met = false
	default:
		v.Value, v.Met = new(value.Ms()), value <= Latency(v.SLO.Limit)
	}
	// A turn that was never sent has no gaps to rank, and must not leave the streams of the others looking good.
	offered := j.figures[class+1].Requests.Offered
	if v.SLO.Metric == scenario.ITL && j.unsent[class+1] > j.share(100-v.SLO.Percentile, offered) {
		v.Value, v.Met = nil, false
	}
	v.Thin = d.Count() > 0 && v.SLO.Percentile < 100 && d.Thin(v.SLO.Percentile)
}

// count judges an SLO that is not on a latency.
func (j *judge) count(v *Verdict) {
	i := j.run.ClassIndex(v.SLO.Class) + 1
	f := &j.figures[i]
	switch offered := f.Requests.Offered - j.unsent[i]; {
	case v.SLO.Metric == scenario.Throughput:
		v.Value, v.Met = new(f.OutputTokensPerS), f.OutputTokensPerS >= v.SLO.Amount
	case offered > 0:
		count := f.Requests.of(v.SLO.Metric)
		v.Value, v.Met = new(100*float64(count)/float64(offered)), count <= j.share(v.SLO.Amount, offered)
		if j.isWindow && v.Met && count == 1 && *v.Value > v.SLO.Amount {
			v.Value = new(0.0) // the one that is let off does not count
		}
	}
}

func (j *judge) unexcused(class int) int64 {
	outcomes := &j.figures[class+1].Requests
	return outcomes.Offered - outcomes.Completed - j.allowed[0][class+1] - j.allowed[1][class+1]
}

// conclude judges the SLOs that are not latencies and writes all verdicts into the summary.
func (j *judge) conclude(s *Summary) {
	s.Unexcused = j.unexcused(Everyone)
	if len(j.verdicts) == 0 {
		return
	}
	met := true
	for i := range j.verdicts {
		v := &j.verdicts[i]
		if !v.SLO.Metric.IsLatency() {
			j.count(v)
		}
		met = met && v.Met
	}
	s.SLOs, s.SLOMet = j.verdicts, &met
}
