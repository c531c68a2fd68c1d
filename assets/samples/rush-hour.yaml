title: Rush hour
description: Chats and documents climb past what one GPU can serve and fall back, and some clients give up waiting.
recipe:
  seed: 3
  duration: 10m
  classes:
    - name: chat
      end: 5m
      arrivals: {process: ramp, rate: 4, to_rate: 33}
      input: &chat-input {mean: 600, sd: 450, max: 3500}
      output: &chat-output {mean: 250, sd: 170, max: 1500}
      patience: &patience {after: 25s, spread: 0.4, share: 0.5}
    - name: chat
      start: 5m
      arrivals: {process: ramp, rate: 33, to_rate: 4}
      input: *chat-input
      output: *chat-output
      patience: *patience
    - name: documents
      arrivals: {process: poisson, rate: 0.6}
      input: {mean: 9000, sd: 4000, min: 4096, max: 28000}
      output: {mean: 200, sd: 100, max: 800}
    - name: generations
      arrivals: {process: poisson, rate: 0.3}
      input: {mean: 250, sd: 150, max: 1500}
      output: {mean: 2500, sd: 1200, max: 8000}
scenario:
  model: llama-3.1-8b
  gpu: h100
  max_num_batched_tokens: 4096
  max_num_seqs: 256
  slo: [chat:ttft.p95=1s]
