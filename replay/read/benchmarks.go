package read

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"tailroom/internal/figure"
	"tailroom/replay/internal/jsonscan"
)

// pickBenchmarks returns the benchmarks of a file that the options ask for.
func pickBenchmarks[T any](d *decoder, all []T) ([]T, error) {
	if d.preview != nil {
		d.preview.Benchmarks = len(all)
	}
	switch pick := d.options.Benchmark; {
	case pick > len(all):
		return nil, fmt.Errorf("--benchmark is %d, but the report holds %s", pick, figure.Plural(len(all), "benchmark"))
	case pick > 0:
		return all[pick-1 : pick], nil
	case len(all) > 1:
		d.warn("%s holds %d benchmarks, which were read one after another as they ran; --benchmark picks one", d.base, len(all))
	}
	return all, nil
}

func (doc *document) readGuideLLM() error {
	benchmarks, err := pickBenchmarks(doc.decoder, jsonscan.Elements(doc.get("benchmarks")))
	if err != nil {
		return err
	}
	doc.file.Container = "JSON"
	made := 0.0
	for _, b := range benchmarks {
		model := cmp.Or(jsonscan.String(b, "worker", "backend_model"), jsonscan.String(b, "config", "backend", "model"))
		made += max(
			numberIn(jsonscan.Get(b, "request_totals", "total")),
			numberIn(jsonscan.Get(b, "metrics", "request_totals", "total")))
		requests := jsonscan.Get(b, "requests")
		for _, status := range []string{"successful", "errored", "incomplete"} {
			if err := doc.records(jsonscan.Get(requests, status), setting{status: status, model: model}); err != nil {
				return err
			}
		}
	}
	if made > float64(doc.count) {
		doc.warn("%s lists only %d of the %.0f requests that were made, so the load is lighter than it was", doc.base, doc.count, made)
	}
	return nil
}

// inferencePerfFormat is inference-perf's per_request_lifecycle_metrics.json,
// whose keys have moved twice. The server's counts include the chat template.
func inferencePerfFormat() format {
	return format{
		name: "inference-perf", title: "inference-perf report", mixed: true, zeroIsMissing: true,
		signature: "start_time end_time info.input_tokens|info.request_metrics.text.input_tokens",
		columns: []names{
			{arrivalTime, "start_time", Seconds}, {endTime, "end_time", Seconds},
			{inputTokens, `info.response_metrics.server_usage.prompt_tokens
				info.request_metrics.text.input_tokens info.input_tokens`, 0},
			{outputTokens, `info.response_metrics.server_usage.completion_tokens
				info.response_metrics.output_tokens info.response_info.output_tokens info.output_tokens`, 0},
			{firstTokenTime, `info.response_metrics.output_token_times info.response_info.output_token_times
				info.output_token_times`, Seconds},
			{errorText, "error error.error_type", 0},
		},
		screen: keepFirstTokenTime,
	}
}

// keepFirstTokenTime cuts a list of every token's time down to the first.
func keepFirstTokenTime(c *cells) skipReason {
	first, _, _ := bytes.Cut(c.text(firstTokenTime), []byte{','})
	if c.values[firstTokenTime].text = bytes.Trim(first, "[] \t\r\n"); len(c.values[firstTokenTime].text) == 0 {
		c.present &^= 1 << firstTokenTime
	}
	return ""
}

// benchE2E names the column that is worked out from a run's TTFTs and gaps.
const benchE2E = "ttfts+itls"

// benchRun is one result of vLLM's or SGLang's serving benchmark. Both can add
// a run to a file that holds earlier ones.
type benchRun struct {
	line              int
	model             string
	sglang            bool
	rate              float64 // 0 if all were sent at once
	duration, clients float64

	inputs, outputs, errors    [][]byte
	starts, waits, ttfts, e2es []float64 // seconds; waits are for a free client, before the start
}

// keepBench sets a run aside until the file has shown how many there are.
func (doc *document) keepBench() error {
	run := benchRun{
		line:     doc.whole.line,
		model:    string(jsonscan.Text(doc.get("model_id"))),
		sglang:   doc.get("total_output_tokens_retokenized", "sharegpt_output_len") != nil,
		duration: numberIn(doc.get("duration")),
		clients:  numberIn(doc.get("max_concurrency")),
		inputs:   jsonscan.Elements(bytes.Clone(doc.get("input_lens"))),
		outputs:  jsonscan.Elements(bytes.Clone(doc.get("output_lens"))),
		errors:   jsonscan.Elements(bytes.Clone(doc.get("errors"))),
		starts:   numbersIn(doc.get("start_times")),
		ttfts:    numbersIn(doc.get("ttfts")),
	}
	if rate := numberIn(doc.get("request_rate")); rate >= 1e-3 && rate <= 1e6 {
		run.rate = rate
	}
	// Without a rate every request waits from the start, and the clients set the pace.
	if waits := numbersIn(doc.get("queue_times")); run.rate > 0 && len(waits) == len(run.starts) {
		run.waits = waits
	}
	if itls := jsonscan.Elements(doc.get("itls")); len(itls) == len(run.ttfts) {
		run.e2es = slices.Clone(run.ttfts)
		for i, gaps := range itls {
			for _, gap := range numbersIn(gaps) {
				run.e2es[i] += gap
			}
		}
	}
	run.countFromArrival()
	doc.runs = append(doc.runs, run)
	return nil
}

