title: Admission thrash
description: Four 100k-token requests hold 90% of the KV pool, and a fifth is admitted on its first chunk, evicted and admitted again.
recipe:
  seed: 1
  classes:
    - name: resident
      count: 4
      arrivals: {over: 32s}
      input: 100000
      output: 2000
    - name: fifth
      start: 45s
      count: 1
      input: 100000
      output: 200
scenario:
  model: llama-3.1-8b
  gpu: h100
  engine: vllm-0.10
  num_gpu_blocks_override: 27778
  enable_prefix_caching: false
