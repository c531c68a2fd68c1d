package scenario

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"tailroom/engine"
	"tailroom/engine/deploy"
	"tailroom/internal/vllmrelease"
)

// Keys that other files of the package refer to.
const (
	keyModel    = "model"
	keyGPU      = "gpu"
	keySLO      = "slo"
	keyClasses  = "classes"
	keyKVGroups = "kv_groups"

	keyPrefillGPU = "prefill_gpu"
)

const (
	mostTokens   = 1 << 24
	mostSeqs     = 1 << 20
	mostReplicas = 4096
	mostCount    = 1 << 30
	maxDrafts    = 64
)

// Knobs lists every knob, by group. Callers must not change them.
func Knobs() []*Knob { return allKnobs() }

var allKnobs = sync.OnceValue(func() []*Knob {
	return slices.Concat(
		group(GroupDeployment, deploymentKnobs(), offloadingKnobs()),
		group(GroupEngine, engineKnobs()), group(GroupPolicy, policyKnobs()),
		group(GroupTraffic, trafficKnobs(), windowKnobs()),
		group(GroupFleet, fleetKnobs(), scalingKnobs()), group(GroupExecutor, executorKnobs()))
})

func group(g Group, lists ...[]*Knob) []*Knob {
	knobs := slices.Concat(lists...)
	for _, k := range knobs {
		k.Group = g
	}
	return knobs
}

