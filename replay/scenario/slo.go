package scenario

import (
	"slices"
	"time"
)

// Metric is what an SLO bounds.
type Metric string

// The metrics.
const (
	TTFT       Metric = "ttft"
	ITL        Metric = "itl"
	TPOT       Metric = "tpot"
	E2E        Metric = "e2e"
	Rejected   Metric = "rejected"
	Cancelled  Metric = "cancelled"
	Throughput Metric = "throughput"

	SessionTime Metric = "session" // from a session's first arrival to its last answer
)

// IsLatency reports whether the metric has percentiles.
func (m Metric) IsLatency() bool {
	return m == TTFT || m == ITL || m == TPOT || m == E2E || m == SessionTime
}

// SLO is one objective, written [CLASS:]ttft.p99=2s, [CLASS:]rejected=5% or [CLASS:]throughput=2000.
type SLO struct {
	Class      string // "" for all requests
	Metric     Metric
	Percentile float64       // of a latency; 100 is the maximum
	Limit      time.Duration // of a latency
	Amount     float64       // the percentage allowed, or the least output tokens a second
}

// Subject is the part before the equals sign, as in long:ttft.p99.
func (o SLO) Subject() string {
	subject := string(o.Metric)
	if o.Class != "" {
		subject = o.Class + ":" + subject
	}
	switch {
	case !o.Metric.IsLatency():
		return subject
	case o.Percentile == 100:
		return subject + ".max"
	}
	return subject + ".p" + formatFloat(o.Percentile)
}

// String writes the SLO as ParseSLO reads it.
func (o SLO) String() string {
	switch {
	case o.Metric.IsLatency():
		return o.Subject() + "=" + formatDuration(o.Limit)
	case o.Metric == Throughput:
		return o.Subject() + "=" + formatFloat(o.Amount)
	}
	return o.Subject() + "=" + formatFloat(o.Amount) + "%"
}

// MarshalText writes the SLO as String does.
func (o SLO) MarshalText() ([]byte, error) { return []byte(o.String()), nil }

// UnmarshalText reads the SLO as ParseSLO does.
func (o *SLO) UnmarshalText(text []byte) (err error) {
	*o, err = ParseSLO(string(text))
	return err
}

// AddSLO adds an objective, in place of any with the same subject.
func (s *Scenario) AddSLO(slo SLO) {
	s.SLOs = slices.Clone(s.SLOs)
	if i := slices.IndexFunc(s.SLOs, func(o SLO) bool { return o.Subject() == slo.Subject() }); i >= 0 {
		s.SLOs[i] = slo
		return
	}
	s.SLOs = append(s.SLOs, slo)
}

// Target is the latency that one request of a class should stay within: the
// loosest limit among the class's own SLOs on the metric, else among those for
// everyone. It is 0 when there is none.
func (s *Scenario) Target(class string, metric Metric) time.Duration {
	var own, general time.Duration
	for _, o := range s.SLOs {
		switch {
		case o.Metric != metric:
		case o.Class == "":
			general = max(general, o.Limit)
		case o.Class == class:
			own = max(own, o.Limit)
		}
	}
	if own > 0 {
		return own
	}
	return general
}
