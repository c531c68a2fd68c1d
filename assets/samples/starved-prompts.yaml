title: Starved prompts
description: Waves of long generations take nearly all of a tight batch budget, so documents are prefilled a few tokens a step.
recipe:
  seed: 1
  duration: 12m
  classes:
    - start: 10s
      arrivals: {process: burst, size: 240, every: 1m, over: 8s}
      input: {mean: 40, sd: 20, max: 200}
      output: {dist: normal, mean: 1500, sd: 120}
    - arrivals: {process: gamma, rate: 0.5, cv: 0.5}
      input: {min: 4096, max: 5500}
      output: {mean: 50, sd: 25, max: 200}
scenario:
  model: llama-3.1-8b
  gpu: h100
  max_num_batched_tokens: 256
  max_num_seqs: 256
  slo: [long:ttft.p95=2s, itl.p99=50ms]
