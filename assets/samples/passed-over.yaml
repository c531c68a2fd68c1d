title: Passed over
description: Cached requests have the better priority and keep the slots busy, so the median is quick while one in twenty waits half a minute.
recipe:
  seed: 1
  duration: 5m
  classes:
    - name: cached
      priority: 0
      arrivals: {rate: 19}
      prefix: {tokens: 4096, groups: 4}
      input: {mean: 60, sd: 30, max: 300}
      output: {mean: 150, sd: 60, max: 500}
    - name: uncached
      priority: 1
      arrivals: {rate: 1}
      input: {min: 1500, max: 2500}
      output: {mean: 150, sd: 60, max: 500}
scenario:
  model: llama-3.1-8b
  gpu: h100
  max_num_seqs: 64
  concurrency: 100
  scheduling_policy: priority
