package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"tailroom/app/internal/describe"
	"tailroom/engine"
	"tailroom/internal/figure"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
)

const expectedErrorRow = "Expected error"

// context is what a reader needs before setting these figures against anyone else's.
func (c *Comparison) context() Table {
	t := Table{Key: keyContext, Title: "Context"}
	add := func(name string, get func(*Run) string) { t.addIfKnown(c.words(name, get)) }
	// A server's own settings cannot be seen, and Tailroom's defaults must not pass for them.
	replayed := func(name string, get func(*scenario.Setup) string) {
		add(name, func(r *Run) string {
			if r.Result.Setup.Used.Executor == scenario.ExecutorServer {
				return "the server's own"
			}
			return get(r.Result.Setup)
		})
	}
	stored := func(name string, get func(*Run) string) {
		add(name, func(r *Run) string {
			if r.ID == 0 {
				return ""
			}
			return get(r)
		})
	}
	stored("Run", func(r *Run) string { return fmt.Sprintf("%d: %s", r.ID, r.Name) })
	add("Tags", func(r *Run) string { return strings.Join(r.Tags, ", ") })
	add("Note", func(r *Run) string { return r.Note })
	add("Timing", timingWords)
	add(expectedErrorRow, func(r *Run) string { return describe.ExpectedError(r.Result.Summary.ExpectedError) })
	replayed("Model", func(su *scenario.Setup) string { return su.Deployment.Model.Name })
	replayed("Precision", precisionWords)
	replayed("GPU", func(su *scenario.Setup) string { return cmp.Or(su.Deployment.GPU.Title, su.Deployment.GPU.Name) })
	replayed("Parallelism", parallelismWords)
	replayed("Engine", engineWords)
	add("Speculation", func(r *Run) string { return describe.Speculation(r.Result) })
	replayed("Queue policy", queueWords)
	replayed("KV pool", poolWords)
	add("KV use", kvWords)
	add("Trace", traceWords)
	add("Arrivals", arrivalWords)
	add("Sessions", func(r *Run) string { return describe.Sessions(&r.Result.Summary) })
	add("Fleet", func(r *Run) string { return describe.Fleet(&r.Result.Summary) })
	add("SLO windows", func(r *Run) string { return describe.Windows(&r.Result.Summary) })
	add("Concurrency", concurrencyWords)
	add("Prompt tokens", func(r *Run) string { return lengthWords(r.Result, func(q *result.Request) int32 { return q.Input }) })
	add("Output tokens", func(r *Run) string { return lengthWords(r.Result, func(q *result.Request) int32 { return q.Output }) })
	add("Warnings", func(r *Run) string { return strings.Join(r.Result.Summary.Warnings, "; ") })
	add("Tailroom", func(r *Run) string { return r.Version })
	stored("Saved", func(r *Run) string { return r.Created.UTC().Format("2006-01-02 15:04 UTC") })
	return t
}

// shared reports whether every run has the same text in the row.
func (r Row) shared() bool {
	return !slices.ContainsFunc(r.Cells, func(c Cell) bool { return c.Text != r.Cells[0].Text })
}

func timingWords(r *Run) string {
	used := &r.Result.Setup.Used
	switch {
	case r.Timing == result.Estimated:
		return "estimated by the step-time model"
	case r.Timing == result.Calibrated:
		return "estimated by the step-time model, calibrated with " + used.Profile.Name
	case r.Timing == result.PoorlyCalibrated:
		return "estimated by the step-time model, poorly calibrated with " + used.Profile.Name
	case r.Timing == result.Fixed:
		return fmt.Sprintf("fixed at %g ms a step", used.StepMS)
	case r.isRecording():
		return "measured, as its log recorded; the deployment is as it was described"
	case r.Result.LocalEngine() != nil:
		return "measured on " + describe.LocalEngine(r.Result.LocalEngine())
	case used.Executor == scenario.ExecutorServer:
		return "measured on the server at " + used.URL
	case r.Result.Telemetry != nil:
		return "measured on " + r.Result.Telemetry.Device
	}
	return string(r.Timing)
}

func precisionWords(su *scenario.Setup) string {
	weights, kv := su.Deployment.WeightFormat(), "16-bit"
	if weights == "none" {
		weights = "16-bit"
	}
	if format := su.Deployment.KVFormat(); format != "none" {
		kv = format
	}
	return weights + " weights, " + kv + " KV"
}

func parallelismWords(su *scenario.Setup) string {
	used := &su.Used
	replicas := figure.Plural(used.Replicas, "replica")
	if used.Scales() {
		replicas = "at first " + replicas
	}
	words := fmt.Sprintf("%s: %s, tensor parallel %d", describe.GPUs(su), replicas, used.TensorParallelSize)
	d := su.Deployment
	if d.Ranks() > 1 {
		words += fmt.Sprintf(", data parallel %d", d.Ranks())
	}
	if d.Stages() > 1 {
		words += fmt.Sprintf(", pipeline parallel %d", d.Stages())
	}
	if d.Parallelism.Expert {
		words += ", expert parallel"
	}
	if used.PrefillReplicas > 0 {
		words += ", and " + figure.Plural(used.PrefillReplicas, "prefill replica")
	}
	if su.Prefill != nil && su.Prefill.Deployment != d {
		words += " of " + su.Prefill.Deployment.String()
	}
	if used.Replicas > 1 || used.PrefillReplicas > 1 || used.Scales() {
		words += ", routed " + string(used.Router)
	}
	return words
}