func deploymentKnobs() []*Knob {
	return []*Knob{
		Knob{Name: keyModel, Label: "Model", Default: defaultModel, Choices: deploy.ModelNames,
			Help: "A catalogue name, a Hugging Face id, or the path of a model's config.json or its folder.",
		}.source(func(s *Scenario) *Source { return &s.Model }),
		Knob{Name: keyGPU, Label: "GPU", Default: defaultGPU, Choices: deploy.GPUNames,
			Help: "A catalogue name, or the path of a file that describes a GPU.",
		}.source(func(s *Scenario) *Source { return &s.GPU }),
		Knob{Name: "tensor_parallel_size", Label: "Tensor parallel", Unit: "GPUs", Default: "1", Min: 1, Max: 64,
			Help: "How many GPUs one replica's weights and KV are split over.",
			Real: RealFlags{VLLM: "--tensor-parallel-size", SGLang: "--tp-size", TRTLLM: "--tp_size", LlamaCpp: "--split-mode"},
		}.integer(func(s *Scenario) *int { return &s.TensorParallelSize }),
		Knob{Name: "data_parallel_size", Label: "Data parallel", Unit: "ranks", Default: "1", Min: 1, Max: 256,
			Help: "How many ranks a replica has, each with its own queue and KV pool; " +
				"those of a mixture of experts share the experts and step together.",
			Real: RealFlags{VLLM: "--data-parallel-size", SGLang: "--dp-size"},
		}.integer(func(s *Scenario) *int { return &s.DataParallelSize }),
		Knob{Name: "enable_expert_parallel", Label: "Expert parallel", Default: "off",
			Help: "Whether each GPU holds some of the experts whole, in place of a slice of every one.",
			Real: RealFlags{VLLM: "--enable-expert-parallel", SGLang: "--ep-size", TRTLLM: "--ep_size"},
		}.boolean(func(s *Scenario) *engine.Switch { return &s.EnableExpertParallel }),
		Knob{Name: "pipeline_parallel_size", Label: "Pipeline parallel", Unit: "stages", Default: "1", Min: 1, Max: 64,
			Help: "How many stages the layers are dealt out to, with as many batches in flight.",
			Real: RealFlags{VLLM: "--pipeline-parallel-size", SGLang: "--pp-size", TRTLLM: "--pp_size"},
		}.integer(func(s *Scenario) *int { return &s.PipelineParallelSize }),
		Knob{Name: "gpus_per_node", Label: "Node size", Unit: "GPUs", Default: "8, or 4 for gb200 and gb300",
			Min: 1, Max: 1024,
			Help: "How many GPUs one server has; a larger replica talks over the network.",
		}.integer(func(s *Scenario) *int { return &s.GPUsPerNode }),
		Knob{Name: "node_link_gbps", Label: "Node link", Unit: "Gbit/s", Default: "400", Min: 0.1, Max: 1e5,
			Help: "Each GPU's share of the network between the servers of one replica.",
		}.float(func(s *Scenario) *float64 { return &s.NodeLinkGbps }),
		choice(Knob{Name: "quantization", Label: "Weight format", Default: "auto", Choices: deploy.Quantizations,
			Help: "The weights' number format; auto takes it from the model.",
			Real: RealFlags{VLLM: "--quantization", SGLang: "--quantization"},
		}, func(s *Scenario) *string { return &s.Quantization }),
		choice(Knob{Name: "kv_cache_dtype", Label: "KV type", Default: "auto", Choices: deploy.KVCacheTypes,
			Help: "The KV cache's number format; fp8 doubles the pool.",
			Real: RealFlags{VLLM: "--kv-cache-dtype", SGLang: "--kv-cache-dtype", TRTLLM: "--kv_cache_dtype", LlamaCpp: "--cache-type-k"},
		}, func(s *Scenario) *string { return &s.KVCacheDtype }),
		Knob{Name: "gpu_memory_utilization", Label: "GPU memory", Unit: "share", Default: "0.92 from vLLM 0.20 on, else 0.9", Min: 0.01, Max: 1,
			Help: "The share of each GPU's memory given to weights, activations and KV.",
			Real: RealFlags{VLLM: "--gpu-memory-utilization", SGLang: "--mem-fraction-static", TRTLLM: "--free_gpu_memory_fraction"},
		}.float(func(s *Scenario) *float64 { return &s.GPUMemoryUtilization }),
		Knob{Name: "num_gpu_blocks_override", Label: "KV pool", Unit: "blocks", Default: "from the memory sum", Min: 2, Max: mostCount,
			Help: "The size of the KV pool, in place of the estimate; one block is never used.",
			Real: RealFlags{VLLM: "--num-gpu-blocks-override", SGLang: "--max-total-tokens", LlamaCpp: "--ctx-size"},
		}.integer(func(s *Scenario) *int { return &s.NumGPUBlocksOverride }),
		Knob{Name: "block_size", Label: "Block size", Unit: "tokens", Default: "the engine's, 16 for vLLM", Min: 1, Max: 8192,
			Help: "How many tokens one KV block holds.",
			Real: RealFlags{VLLM: "--block-size", SGLang: "--page-size"},
		}.integer(func(s *Scenario) *int { return &s.BlockSize }),
		Knob{Name: "max_model_len", Label: "Context", Unit: "tokens", Default: "the model's, or what the pool holds", Min: 2, Max: 2 * mostTokens,
			Help: "The most tokens of prompt and output in one request; longer prompts are rejected and longer outputs cut.",
			Real: RealFlags{VLLM: "--max-model-len", SGLang: "--context-length", TRTLLM: "--max_seq_len", LlamaCpp: "--ctx-size"},
		}.integer(func(s *Scenario) *int { return &s.MaxModelLen }),
		Knob{Name: keyKVGroups, Label: "KV groups", Default: "the model's",
			Help: "The window of each group of layers, with 0 for full attention, as in 128,0; " +
				"it changes how blocks are held, not how long a step takes.",
		}.groups(func(s *Scenario) *engine.KVGroups { return &s.KVGroups }),
	}
}

