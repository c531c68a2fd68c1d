package replay_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"tailroom/engine"
	"tailroom/internal/servertest"
	"tailroom/replay"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
)

func TestAServersAcceptanceLengthReachesAnEstimate(t *testing.T) {
	// Before the run vLLM accepted nothing, and in it 15 drafts in each request's 10 verifications.
	vllm := func(served int) string {
		page := fmt.Sprintf("vllm:num_requests_running 0\nvllm:spec_decode_num_drafts_total %d\n"+
			"vllm:spec_decode_num_accepted_tokens_total %d\n", 1000+10*served, 15*served)
		for position := range 3 {
			page += fmt.Sprintf("vllm:spec_decode_num_accepted_tokens_per_pos_total{position=\"%d\"} 0\n", position)
		}
		return page
	}
	sglang := func(served int) string {
		const page = "sglang:num_running_reqs %d\nsglang:spec_accept_length %g\nsglang:spec_num_steps 3\n"
		if served == 0 {
			return fmt.Sprintf(page, 0, 3.9) // left over from earlier traffic
		}
		return fmt.Sprintf(page, 4, 2.5)
	}
	measured := engine.Config{NumSpeculativeTokens: 3, AcceptanceLength: 2.5}
	own := engine.Config{NumSpeculativeTokens: 3, AcceptanceLength: 2}
	for name, c := range map[string]struct {
		page        func(served int) string
		given, want engine.Config
		warning     string
	}{
		"vLLM":           {vllm, engine.Config{NumSpeculativeTokens: 3}, measured, ""},
		"SGLang":         {sglang, engine.Config{NumSpeculativeTokens: 3}, measured, ""},
		"unannounced":    {vllm, engine.Config{}, measured, "the server speculates"},
		"the user's own": {vllm, own, own, ""},
		"other drafts": {vllm, engine.Config{NumSpeculativeTokens: 1},
			engine.Config{NumSpeculativeTokens: 1, AcceptanceLength: measured.AcceptanceLengthWith(1)}, "makes 3 drafts"},
	} {
		t.Run(name, func(t *testing.T) {
			server := servertest.Start(t, (*servertest.Call).Serve)
			server.Mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, _ *http.Request) {
				fmt.Fprint(w, c.page(len(server.Calls())))
			})
			s := scenario.Scenario{URL: server.URL, Concurrency: 1, Config: c.given}
			run, err := replay.Run(t.Context(), evenTrace(t, 3, 0, 10, 5), s, goAhead())
			if err != nil {
				t.Fatal(err)
			}
			seen := run.Summary.Server.Speculation
			if seen == nil || *seen != (result.ServerSpeculation{Drafts: 3, AcceptanceLength: 2.5}) {
				t.Fatalf("the run reports %+v", seen)
			}
			warnings := strings.Join(run.Summary.Warnings, "\n")
			if got := run.KnobsAsMeasured().Config; got != c.want || !strings.Contains(warnings, c.warning) {
				t.Errorf("an estimate has %g with %d drafts; %s", got.AcceptanceLength, got.NumSpeculativeTokens, warnings)
			}
		})
	}
}
