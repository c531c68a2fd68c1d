package groundtruth

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"tailroom/engine"
	"tailroom/engine/deploy"
	"tailroom/replay"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

// ClosedLoop is a benchmark with a fixed number of clients, and its mean latencies.
type ClosedLoop struct {
	Backend        string
	Scenario       scenario.Scenario
	Deployment     deploy.Deployment
	Input, Output  int
	TTFTMs, TPOTMs float64
	Fitted         bool // it is one of the rows that the constants are fitted to
}

// ClosedLoops returns the H100 and H200 rows that can be modelled, and counts the others by reason.
func ClosedLoops(tb testing.TB) (rows []ClosedLoop, leftOut map[string]int) {
	tb.Helper()
	leftOut = map[string]int{}
	candidates := 0
	for _, r := range Table(tb, "aiconfigurator-silicon.csv.gz") {
		if r["system"] != "h100_sxm" && r["system"] != "h200_sxm" {
			continue
		}
		row, why := closedLoop(r)
		if why != "" {
			leftOut[why]++
			continue
		}
		// Every third of the vLLM rows that replay quickly.
		if row.Backend == "vllm" && row.Output <= 1024 && row.Scenario.Concurrency <= 128 {
			row.Fitted = candidates%3 == 0
			candidates++
		}
		rows = append(rows, row)
	}
	return rows, leftOut
}

func closedLoop(r Row) (_ ClosedLoop, whyNot string) {
	const gpusInAServer = 8
	model, err := deploy.LookupModel(r["model_path"])
	switch {
	case r["mode"] != "agg":
		return ClosedLoop{}, "prefill and decode on separate workers"
	case r.Number("attention_dp_size") > 1 || r.Number("moe_ep_size") > 1 || r.Number("pp_size") > 1:
		return ClosedLoop{}, "expert, data or pipeline parallelism"
	case r.Number("tp_size") > gpusInAServer:
		return ClosedLoop{}, "more than one server"
	case err != nil:
		return ClosedLoop{}, "a model that is not supported"
	}
	s := scenario.Scenario{
		Model: scenario.Source{Name: model.Name}, GPU: scenario.Source{Name: strings.TrimSuffix(r["system"], "_sxm")},
		TensorParallelSize: int(r.Number("tp_size")), Concurrency: int(r.Number("batch_size")),
		Config: engine.Config{Engine: engineOf(r), EnableChunkedPrefill: engine.On},
	}
	if r["precision"] == "fp8" && model.Quantization != "mxfp4" {
		s.Quantization = "fp8"
		if model.Latent.KVRank == 0 {
			s.KVCacheDtype = "fp8"
		}
	}
	s.MaxNumSeqs = max(s.Concurrency, 256)
	setup, err := scenario.Resolve(s)
	row := ClosedLoop{
		Backend: r["backend"], Scenario: s, Input: int(r.Number("isl")), Output: int(r.Number("osl")),
		TTFTMs: r.Number("silicon_ttft_ms"), TPOTMs: r.Number("silicon_tpot_ms"),
	}
	if err != nil || setup.Memory.Fit((row.Input+row.Output)*11/10) == 0 {
		return ClosedLoop{}, "does not fit the GPUs as listed"
	}
	row.Deployment = setup.Deployment
	return row, ""
}

// engineOf takes vLLM before 0.14, or of no stated version, to schedule synchronously.
func engineOf(r Row) engine.Name {
	if r["backend"] != "vllm" {
		return engine.Name(r["backend"])
	}
	minor, _, _ := strings.Cut(strings.TrimPrefix(r["backend_version"], "0."), ".")
	if n, _ := strconv.Atoi(minor); n < 14 {
		return engine.VLLM010
	}
	return engine.VLLM
}

// Replay predicts the row's means. The table does not give the protocol: each
// client is taken to send ten requests, with lengths within 10% of those listed.
func (c ClosedLoop) Replay(tb testing.TB, o replay.Options) (ttftMs, tpotMs float64) {
	tb.Helper()
	const each = 10
	random := rand.New(rand.NewPCG(1, 2))
	about := func(n int) int32 { return int32(float64(n) * (0.9 + 0.2*random.Float64())) }
	tr := &trace.Trace{Name: "closed loop"}
	for range each * c.Scenario.Concurrency {
		r := trace.NewRequest(0, about(c.Input), about(c.Output))
		r.MaxTokens = r.Output
		tr.Requests = append(tr.Requests, r)
	}
	run := must(replay.Run(tb.Context(), tr, c.Scenario, o))(tb)
	return run.Distribution(scenario.TTFT, result.Everyone).Mean().Ms(), run.Distribution(scenario.TPOT, result.Everyone).Mean().Ms()
}