func engineKnobs() []*Knob {
	return []*Knob{
		choice(Knob{Name: "engine", Label: "Engine", Default: string(engine.VLLM),
			Help: "Whose scheduling rules and defaults to follow.",
		}, func(s *Scenario) *engine.Name { return &s.Engine }, engine.Names()...),
		Knob{Name: "vllm_version", Label: "vLLM version", Default: "the newest, or 0.11 for vllm-0.10",
			Help: "The release of vLLM, such as 0.19, whose defaults, scheduling rules and memory sum to follow.",
		}.text(func(s *Scenario) *string { return &s.VLLMVersion }, checkVersion),
		Knob{Name: "max_num_batched_tokens", Label: "Budget", Unit: "tokens", Default: "the engine's for the GPU", Min: 1, Max: 2 * mostTokens,
			Help: "The most tokens in one step: more speeds up prompts, and lengthens the gaps of running streams.",
			Real: RealFlags{VLLM: "--max-num-batched-tokens", SGLang: "--chunked-prefill-size", TRTLLM: "--max_num_tokens", LlamaCpp: "--batch-size"},
		}.integer(func(s *Scenario) *int { return &s.MaxNumBatchedTokens }),
		Knob{Name: "max_num_seqs", Label: "Max seqs", Unit: "slots", Default: "the engine's for the GPU", Min: 1, Max: mostSeqs,
			Help: "The most requests that run at once.",
			Real: RealFlags{VLLM: "--max-num-seqs", SGLang: "--max-running-requests", TRTLLM: "--max_batch_size", LlamaCpp: "--parallel"},
		}.integer(func(s *Scenario) *int { return &s.MaxNumSeqs }),
		Knob{Name: "long_prefill_token_threshold", Label: "Chunk cap", Unit: "tokens", Default: "0, no cap", Max: mostTokens,
			Help: "The most tokens one request gets in a step, which lets short prompts run beside a long one.",
			Real: RealFlags{VLLM: "--long-prefill-token-threshold"},
		}.integer(func(s *Scenario) *int { return &s.LongPrefillTokenThreshold }),
		Knob{Name: "enable_chunked_prefill", Label: "Chunked prefill", Default: "on, but off for trtllm and orca",
			Help: "Whether a prompt may be split over several steps.",
			Real: RealFlags{VLLM: "--enable-chunked-prefill", SGLang: "--chunked-prefill-size", TRTLLM: "--enable_chunked_prefill"},
		}.boolean(func(s *Scenario) *engine.Switch { return &s.EnableChunkedPrefill }),
		Knob{Name: "enable_mixed_chunk", Label: "Mixed chunks", Default: "on, but off for sglang",
			Help: "Whether sglang lets decodes join a step that holds prefill; other engines always do.",
			Real: RealFlags{SGLang: "--enable-mixed-chunk"},
		}.boolean(func(s *Scenario) *engine.Switch { return &s.EnableMixedChunk }),
		Knob{Name: "enable_prefix_caching", Label: "Prefix caching",
			Default: "on, but off for sarathi and orca, and for a recurrent model under vLLM without chunking",
			Help:    "Whether blocks are kept for later requests that begin with the same tokens.",
			Real:    RealFlags{VLLM: "--enable-prefix-caching", SGLang: "--disable-radix-cache", LlamaCpp: "--no-cache-prompt"},
		}.boolean(func(s *Scenario) *engine.Switch { return &s.EnablePrefixCaching }),
		Knob{Name: "prefix_cache_retention_interval", Label: "Cache retention", Unit: "tokens", Default: "every block", Max: mostTokens,
			Help: "Window and recurrent layers cache only what a hit needs this often, and at a prompt's end; with 0, only there.",
		}.optionalInteger(func(s *Scenario) *engine.OptionalInt { return &s.PrefixCacheRetentionInterval }),
		choice(Knob{Name: "scheduling_policy", Label: "Queue order", Default: "fcfs, or priority if classes differ in it",
			Help: "Who is admitted next: the earliest, the lowest priority number, or the shortest prompt with ageing.",
			Real: RealFlags{VLLM: "--scheduling-policy", SGLang: "--schedule-policy"},
		}, func(s *Scenario) *engine.Order { return &s.SchedulingPolicy }, engine.FCFS, engine.Priority, engine.Shortest),
		Knob{Name: "async_scheduling", Label: "Async scheduling", Default: "on, but off for vllm-0.10, sarathi, orca and ngram",
			Help: "Whether the next step is planned while this one runs, which hides host time and makes arrivals wait a step more.",
			Real: RealFlags{VLLM: "--async-scheduling", SGLang: "--disable-overlap-schedule"},
		}.boolean(func(s *Scenario) *engine.Switch { return &s.AsyncScheduling }),
		Knob{Name: "stream_interval", Label: "Stream interval", Unit: "tokens", Default: "1", Min: 1, Max: mostTokens,
			Help: "How many tokens go to a client together after the first; ITL is then the gap between those chunks.",
			Real: RealFlags{VLLM: "--stream-interval", SGLang: "--stream-interval"},
		}.integer(func(s *Scenario) *int { return &s.StreamInterval }),
		Knob{Name: "max_cudagraph_capture_size", Label: "Largest CUDA graph", Unit: "tokens",
			Default: "512, or 1024 for gpt-oss", Min: 1, Max: mostTokens,
			Help: "Under vLLM, a step with more tokens than this launches each kernel by itself, " +
				"which on a fast GPU can take longer than the work.",
			Real: RealFlags{VLLM: "--max-cudagraph-capture-size"},
		}.integer(func(s *Scenario) *int { return &s.MaxCUDAGraphCaptureSize }),
		Knob{Name: "watermark", Label: "Watermark", Unit: "share", Default: "0", Max: 0.99,
			Help: "The share of the KV pool that admission leaves free for running requests to grow into.",
			Real: RealFlags{VLLM: "--watermark"},
		}.float(func(s *Scenario) *float64 { return &s.Watermark }),
		choice(Knob{Name: "retraction_policy", Label: "Preempt first", Default: string(engine.RetractByLength),
			Help: "Whom sglang preempts: the request with the least output, or the one with the worst priority.",
			Real: RealFlags{SGLang: "--retraction-policy"},
		}, func(s *Scenario) *engine.Retraction { return &s.RetractionPolicy }, engine.RetractByLength, engine.RetractByPriority),
		Knob{Name: "num_speculative_tokens", Label: "Drafts", Unit: "tokens", Default: "0, no speculation", Max: maxDrafts,
			Help: "Draft tokens that each stream has verified in a step; they speed streams up, and come out of the budget.",
			Real: RealFlags{VLLM: "--speculative-config", SGLang: "--speculative-num-steps"},
		}.integer(func(s *Scenario) *int { return &s.NumSpeculativeTokens }),
		Knob{Name: "speculative_method", Label: "Drafter", Default: string(engine.EAGLE),
			Help: "Where drafts come from: an EAGLE head, the model's own MTP layer, or n-gram repeats in the request.",
			Real: RealFlags{VLLM: "--speculative-config", SGLang: "--speculative-algorithm"},
		}.speculativeMethod(func(s *Scenario) *engine.SpeculativeMethod { return &s.SpeculativeMethod }),
		Knob{Name: "acceptance_length", Label: "Acceptance length", Unit: "tokens", Default: "assumed: 1.87 for one draft, 2.94 for three",
			Min: 1, Max: maxDrafts + 1,
			Help: "The mean tokens that a stream gets from a step, from 1 if no draft is accepted to the drafts plus 1.",
		}.acceptanceLength(func(s *Scenario) *float64 { return &s.AcceptanceLength }),
	}
}

