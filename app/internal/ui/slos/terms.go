// Package slos puts SLOs into words, and builds them by choosing who, what, which percentile and the limit.
package slos

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"tailroom/app/internal/text"
	"tailroom/engine"
	"tailroom/internal/figure"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

// term is a metric as a newcomer meets it.
type term struct {
	metric        scenario.Metric
	name, meaning string
	example       string // of a limit
}

var terms = []term{
	{scenario.TTFT, "TTFT", "time to first token, from a request's arrival", "2s"},
	{scenario.ITL, "ITL", "inter-token latency, each gap between two tokens", "100ms"},
	{scenario.TPOT, "TPOT", "time per output token, a request's mean gap", "50ms"},
	{scenario.E2E, "E2E", "end to end, from arrival to the last token", "30s"},
	{scenario.SessionTime, "Session", "from a session's first arrival to its last answer", "30m"},
	{scenario.Rejected, "Rejected", "the share of requests that are turned away", "1%"},
	{scenario.Cancelled, "Cancelled", "the share of requests that their clients cancel", "1%"},
	{scenario.Throughput, "Throughput", "output tokens a second", "2000"},
}

func termOf(metric scenario.Metric) term {
	return terms[slices.IndexFunc(terms, func(t term) bool { return t.metric == metric })]
}

func percentileName(p float64) string {
	if p == 100 {
		return "max"
	}
	return "p" + number(p)
}

func number(v float64) string { return strconv.FormatFloat(v, 'f', -1, 64) }

func share(percentile float64) string {
	if percentile == 100 {
		return "All"
	}
	return number(percentile) + "% of"
}

// Sentence says what an SLO asks for, without its terms.
func Sentence(slo scenario.SLO) string {
	requests, sessions := "requests", "sessions"
	if slo.Class != "" {
		class := text.Shorten(text.Line(slo.Class), 30)
		requests, sessions = class+" requests", class+" sessions"
	}
	most, limit := share(slo.Percentile), figure.Span(slo.Limit)
	switch slo.Metric {
	case scenario.TTFT:
		return fmt.Sprintf("%s %s get their first token within %s.", most, requests, limit)
	case scenario.ITL:
		return fmt.Sprintf("%s the gaps between the tokens of %s last at most %s.", most, requests, limit)
	case scenario.TPOT:
		return fmt.Sprintf("%s %s average at most %s for each token after the first.", most, requests, limit)
	case scenario.E2E:
		return fmt.Sprintf("%s %s get their last token within %s.", most, requests, limit)
	case scenario.SessionTime:
		return fmt.Sprintf("%s %s end within %s.", most, sessions, limit)
	case scenario.Throughput:
		return fmt.Sprintf("Together, %s get at least %s output tokens a second.", requests, number(slo.Amount))
	default:
		return fmt.Sprintf("At most %s%% of %s are %s.", number(slo.Amount), requests, slo.Metric)
	}
}

// Draft is an SLO whose limit is still text.
type Draft struct {
	Class      string
	Metric     scenario.Metric
	Percentile float64
	Limit      string
}

// DraftOf is the draft that gives an SLO back.
func DraftOf(slo scenario.SLO) Draft {
	limit := strings.TrimPrefix(slo.String(), slo.Subject()+"=")
	return Draft{Class: slo.Class, Metric: slo.Metric, Percentile: slo.Percentile, Limit: limit}
}

// IsBlank reports whether the draft has no limit, and so asks for nothing.
func (d Draft) IsBlank() bool { return strings.TrimSpace(d.Limit) == "" }

// SLO reads the limit.
func (d Draft) SLO() (scenario.SLO, error) {
	written := scenario.SLO{Metric: d.Metric, Percentile: d.Percentile}.Subject() + "=" + d.Limit
	slo, err := scenario.ParseSLO(written)
	if err != nil || slo.Class != "" {
		form := "a time above 0 with its unit"
		if d.Metric == scenario.Throughput {
			form = "a number above 0"
		} else if !d.Metric.IsLatency() {
			form = "a percentage"
		}
		return scenario.SLO{}, fmt.Errorf("the limit must be %s, such as %s", form, termOf(d.Metric).example)
	}
	slo.Class = d.Class
	return slo, nil
}

// ParseList reads the SLOs of one class, which commas separate.
// Spaces do too, between SLOs that have none inside.
func ParseList(typed, class string) (list []scenario.SLO, err error) {
	for part := range strings.SplitSeq(typed, ",") {
		texts := strings.Fields(part)
		if slices.ContainsFunc(texts, func(word string) bool { return !strings.ContainsAny(word, "=<>") }) {
			texts = []string{strings.TrimSpace(part)}
		}
		for _, one := range texts {
			slo, err := scenario.ParseSLO(one)
			if err != nil {
				return nil, err
			}
			if slo.Class != "" && slo.Class != class {
				return nil, fmt.Errorf("%q is not one SLO of this class; put a comma between SLOs, and no class", one)
			}
			slo.Class = class
			list = append(list, slo)
		}
	}
	return list, nil
}

// Offer is what an SLO on some traffic can be about.
type Offer struct {
	Classes  []scenario.Class // that have requests
	Sessions bool
}

// OfferFor looks at a trace, which may be nil, under knobs that need not resolve.
func OfferFor(tr *trace.Trace, s scenario.Scenario) Offer {
	offer := Offer{Classes: s.Classes}
	if tr == nil {
		return offer
	}
	offer.Sessions = len(tr.Turns) > 0
	// Only these knobs place requests, and the others may be refused.
	setup, err := scenario.Resolve(scenario.Scenario{Config: engine.Config{LongPromptTokens: s.LongPromptTokens}})
	if err != nil {
		return offer
	}
	setup.Used.Classes = s.Classes
	placed, err := setup.Classify(tr)
	if err != nil {
		return offer
	}
	offer.Classes = nil
	for i, class := range placed.Classes {
		if slices.Contains(placed.Of, uint16(i)) {
			offer.Classes = append(offer.Classes, class)
		}
	}
	return offer
}

// Has reports whether the traffic has requests of a class.
func (o Offer) Has(class string) bool {
	return slices.ContainsFunc(o.Classes, func(c scenario.Class) bool { return c.Name == class })
}

// Allows reports whether the traffic has what an SLO is about.
func (o Offer) Allows(slo scenario.SLO) bool {
	return (slo.Class == "" || o.Has(slo.Class)) && (slo.Metric != scenario.SessionTime || o.Sessions)
}

// members says who is in a class, where its prompt lengths decide that.
func members(c scenario.Class) string {
	switch {
	case c.MinPrompt > 0 && c.MaxPrompt > 0:
		return "prompts of " + figure.Count(c.MinPrompt) + " to " + figure.Plural(c.MaxPrompt, "token")
	case c.MinPrompt > 0:
		return "prompts of " + figure.Plural(c.MinPrompt, "token") + " or more"
	case c.MaxPrompt > 0:
		return "prompts of up to " + figure.Plural(c.MaxPrompt, "token")
	}
	return ""
}
