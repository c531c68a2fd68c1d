title: One token a step
description: 255 streams leave one token of a budget of 256, so a 32k prompt takes five times the steps that it would alone.
recipe:
  seed: 1
  classes:
    - count: 255
      input: 1
      output: 500
    - start: 40ms
      count: 1
      input: 32000
      output: 10
scenario:
  model: llama-3.1-8b
  gpu: h100
  max_num_batched_tokens: 256
  max_num_seqs: 256