func checkVersion(text string) error {
	if _, ok := vllmrelease.Parse(text); !ok {
		return fmt.Errorf("%q is not a release of vLLM, such as 0.19 or 0.19.1", text)
	}
	return nil
}

func policyKnobs() []*Knob {
	return []*Knob{
		Knob{Name: "prefill_floor", Label: "Floor", Unit: "tokens", Default: "0, off", Max: mostTokens,
			Help: "Tokens of each step set aside for prompts; decodes that no longer fit skip the step.",
		}.integer(func(s *Scenario) *int { return &s.PrefillFloor }),
		Knob{Name: "prefill_age_after", Label: "Aged after", Default: "0, off",
			Help: "A request this old with no first token goes to the head of the queue and into the age share.",
		}.duration(func(s *Scenario) *time.Duration { return &s.PrefillAgeAfter }),
		Knob{Name: "prefill_age_share", Label: "Age share", Unit: "share", Default: "0.25", Min: 0.001, Max: 1,
			Help: "The share of the budget that aged requests get before anything else, oldest first.",
		}.float(func(s *Scenario) *float64 { return &s.PrefillAgeShare }),
		Knob{Name: "max_long_prefills", Label: "Long prefills", Unit: "at once", Default: "0, no bound", Max: mostSeqs,
			Help: "The most long prompts in prefill at once; shorter prompts pass those held back.",
		}.integer(func(s *Scenario) *int { return &s.MaxLongPrefills }),
		Knob{Name: "long_prompt_tokens", Label: "Long prompt", Unit: "tokens", Default: "4096", Min: 1, Max: mostTokens,
			Help: "The length from which a prompt counts as long.",
		}.integer(func(s *Scenario) *int { return &s.LongPromptTokens }),
		Knob{Name: "step_time_target", Label: "Step target", Default: "0, off",
			Help: "While streams run, prefill is cut so that the predicted step stays within this time, though never below the floor.",
		}.duration(func(s *Scenario) *time.Duration { return &s.StepTimeTarget }),
		Knob{Name: "shortest_ageing", Label: "Queue ageing", Unit: "tokens/s", Default: "1000", Min: 1, Max: mostCount,
			Help: "Under the shortest order, how many tokens shorter a prompt counts for each second it has waited.",
		}.integer(func(s *Scenario) *int { return &s.ShortestAgeing }),
		choice(Knob{Name: "kv_admission", Label: "KV admission", Default: "the engine's, prompt for vllm",
			Help: "What must fit before a request is admitted: its first chunk, its prompt, " +
				"or the prompt with an estimate or the maximum of its output; ratio is SGLang's kind of maximum.",
			Real: RealFlags{VLLM: "--scheduler-reserve-full-isl", SGLang: "--schedule-conservativeness"},
		}, func(s *Scenario) *engine.Admission { return &s.KVAdmission },
			engine.AdmitChunk, engine.AdmitPrompt, engine.AdmitEstimate, engine.AdmitMax, engine.AdmitRatio),
		Knob{Name: "default_max_tokens", Label: "Default max tokens", Unit: "tokens", Default: "2048", Min: 1, Max: mostTokens,
			Help: "The output that admission plans for when a request has no max_tokens of its own.",
		}.integer(func(s *Scenario) *int { return &s.DefaultMaxTokens }),
		Knob{Name: "admit_ttft", Label: "Admit within", Default: "0, off",
			Help: "A request whose first token is predicted later than this is rejected on arrival.",
		}.duration(func(s *Scenario) *time.Duration { return &s.AdmitTTFT }),
		Knob{Name: "max_num_queued_reqs", Label: "Request cap", Unit: "requests", Default: "0, no cap", Max: mostCount,
			Help: "An arrival is rejected when this many requests are already waiting or running.",
			Real: RealFlags{VLLM: "--max-num-queued-reqs", SGLang: "--max-queued-requests"},
		}.integer(func(s *Scenario) *int { return &s.MaxNumQueuedReqs }),
		Knob{Name: "max_num_queued_tokens", Label: "Token cap", Unit: "tokens", Default: "0, no cap", Max: mostCount,
			Help: "An arrival is rejected when the prompts of requests still without a first token add up to this.",
			Real: RealFlags{VLLM: "--max-num-queued-tokens"},
		}.integer(func(s *Scenario) *int { return &s.MaxNumQueuedTokens }),
	}
}

