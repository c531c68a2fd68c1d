title: Frozen streams
description: An engine that runs prompts first gets six long ones a second, and 250 streams stop until they are done.
recipe:
  seed: 1
  classes:
    - name: streams
      count: 250
      arrivals: {over: 5s}
      input: {mean: 100, sd: 30, max: 400}
      output: {min: 900, max: 1100}
      max_tokens: 1100
    - name: documents
      start: 8s
      end: 32s
      arrivals: {rate: 6}
      input: {min: 3000, max: 6000}
      output: 1
      max_tokens: 1
scenario:
  model: qwen2.5-14b
  gpu: h200
  engine: sglang
  slo: ["streams:itl.max=1s", "documents:ttft.p95=30s"]
