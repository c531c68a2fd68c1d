package local

import (
	"math"
	"path/filepath"
	"slices"
	"strings"

	"tailroom/app/internal/describe"
	"tailroom/app/internal/golive"
	"tailroom/app/internal/text"
	"tailroom/internal/figure"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
)

// Facts describe a plan for its confirmation.
func (p *Plan) Facts() []golive.Fact {
	facts := []golive.Fact{{Name: "Engine", Value: text.Line(describe.LocalEngine(&p.Engine))}}
	if !filepath.IsAbs(p.Engine.Weights) {
		fetched := "the model"
		if p.Engine.DummyWeights {
			fetched = "only its configuration and tokenizer"
		}
		facts = append(facts, golive.Fact{Name: "Download", Value: fetched + ", unless the Hugging Face cache has it"})
	}
	for _, fact := range golive.Facts(p.Load) {
		if fact.Name == "Requests" || fact.Name == "Tokens" {
			facts = append(facts, fact)
		}
	}
	takes := "about " + figure.Span(p.Duration()) + ", once the model has loaded"
	return append(facts, golive.Fact{Name: "Time", Value: takes})
}

// Pair is one figure as it was measured and as it was predicted.
type Pair struct {
	Figure              string
	Measured, Predicted result.Latency
}

// Miss is how far the prediction is from the measurement, or "" if either has no time.
func (p Pair) Miss() string {
	isTime := func(l result.Latency) bool { return l > 0 && l != result.Never }
	if !isTime(p.Measured) || !isTime(p.Predicted) {
		return ""
	}
	off := float64(p.Predicted-p.Measured) / float64(p.Measured)
	if off < 0 {
		return "−" + figure.Count(int64(math.Round(-100*off))) + "%"
	}
	return "+" + figure.Count(int64(math.Round(100*off))) + "%"
}

// Beside pairs the main latencies of a measured run with their predictions.
func Beside(measured, predicted *result.Run) (pairs []Pair) {
	for _, metric := range []scenario.Metric{scenario.TTFT, scenario.ITL} {
		name := strings.ToUpper(string(metric))
		m, p := measured.Summary.Tail(metric), predicted.Summary.Tail(metric)
		pairs = append(pairs, Pair{name + " p50", m.P50, p.P50}, Pair{name + " p99", m.P99, p.P99})
	}
	for _, class := range measured.Classes {
		m, p := measured.Summary.Classes[class], predicted.Summary.Classes[class]
		isEveryone := m.Requests.Offered == measured.Summary.Requests.Offered
		if !isEveryone && m.Requests.Offered > 0 && p.Requests.Offered > 0 {
			pairs = append(pairs, Pair{text.Shorten(text.Line(class), 30) + " TTFT p95", m.TTFT.P95, p.TTFT.P95})
		}
	}
	return pairs
}

// Facts describe a trial for its confirmation.
func (t *Trial) Facts() []golive.Fact {
	last := t.Turns[len(t.Turns)-1]
	facts := slices.Insert(last.Facts(), 1, golive.Fact{Name: "Traffic", Value: text.Line(last.Trace.Name)})
	if len(t.Turns) > 1 {
		facts[len(facts)-1].Value = "about " + figure.Span(t.Duration()) + " for " +
			figure.Plural(len(t.Turns), "replay") +
			", and the time to load the model before each"
	}
	return facts
}

// Status says whether the engine is on this machine, and where.
func (e Engine) Status() (words string, found bool) {
	in, err := e.Find("")
	if err != nil {
		return "not found", false
	}
	return strings.TrimSpace(in.Version + " at " + in.Path), true
}

// WhereEnginesAreFound is said beside the list of engines.
const WhereEnginesAreFound = "Engines are looked for in the active Python environment and on the PATH. " +
	"TAILROOM_VLLM, TAILROOM_SGLANG and TAILROOM_LLAMA_SERVER name other programs."