func trafficKnobs() []*Knob {
	return []*Knob{
		Knob{Name: "load", Label: "Load", Unit: "×", Default: "1", Min: 0.001, Max: 1e6,
			Help: "Multiplies the arrival rate: at 2 the same requests come in half the time.",
		}.float(func(s *Scenario) *float64 { return &s.Load }),
		Knob{Name: "users", Label: "Users", Unit: "×", Default: "1", Min: 0.01, Max: 1e6,
			Help: "Multiplies the people: at 2 there are twice the sessions, or twice the requests of a trace " +
				"without any, in the same time and with prefixes of their own.",
		}.float(func(s *Scenario) *float64 { return &s.Users }),
		Knob{Name: "concurrency", Label: "Concurrency", Unit: "clients", Default: "0, recorded arrivals", Max: mostCount,
			Help: "Closed loop: this many clients each start the next request, or the next session with think times, " +
				"when their last one ends.",
		}.integer(func(s *Scenario) *int { return &s.Concurrency }),
		Knob{Name: "wait_for_answers", Label: "Wait for answers", Default: "on",
			Help: "Whether a turn with a think time waits for the answer before it; if off, it is sent when it was recorded.",
		}.boolean(func(s *Scenario) *engine.Switch { return &s.WaitForAnswers }),
		choice(Knob{Name: "after_failure", Label: "After a failed turn", Default: string(StopSession),
			Help: "Whether the turns that wait for a rejected, timed-out or failed one are never sent, or go on without it.",
		}, func(s *Scenario) *AfterFailure { return &s.AfterFailure }, StopSession, ContinueSession),
		Knob{Name: "turns_continue", Label: "Turns continue", Default: "on if the sessions' prompts mostly grow",
			Help: "Where hash ids do not tell, whether a turn with a think time and a longer prompt " +
				"begins with the tokens of one before it.",
		}.boolean(func(s *Scenario) *engine.Switch { return &s.TurnsContinue }),
		Knob{Name: "ttft_timeout", Label: "TTFT timeout", Default: "0, none",
			Help: "Clients give up when no first token has come within this time.",
		}.duration(func(s *Scenario) *time.Duration { return &s.TTFTTimeout }),
		Knob{Name: "timeout", Label: "Timeout", Default: "0, none",
			Help: "Clients give up when the last token has not come within this time.",
		}.duration(func(s *Scenario) *time.Duration { return &s.Timeout }),
		Knob{Name: "hash_block_size", Label: "Hash block", Unit: "tokens", Default: "512, unless the trace's lengths show otherwise", Min: 1, Max: mostTokens,
			Help: "How many prompt tokens each of the trace's hash ids stands for.",
		}.integer(func(s *Scenario) *int { return &s.HashBlockSize }),
		Knob{Name: "seed", Label: "Seed", Default: "0", Max: 1 << 53,
			Help: "Seeds whatever is random, such as sample traffic and which drafts are accepted; the same seed gives the same result.",
		}.integer(func(s *Scenario) *int { return &s.Seed }),
	}
}

