title: The mean hides the tail
summary: A few very slow requests leave the average looking healthy.
recipe:
  seed: 2
  duration: 10m
  classes:
    - arrivals: {rate: 8}
      input: {mean: 400, sd: 200, max: 1500}
      output: {mean: 200, sd: 80, max: 600}
    - start: 60s
      arrivals: {size: 100, every: 4m, over: 2s}
      input: {mean: 200, sd: 80, max: 600}
      output: {mean: 200, sd: 80, max: 600}
scenario:
  model: llama-3.1-8b
  gpu: h100
  max_num_batched_tokens: 2048
  max_num_seqs: 40
story: |
  The dashboard for this service shows one line, mean TTFT. Over {start offered} requests it reads
  {start ttft.mean}, well inside a target of half a second. Yet every few minutes somebody complains.

  A mean shares each bad wait out among everyone, though nobody waits a share of someone else's delay.
  A percentile names a real request: p99 is the wait that the slowest one in a hundred reached or passed.
question:
  ask: The mean is {start ttft.mean}. What is p99?
  figure: start ttft.p99
  over: start ttft.mean
  choices:
    - {text: Up to twice the mean, below: 2}
    - {text: Two to eight times the mean, below: 8}
    - {text: More than eight times the mean}
  because: |
    It is {start ttft.p99}, while the median is {start ttft.p50}. The mean describes neither group.
    The slow requests come in clumps, whenever a burst takes all {start max_num_seqs} slots.
task: Make the target true for 99 users in 100, and not just on average.
knobs: [max_num_batched_tokens, max_num_seqs]
goal: [ttft.p99=500ms, itl.p99=30ms]
hint: The chart of causes says what the waiting requests lacked. More of anything else will not help.
solution: {max_num_seqs: 256}
takeaway: |
  p99 fell from {start ttft.p99} to {yours ttft.p99}, and the median went from {start ttft.p50} to {yours ttft.p50}.
  Most users will notice nothing, and the complaints will stop. Someone who sends fifty requests a day meets
  the p99 about every other day, so set targets and alerts on percentiles.
charts: [ttft, causes, waiting]
