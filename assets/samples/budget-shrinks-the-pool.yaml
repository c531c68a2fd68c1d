title: A larger budget, a smaller pool
description: On a 24 GB card a budget of 8192 takes its activations out of the KV pool, and first tokens come later than at 2048.
recipe:
  seed: 1
  duration: 5m
  classes:
    - arrivals: {rate: 1.72}
      input: {min: 1500, max: 2500}
      output: {min: 200, max: 300}
scenario:
  model: qwen3-8b
  gpu: rtx-4090
  max_num_batched_tokens: 8192
  max_model_len: 8192
