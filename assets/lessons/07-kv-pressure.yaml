title: KV pressure and preemption
summary: Replies grow after they are admitted, and the pool does not.
recipe:
  seed: 7
  duration: 7m
  classes:
    - name: reasoning
      arrivals: {size: 50, every: 3m, over: 5s}
      input: {mean: 500, sd: 150, max: 1000}
      output: {min: 1500, max: 2500}
      max_tokens: 2500
scenario:
  model: llama-3.1-8b
  gpu: l40s
  num_gpu_blocks_override: 4000
  max_num_batched_tokens: 2048
  max_num_seqs: 128
  enable_prefix_caching: false
story: |
  Every token of a running request keeps its keys and values in the KV pool, which here holds {start kv_tokens} tokens.
  A request is admitted when its prompt fits. These prompts are short, so all of them get in, and TTFT looks
  excellent: {start ttft.p50} at the median.

  Then the replies grow to four times the length of their prompts. When no block is left, the engine preempts a request:
  it throws away that request's KV, and computes it all again later.
question:
  ask: The usual gap between tokens is {start itl.p50}. How long does the unluckiest reply stop in mid-sentence?
  figure: start itl.max
  over: start itl.p50
  choices:
    - {text: For a few steps, below: 10}
    - {text: "For tens of steps, while it is computed again", below: 150}
    - {text: For hundreds of steps or more}
  because: |
    For {start itl.max}. The recompute is quick, but it cannot start until other replies finish and free their blocks.
    There were {start preemptions} preemptions, and {start recomputed} tokens were computed twice.
task: Let no reply freeze once it has begun, without running so few at once that the queue takes for ever.
knobs: [max_num_seqs, kv_admission, watermark]
goal: [itl.max=1s, e2e.max=3m]
hint: Admit a request for the size that it will reach, not the size that it has. Either count slots with that in mind, or change what admission checks.
solution: {kv_admission: max}
takeaway: |
  Preemptions went from {start preemptions} to {yours preemptions}, and the worst gap from {start itl.max} to {yours itl.max}.
  The pool is no larger, so the waiting moved to the front door: p99 TTFT went from {start ttft.p99} to {yours ttft.p99}.
  There it wastes no work, and a router can see it. To remove it takes more KV, from an FP8 cache or another GPU.
charts: [itl, ttft, headroom]