func fleetKnobs() []*Knob {
	return []*Knob{
		Knob{Name: "replicas", Label: "Replicas", Default: "1", Min: 1, Max: mostReplicas,
			Help: "How many engines serve the traffic, not counting prefill replicas.",
		}.integer(func(s *Scenario) *int { return &s.Replicas }),
		choice(Knob{Name: "router", Label: "Router", Default: string(RoundRobin),
			Help: "How requests are spread over the replicas.",
		}, func(s *Scenario) *Router { return &s.Router }, RoundRobin, LeastLoaded, PrefixAware, PromptLength,
			SessionAffinity),
		Knob{Name: "long_replicas", Label: "For long prompts", Unit: "replicas", Default: "a quarter, at least 1", Min: 1, Max: mostReplicas,
			Help: "Under the prompt-length router, how many replicas are kept for long prompts.",
		}.integer(func(s *Scenario) *int { return &s.LongReplicas }),
		Knob{Name: "prefill_replicas", Label: "Prefill replicas", Default: "0, no split", Max: mostReplicas,
			Help: "Further replicas that only prefill, and hand each request's KV to one of the others.",
		}.integer(func(s *Scenario) *int { return &s.PrefillReplicas }),
		Knob{Name: "prefill_max_num_batched_tokens", Label: "Prefill budget", Unit: "tokens", Default: "as the other replicas", Min: 1, Max: 2 * mostTokens,
			Help: "The budget of a prefill replica.",
		}.integer(func(s *Scenario) *int { return &s.PrefillMaxNumBatchedTokens }),
		Knob{Name: "prefill_max_num_seqs", Label: "Prefill max seqs", Unit: "slots", Default: "as the other replicas", Min: 1, Max: mostSeqs,
			Help: "The most requests that run at once on a prefill replica.",
		}.integer(func(s *Scenario) *int { return &s.PrefillMaxNumSeqs }),
		Knob{Name: "prefill_tensor_parallel_size", Label: "Prefill tensor parallel", Unit: "GPUs", Default: "as the other replicas", Min: 1, Max: 64,
			Help: "How many GPUs a prefill replica has.",
		}.integer(func(s *Scenario) *int { return &s.PrefillTensorParallelSize }),
		Knob{Name: keyPrefillGPU, Label: "Prefill GPU", Default: "as the other replicas", Choices: deploy.GPUNames,
			Help: "The GPU of the prefill replicas: a catalogue name, or the path of a file that describes one.",
		}.source(func(s *Scenario) *Source { return &s.PrefillGPU }),
		Knob{Name: "kv_transfer_gbps", Label: "KV link", Unit: "Gbit/s", Default: "200", Min: 0.001, Max: 1e6,
			Help: "The bandwidth out of each prefill replica, shared by its hand-offs in flight.",
		}.float(func(s *Scenario) *float64 { return &s.KVTransferGbps }),
		Knob{Name: "kv_transfer_concurrency", Label: "Hand-offs", Unit: "at once", Default: "4", Min: 1, Max: 1024,
			Help: "The most hand-offs in flight from each prefill replica; the rest queue, holding their blocks.",
		}.integer(func(s *Scenario) *int { return &s.KVTransferConcurrency }),
		Knob{Name: "lose_replica_at", Label: "Lose a replica at", Default: "0, never",
			Help: "At this moment of the replay the first replica dies: its streams fail and its other requests are routed again.",
		}.duration(func(s *Scenario) *time.Duration { return &s.LoseReplicaAt }),
		Knob{Name: "add_replica_at", Label: "Add a replica at", Default: "0, never",
			Help: "At this moment of the replay one more replica is started, with a cold cache.",
		}.duration(func(s *Scenario) *time.Duration { return &s.AddReplicaAt }),
		Knob{Name: "replica_startup", Label: "Start-up", Default: "1m",
			Help: "How long a replica that is added, scheduled or autoscaled takes before it serves.",
		}.optionalDuration(func(s *Scenario) *OptionalDuration { return &s.ReplicaStartup }),
	}
}

