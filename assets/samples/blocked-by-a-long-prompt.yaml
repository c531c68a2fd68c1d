title: Blocked by a long prompt
description: Now and then a 60k-token prompt takes the whole budget, and short requests queue behind it for seconds.
recipe:
  seed: 1
  duration: 10m
  classes:
    - arrivals: {rate: 1}
      input: {mean: 200, sd: 100, max: 1000}
      output: {mean: 100, sd: 50, max: 400}
    - start: 30s
      arrivals: {process: constant, rate: 0.0125}
      input: 60000
      output: 50
scenario:
  model: llama-3.1-8b
  gpu: a100-80gb
  max_num_batched_tokens: 4096
  slo: ["short:ttft.p95=2s", "long:ttft.p95=30s"]