// numbersIn gives NaN for what is not a number, which a row then reads as no value.
func numbersIn(list []byte) (numbers []float64) {
	for _, value := range jsonscan.Elements(list) {
		numbers = append(numbers, numberOr(math.NaN(), value))
	}
	return numbers
}

// countFromArrival moves each start back to when the request was due, and its latencies with it.
func (run *benchRun) countFromArrival() {
	for i, wait := range run.waits {
		run.starts[i] = max(run.starts[i]-wait, 0)
		for _, latencies := range [][]float64{run.ttfts, run.e2es} {
			if i < len(latencies) && latencies[i] > 0 {
				latencies[i] += wait
			}
		}
	}
}

// startAt moves the run's first arrival to a time, and returns when the run is over.
func (run *benchRun) startAt(at float64) (end float64) {
	first := math.Inf(1)
	for i, start := range run.starts {
		if run.wasSent(i) {
			first = min(first, start)
		}
	}
	end = at + run.duration
	for i := range run.starts {
		if !run.wasSent(i) {
			continue
		}
		run.starts[i] += at - first
		end = max(end, run.starts[i])
		if i < len(run.e2es) && run.e2es[i] > 0 {
			end = max(end, run.starts[i]+run.e2es[i])
		}
	}
	return end
}

// wasSent is false for a request that failed before it had a start time.
func (run *benchRun) wasSent(i int) bool {
	failed := i < len(run.errors) && len(jsonscan.Text(run.errors[i])) > 0
	return run.starts[i] > 0 || run.starts[i] == 0 && !failed
}

func (run *benchRun) hasTotalsOnly() bool { return len(run.inputs) == 0 }

func (run *benchRun) advice() string {
	if run.sglang {
		return "run SGLang's bench_serving with --output-details"
	}
	return "run vllm bench serve with --save-detailed"
}

// readRuns reads the runs that were set aside, each starting where the one before ended.
func (d *decoder) readRuns() error {
	runs, err := pickBenchmarks(d, d.runs)
	if err != nil {
		return &Error{File: d.file.Name, Err: err}
	}
	var detailed []benchRun
	timed := true
	for _, run := range runs {
		if run.hasTotalsOnly() {
			d.warn("%s:%d: this run has totals only, and was left out; %s", d.base, run.line, run.advice())
			continue
		}
		detailed = append(detailed, run)
		d.runRates = append(d.runRates, run.rate)
		timed = timed && len(run.starts) > 0
	}
	if len(detailed) == 0 {
		return &Error{File: d.file.Name, Line: runs[0].line, Err: errors.New("this result has totals only: " + runs[0].advice())}
	}
	if len(d.runs) == 1 {
		d.file.Container = "JSON"
	}
	at := time.Hour.Seconds() // any time will do but 0, which marks a request that was never sent
	for i, run := range detailed {
		switch {
		case !timed:
			run.starts = nil
			d.clock.startRun(cmp.Or(d.options.Rate, run.rate), run.duration)
		case len(detailed) > 1:
			at = run.startAt(at)
		}
		if err := d.readRun(&run); err != nil {
			return placed(err, d.file.Name, run.line)
		}
		if i == 0 && run.sglang {
			d.file.Format, d.file.Title = "sglang-bench", "SGLang bench_serving result"
		}
	}
	return nil
}

func (d *decoder) readRun(run *benchRun) error {
	switch {
	case slices.ContainsFunc(run.waits, func(wait float64) bool { return wait > 1e-3 }):
		d.warn("%s was recorded with a concurrency limit of %.0f; arrivals are when each was due, "+
			"so its latencies include the wait for a free client", d.base, run.clients)
	case run.clients > 0 && run.waits == nil:
		d.warn("%s was recorded with at most %.0f requests in flight, so its arrivals follow that server's pace; "+
			"replay it with --concurrency %.0[2]f", d.base, run.clients)
	}
	var t columnTable
	t.add("input_lens", run.inputs)
	t.add("output_lens", run.outputs)
	t.add("start_times", spellSeconds(run.starts))
	t.add("ttfts", spellSeconds(run.ttfts))
	t.add("errors", run.errors)
	t.add(benchE2E, spellSeconds(run.e2es))
	if err := d.takeColumns(t, run.line, run.model); err != nil || d.layout != nil {
		return err
	}
	return d.decide(true) // the next run's arrivals are drawn at its own rate, so no row of this one may be held back
}

func spellSeconds(times []float64) [][]byte {
	spelled := make([][]byte, len(times))
	for i, seconds := range times {
		spelled[i] = strconv.AppendFloat(nil, seconds, 'f', 9, 64)
	}
	return spelled
}
