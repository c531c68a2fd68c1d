title: Drafts take the budget
description: With three drafts each, 256 streams take all of a budget of 1,024, so documents wait while slots are free.
recipe:
  seed: 1
  duration: 6m
  classes:
    - start: 10s
      arrivals: {process: burst, size: 280, every: 1m, over: 2s}
      input: {mean: 40, sd: 20, max: 200}
      output: {dist: normal, mean: 1200, sd: 80}
    - arrivals: {process: gamma, rate: 0.5, cv: 0.5}
      input: {min: 4096, max: 5500}
      output: {mean: 50, sd: 25, max: 200}
scenario:
  model: llama-3.1-8b
  gpu: h100
  max_num_batched_tokens: 1024
  max_num_seqs: 512
  num_speculative_tokens: 3
  slo: [long:ttft.p95=2s, tpot.p99=20ms]
