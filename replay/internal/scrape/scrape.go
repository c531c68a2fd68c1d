// Package scrape reads the KV use, queue, preemptions and accepted drafts of
// vLLM, SGLang and llama.cpp from their Prometheus pages.
package scrape

import (
	"bytes"
	"errors"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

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
	families, err := parse(page, slices.Concat(kvUsage, running, waiting, preemptions))
	if err != nil {
		return result.Scrape{}, err
	}
	if len(families) == 0 {
		return result.Scrape{}, errors.New("it has none of the queue or KV metrics of vLLM, SGLang or llama.cpp")
	}
	figure := func(names []string, combine func(a, b float64) float64) float64 {
		for _, name := range names {
			if values := valuesOf(families[name], served, math.MaxInt32); len(values) > 0 {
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

// parse reads the samples that have some names. The rest is most of the page, and
// a fault in it should not cost the reading.
func parse(page []byte, names []string) (map[string]*dto.MetricFamily, error) {
	var kept []byte
	for line := range bytes.Lines(page) {
		if end := bytes.IndexAny(line, "{ "); end > 0 && slices.Contains(names, string(line[:end])) {
			kept = append(append(kept, bytes.TrimSpace(line)...), '\n')
		}
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(kept))
	if err != nil {
		// The parser quotes pieces of the page, and a piece of an API key could not be found and removed.
		return nil, errors.New("it is not Prometheus text")
	}
	return families, nil
}

// valuesOf returns one value for each scheduler that reports a figure below a limit.
func valuesOf(family *dto.MetricFamily, served string, limit float64) []float64 {
	all, own := map[string]float64{}, map[string]float64{}
	for _, m := range family.GetMetric() {
		v := m.GetUntyped().GetValue()
		if !(v >= 0 && v < limit) {
			continue
		}
		scheduler, modelName := identify(m)
		all[scheduler] = max(all[scheduler], v)
		if served != "" && modelName == served {
			own[scheduler] = all[scheduler]
		}
	}
	if len(own) > 0 {
		all = own
	}
	return slices.Collect(maps.Values(all))
}

// identify names the scheduler that a series is from, and its model. SGLang can
// repeat a scheduler's figure for each of its GPUs, and split it by priority
// beside the total, so the largest of a scheduler's series is the figure. Under
// DP attention the schedulers differ in dp_rank, and only one has tp_rank 0.
func identify(m *dto.Metric) (scheduler, modelName string) {
	var labels []string
	for _, label := range m.GetLabel() {
		switch label.GetName() {
		case "tp_rank", "pp_rank", "moe_ep_rank", "priority":
			continue
		case "model_name":
			modelName = label.GetValue()
		}
		labels = append(labels, label.GetName()+"="+strconv.Quote(label.GetValue()))
	}
	slices.Sort(labels)
	return strings.Join(labels, ","), modelName
}
