title: Starved prompts
description: Hundreds of long generations fill a tight batch budget, so documents are prefilled a few tokens a step.
recipe:
  seed: 1
  duration: 10m
  classes:
    - arrivals: {rate: 14}
      input: {mean: 40, sd: 20, max: 200}
      output: {mean: 1000, sd: 400, max: 3000}
    - start: 15s
      arrivals: {rate: 0.5}
      input: {min: 4096, max: 6000}
      output: {mean: 60, sd: 30}
scenario:
  model: llama-3.1-8b
  gpu: h100
  max_num_batched_tokens: 256
  max_num_seqs: 256