func executorKnobs() []*Knob {
	return []*Knob{
		choice(Knob{Name: "executor", Label: "Run on", Default: string(ExecutorModel),
			Help: "Where times come from: a model of the GPU, a constant, the local GPU, a running server, " +
				"or an installed engine that Tailroom starts.",
		}, func(s *Scenario) *Executor { return &s.Executor },
			ExecutorModel, ExecutorFixed, ExecutorCUDA, ExecutorServer, ExecutorLocal),
		Knob{Name: "step_ms", Label: "Fixed step", Unit: "ms", Default: "10", Min: 0.001, Max: 600_000,
			Help: "The length of every step under the fixed executor.",
		}.float(func(s *Scenario) *float64 { return &s.StepMS }),
		Knob{Name: "step_scale", Label: "Step scale", Unit: "×", Default: "1", Min: 0.1, Max: 100,
			Help: "Multiplies the model's step times, to rehearse a slower or faster GPU.",
		}.float(func(s *Scenario) *float64 { return &s.StepScale }),
		Knob{Name: "overhead", Label: "TTFT overhead", Default: "the step-time model's; 0 under fixed",
			Help: "Front-end and network time, added to every TTFT.",
		}.optionalDuration(func(s *Scenario) *OptionalDuration { return &s.Overhead }),
		Knob{Name: "front_end_per_request", Label: "Front end per request",
			Default: "the step-time model's; 0 if overhead is given",
			Help:    "The API server's work on each request before the scheduler sees it; a burst queues for it.",
		}.optionalDuration(func(s *Scenario) *OptionalDuration { return &s.FrontEndPerRequest }),
		Knob{Name: "front_end_per_token", Label: "Front end per token",
			Default: "the step-time model's; 0 if overhead is given",
			Help:    "The API server's further work on each token of a prompt, which is mostly tokenising.",
		}.optionalDuration(func(s *Scenario) *OptionalDuration { return &s.FrontEndPerToken }),
		Knob{Name: "profile", Label: "Profile", Default: "none",
			Help: "A calibration profile for the step-time model, as tailroom calibrate writes it.",
		}.source(func(s *Scenario) *Source { return &s.Profile }),
		Knob{Name: "url", Label: "Server URL", Default: "none",
			Help: "The OpenAI-compatible endpoint that the server executor sends to.",
		}.text(func(s *Scenario) *string { return &s.URL }, checkURL),
		choice(Knob{Name: "server_api", Label: "Server API", Default: "completions, unless the URL names chat",
			Help: "Which API the server executor uses; only completions take prompts of an exact length.",
		}, func(s *Scenario) *ServerAPI { return &s.ServerAPI }, Completions, Chat),
		Knob{Name: "served_model_name", Label: "Served name", Default: "the first that the server lists",
			Help: "The model name that the server executor asks for.",
		}.text(func(s *Scenario) *string { return &s.ServedModelName }, func(string) error { return nil }),
	}
}
