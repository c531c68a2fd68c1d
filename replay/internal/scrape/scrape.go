// Package scrape reads the KV use, queue and preemptions of vLLM, SGLang and
// llama.cpp from their Prometheus pages.
package scrape

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"tailroom/replay/result"
)

// The names of each figure, the preferred first.
var (
	kvUsage     = []string{"vllm:kv_cache_usage_perc", "vllm:gpu_cache_usage_perc", "sglang:token_usage", "llamacpp:kv_cache_usage_ratio"}
	running     = []string{"vllm:num_requests_running", "sglang:num_running_reqs", "llamacpp:requests_processing"}
	waiting     = []string{"vllm:num_requests_waiting", "sglang:num_queue_reqs", "llamacpp:requests_deferred"}
	preemptions = []string{"vllm:num_preemptions_total", "sglang:num_retracted_requests_total"}
)

// Parse reads one page. Where the page has series for the served model, others
// are left out. Engines behind one page add up, and KV use is the fullest's.
// Preemptions is the server's own running total.
func Parse(page []byte, served string) (result.Scrape, error) {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(wanted(page)))
	if err != nil {
		return result.Scrape{}, fmt.Errorf("it is not Prometheus text: %w", err)
	}
	if len(families) == 0 {
		return result.Scrape{}, errors.New("it has none of the queue or KV metrics of vLLM, SGLang or llama.cpp")
	}
	figure := func(names []string, combine func(a, b float64) float64) float64 {
		for _, name := range names {
			if values := valuesOf(families[name], served); len(values) > 0 {
				total := 0.0
				for _, v := range values {
					total = combine(total, v)
				}
				return total
			}
		}
		return -1
	}
	sum := func(a, b float64) float64 { return a + b }
	return result.Scrape{
		KVUsage: min(1, figure(kvUsage, math.Max)),
		Running: int(figure(running, sum)), Waiting: int(figure(waiting, sum)), Preemptions: int(figure(preemptions, sum)),
	}, nil
}

// wanted keeps the samples that Parse needs. The rest is most of the page, and
// a fault in it should not cost the reading.
func wanted(page []byte) []byte {
	names := slices.Concat(kvUsage, running, waiting, preemptions)
	var kept []byte
	for line := range bytes.Lines(page) {
		if end := bytes.IndexAny(line, "{ "); end > 0 && slices.Contains(names, string(line[:end])) {
			kept = append(append(kept, bytes.TrimSpace(line)...), '\n')
		}
	}
	return kept
}

func valuesOf(family *dto.MetricFamily, served string) []float64 {
	var all, own []float64
	for _, m := range family.GetMetric() {
		v := m.GetUntyped().GetValue()
		if !(v >= 0 && v < math.MaxInt32) {
			continue
		}
		isServed, isCopy := false, false
		for _, label := range m.GetLabel() {
			isServed = isServed || label.GetName() == "model_name" && label.GetValue() == served
			// SGLang can report one scheduler once for each of its GPUs.
			isCopy = isCopy || (label.GetName() == "tp_rank" || label.GetName() == "pp_rank") && label.GetValue() != "0"
		}
		if isCopy {
			continue
		}
		if all = append(all, v); isServed {
			own = append(own, v)
		}
	}
	if len(own) > 0 {
		return own
	}
	return all
}
