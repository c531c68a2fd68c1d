title: The two clocks
summary: A reply has a wait and a pace, and different things set them.
recipe:
  seed: 1
  duration: 4m
  classes:
    - name: chat
      arrivals: {rate: 1}
      input: {mean: 6000, sd: 600, min: 4500, max: 7500}
      output: {mean: 150, sd: 40, min: 40}
scenario:
  model: llama-3.1-8b
  gpu: h100
  max_num_batched_tokens: 64
  max_num_seqs: 32
story: |
  Someone who asks a model a question watches two clocks. The first runs until anything appears: the time to
  first token, TTFT. The second ticks between the tokens that follow: the inter-token latency, ITL.

  Behind the first is prefill, in which the engine reads the prompt, as many tokens in a step as its budget
  allows. Behind the second is decode, which gives each running reply one token a step.

  Here the prompts are long and the budget is only {start max_num_batched_tokens} tokens. The median user waits
  {start ttft.p50}, and then gets a token every {start itl.p50}.
question:
  ask: Double the budget to {trial max_num_batched_tokens}. TTFT should fall. What happens to the median gap between tokens?
  trial: {max_num_batched_tokens: 128}
  figure: trial itl.p50
  over: start itl.p50
  choices:
    - {text: It about halves as well, below: 0.6}
    - {text: It changes far less than TTFT does, below: 1.4}
    - {text: It about doubles}
  because: |
    The median TTFT went from {start ttft.p50} to {trial ttft.p50}, while the median gap stayed near {trial itl.p50}.
    A small step spends its time reading the weights from memory, so a few more tokens ride along almost free.
task: Bring the first token forward without spoiling the pace.
knobs: [max_num_batched_tokens]
goal: [ttft.p95=450ms, itl.p99=30ms]
hint: Keep raising the budget and watch the right-hand end of the ITL curve. Somewhere the extra tokens stop being free.
solution: {max_num_batched_tokens: 512}
takeaway: |
  With a budget of {yours max_num_batched_tokens}, p95 TTFT is {yours ttft.p95} and p99 ITL is {yours itl.p99}.
  One knob moved both clocks, by different amounts and in opposite directions. Any single number for
  "latency" would have hidden that, so give each clock a target of its own.
charts: [ttft, itl, step_time]
