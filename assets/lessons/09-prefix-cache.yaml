title: The fastest prefill is none
summary: A shared prefix is free only on the replica that has seen it.
recipe:
  seed: 9
  duration: 4m
  classes:
    - name: agents
      arrivals: {rate: 8}
      prefix: {tokens: 8192, groups: 48}
      input: {mean: 200, sd: 80, max: 500}
      output: {mean: 100, sd: 40, max: 300}
scenario:
  model: llama-3.1-8b
  gpu: h100
  num_gpu_blocks_override: 9000
  max_num_batched_tokens: 4096
  replicas: 4
story: |
  Each of 48 agents starts every request with its own 8,000 tokens of instructions. An engine keeps the KV of
  recent prompts, and skips any opening that it has already computed.

  There are {start replicas} replicas, and requests are dealt out in turn. Each pool holds {start kv_tokens} tokens, about
  a third of all the instructions. The cache supplies {start hit_rate} of prompt tokens, and the median TTFT is {start ttft.p50}.
question:
  ask: Double the fleet to {trial replicas} replicas, which doubles the KV. What happens to the share that comes from the cache?
  trial: {replicas: 8}
  figure: trial hit_rate
  over: start hit_rate
  choices:
    - {text: It does not rise, below: 1.15}
    - {text: It rises by about half, below: 1.7}
    - {text: It about doubles}
  because: |
    It goes from {start hit_rate} to {trial hit_rate}. Every replica still meets every agent, so each new pool fills with
    copies of the same prefixes and evicts them just as fast.
task: With the same four replicas, give four users in five a first token within 100 ms.
knobs: [router, max_num_batched_tokens]
goal: [ttft.p80=100ms]
hint: Together the pools could hold every agent's instructions once. Send each agent to the replica that already has them.
solution: {router: prefix-aware}
takeaway: |
  The cache now supplies {yours hit_rate} of prompt tokens, and the median TTFT is {yours ttft.p50}, on the same GPUs.
  When TTFT rises and the prompts are no longer, look at the hit rate before buying hardware.
charts: [ttft, hit_rate, allocation]
