package describe

import (
	"strings"
	"testing"

	"tailroom/replay/result"
	"tailroom/replay/scenario"
	"tailroom/store"
)

func TestTheWholeFleetIsCountedFromASetupAndFromAStoredEntry(t *testing.T) {
	for knobs, want := range map[string]string{
		"":                                  "1 × h100",
		"tensor_parallel_size=4 replicas=3": "12 × h100",
		"data_parallel_size=2 pipeline_parallel_size=2 replicas=2":                    "8 × h100",
		"tensor_parallel_size=2 replicas=2 prefill_replicas=1":                        "6 × h100",
		"tensor_parallel_size=4 prefill_replicas=3 prefill_tensor_parallel_size=1":    "7 × h100",
		"gpu=h200 replicas=4 prefill_replicas=2 prefill_gpu=l40s":                     "4 × h200 + 2 × l40s",
		"tensor_parallel_size=2 autoscale=true min_replicas=2 max_replicas=8":         "4–16 × h100",
		"tensor_parallel_size=2 autoscale=true":                                       "2+ × h100",
		"tensor_parallel_size=2 replica_schedule=3,1,5 quantization=fp8 gpu=h200":     "2–10 × h200",
		"model=qwen3-30b-a3b data_parallel_size=2 enable_expert_parallel=true load=2": "2 × h100",
	} {
		var s scenario.Scenario
		for word := range strings.FieldsSeq(knobs) {
			name, value, _ := strings.Cut(word, "=")
			if err := s.Set(name, value); err != nil {
				t.Fatal(err)
			}
		}
		setup, err := scenario.Resolve(s)
		if err != nil {
			t.Fatalf("%s: %v", knobs, err)
		}
		e := store.Describe(&result.Run{Setup: setup}, store.Label{})
		model, stored := Stored(e.Deployment, e.Settings)
		if got := GPUs(setup); got != want || stored != want || !strings.HasPrefix(model, setup.Deployment.Model.Name) {
			t.Errorf("%s: %q, and stored %s on %q, want %q", knobs, got, model, stored, want)
		}
	}
}

func TestARunOnAServerIsNotGivenTheDefaultDeployment(t *testing.T) {
	if got := StoredLine("llama-3.1-8b on h100", "executor=server"); got != "the server's own" {
		t.Error(got)
	}
}
