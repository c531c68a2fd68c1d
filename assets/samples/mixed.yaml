title: Mixed traffic
description: Short chats, long documents and long generations share one GPU at a comfortable load.
recipe:
  seed: 2
  duration: 10m
  classes:
    - name: chat
      arrivals: {process: poisson, rate: 8}
      input: {mean: 500, sd: 400, max: 3500}
      output: {mean: 220, sd: 150, max: 1200}
    - name: documents
      arrivals: {process: poisson, rate: 0.6}
      input: {mean: 11000, sd: 5000, min: 4096, max: 32000}
      output: {mean: 180, sd: 90, max: 800}
    - name: generations
      arrivals: {process: poisson, rate: 0.6}
      input: {mean: 250, sd: 150, max: 1500}
      output: {mean: 2500, sd: 1200, max: 8000}
scenario:
  model: llama-3.1-8b
  gpu: h100
  max_num_batched_tokens: 2048
  max_num_seqs: 256
  slo: [chat:ttft.p95=1500ms, documents:ttft.p95=3s, itl.p90=50ms]
