title: Conversations
description: Chats and agents resend their history behind shared system prompts, so the prefix cache does most of the prefill.
recipe:
  seed: 4
  duration: 10m
  classes:
    - name: chat
      arrivals: {process: poisson, rate: 1.5}
      prefix: {tokens: 1024, groups: 8, skew: 1}
      turns: {count: {dist: exponential, mean: 4, max: 20}, gap: 20s, max_context: 16000}
      input: {mean: 120, sd: 120, max: 2000}
      output: {mean: 260, sd: 160, max: 1200}
    - name: agents
      arrivals: {process: poisson, rate: 0.15}
      prefix: {tokens: 4096, groups: 2}
      turns: {count: {min: 5, max: 20}, gap: 6s, max_context: 40000}
      input: {mean: 900, sd: 900, max: 8000}
      output: {mean: 140, sd: 100, max: 800}
scenario:
  model: llama-3.1-8b
  gpu: h100
  max_num_batched_tokens: 2048
  max_num_seqs: 256
  slo: [ttft.p99=500ms, tpot.p99=30ms]