func poolWords(su *scenario.Setup) string {
	tokens := figure.Plural(su.Memory.KVTokens, "token")
	if size := su.Used.KVOffloadingSize; size > 0 {
		tokens += fmt.Sprintf(" and %g GiB of host memory", size)
	}
	if su.Deployment.Ranks() > 1 {
		return tokens + " a rank"
	}
	return tokens + " a replica"
}

func onOff(s engine.Switch) string {
	if s == engine.On {
		return "on"
	}
	return "off"
}

func engineWords(su *scenario.Setup) string {
	used, budget := &su.Used, "no budget"
	if used.MaxNumBatchedTokens > 0 {
		budget = "budget " + figure.Count(used.MaxNumBatchedTokens)
	}
	return fmt.Sprintf("%s, %s, %s, chunked prefill %s, prefix caching %s",
		describe.Engine(&used.Config), budget, figure.Plural(used.MaxNumSeqs, "seq"),
		onOff(used.EnableChunkedPrefill), onOff(used.EnablePrefixCaching))
}

func queueWords(su *scenario.Setup) string {
	words := []string{string(su.Used.SchedulingPolicy)}
	for _, k := range scenario.Knobs() {
		bears := k.Group == scenario.GroupPolicy || strings.HasSuffix(k.Name, "timeout")
		if value := k.Get(&su.Given); bears && value != "" {
			words = append(words, k.Name+" "+value)
		}
	}
	for _, class := range su.Used.Classes {
		words = append(words, "class "+class.String())
	}
	return strings.Join(words, ", ")
}

func kvWords(r *Run) string {
	var words []string
	s := &r.Result.Summary
	if s.LowestHeadroom != nil {
		words = append(words, figure.Percent(1-*s.LowestHeadroom)+" at its peak")
	}
	if s.PrefixHitRate != nil {
		words = append(words, "prefix hits "+figure.Percent(*s.PrefixHitRate))
	}
	return strings.Join(words, ", ")
}

func traceWords(r *Run) string {
	return fmt.Sprintf("%s, %s, digest %.8s", r.Trace.Name, figure.Plural(r.Offered, "request"), r.Trace.Digest)
}

func arrivalWords(r *Run) string {
	used, requests := &r.Result.Setup.Used, r.Result.Requests
	if used.Concurrency > 0 {
		return "a closed loop of " + figure.Plural(used.Concurrency, "client")
	}
	if len(requests) == 0 {
		return ""
	}
	span := requests[len(requests)-1].Arrival - requests[0].Arrival
	if span <= 0 {
		return "all at once"
	}
	rate := float64(len(requests)) / span.Seconds()
	words := figure.Number(rate) + " a second for " + figure.Span(span)
	if users := describe.Users(used); users != "" {
		return fmt.Sprintf("%s, from %s at %g× their pace", words, users, used.Load)
	}
	return fmt.Sprintf("%s, at %g× the trace's rate", words, used.Load)
}

func concurrencyWords(r *Run) string {
	from, to := r.Result.Span()
	if to <= from {
		return ""
	}
	var seconds float64
	for i := range r.Result.Requests {
		q := &r.Result.Requests[i]
		seconds += max(q.End-q.Arrival, 0).Seconds()
	}
	return figure.Number(seconds/(to-from).Seconds()) + " requests in flight on average"
}

func lengthWords(run *result.Run, length func(*result.Request) int32) string {
	// Lengths are ranked as latencies are.
	lengths := make([]result.Latency, len(run.Requests))
	for i := range lengths {
		lengths[i] = result.Latency(length(&run.Requests[i]))
	}
	d := result.NewDistribution(lengths)
	if d.Count() == 0 {
		return ""
	}
	return fmt.Sprintf("mean %s, p50 %s, p95 %s, p99 %s, max %s",
		figure.Count(d.Mean()), figure.Count(d.At(50)),
		figure.Count(d.At(95)), figure.Count(d.At(99)), figure.Count(d.At(100)))
}

// Definition says what a term of a report means, since tools differ.
type Definition struct {
	Term    string `json:"term"`
	Meaning string `json:"meaning"`
}

// Definitions lists the terms that a report uses.
func Definitions() []Definition {
	return []Definition{
		{"TTFT", "Time to first token, counted from the request's arrival. It includes the front end, the queue and prefill."},
		{"ITL", "Inter-token latency. Each gap between two tokens of a stream is one sample, stalls after a " +
			"preemption included. Accepted drafts come with their token, as one gap. Percentiles are within 1%."},
		{"TPOT", "A request's mean time per output token after its first. A request with one token has none."},
		{"E2E", "From a request's arrival to its last token."},
		{"Percentiles", "Nearest rank, over every request offered. One that got no first token (for E2E and TPOT, that did not complete) ranks last, and a percentile that falls on it reads never. Served-only figures leave such requests out."},
		{"Goodput", "Requests a second that completed inside their class's TTFT target, with a TPOT inside its ITL target. Without SLOs, every completed request counts."},
		{"KV headroom", "The share of the KV pool that is free, or cached and unused."},
		{"Won and lost", "A request won or lost when its latency moved by at least 5% and 1 ms, or when only one of the two runs served it."},
		{"Timing", "Estimated and calibrated times come from a model of the GPU, measured ones from a real GPU or server, and fixed ones from a constant step."},
	}
}
