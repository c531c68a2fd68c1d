title: Total speed and each user's
summary: A bigger batch makes the GPU more productive and every reply slower.
recipe:
  seed: 4
  classes:
    - name: chat
      count: 2500
      input: {mean: 500, sd: 200, max: 1500}
      output: {mean: 500, sd: 200, max: 1200}
scenario:
  model: llama-3.1-8b
  gpu: h100
  max_num_batched_tokens: 2048
  max_num_seqs: 512
  concurrency: 8
story: |
  "Tokens per second" can mean what the GPU produces for everyone, which sets the cost, or what one reader
  sees, which sets how it feels.

  Here {start concurrency} clients each send a new request as soon as their last one ends. Together they get
  {start throughput} tokens a second, and each sees {start speed}.
question:
  ask: With {trial concurrency} clients, eight times as many, what happens to the speed that each one sees?
  trial: {concurrency: 64}
  figure: trial speed
  over: start speed
  choices:
    - {text: It falls to about an eighth, below: 0.25}
    - {text: "It falls, but by far less than that", below: 0.95}
    - {text: It does not fall}
  because: |
    Each goes from {start speed} to {trial speed} tokens a second, and the total from {start throughput} to {trial throughput}.
    A step reads the weights once for the whole batch. Only each sequence's own KV and arithmetic come on top.
task: Find a number of clients that makes the GPU earn its keep while the median user still gets 60 tokens a second.
knobs: [concurrency]
goal: [throughput=7500, tpot.p50=16.6ms]
hint: Each doubling buys less throughput than the one before, and costs more of each user's speed. Try between 64 and 256.
solution: {concurrency: 112}
takeaway: |
  {yours concurrency} clients get {yours throughput} tokens a second in all, and {yours speed} each.
  Past this point the total flattens and only the waiting grows. A throughput figure means little until it says
  what speed each user had at the time.
charts: [tpot, speed, step_time]
