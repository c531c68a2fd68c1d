title: Survivors hide the starved
summary: Requests that never get an answer drop out of most latency figures.
recipe:
  seed: 3
  duration: 5m
  classes:
    - name: chat
      priority: 0
      arrivals: {rate: 18.5}
      input: {mean: 200, sd: 100, max: 800}
      output: {mean: 400, sd: 150, max: 1000}
    - name: reports
      priority: 1
      arrivals: {rate: 2.5}
      input: {mean: 1500, sd: 500, max: 3500}
      output: {mean: 400, sd: 150, max: 1000}
scenario:
  model: llama-3.1-8b
  gpu: h100
  max_num_batched_tokens: 2048
  max_num_seqs: 64
  scheduling_policy: priority
  ttft_timeout: 10s
story: |
  Chat goes ahead of reports here, and clients hang up after {start ttft_timeout} without a first token.
  The server records a TTFT when it sends a first token. A request that never gets one records nothing.

  So the server's histogram holds only the survivors. By that histogram, p95 TTFT is {start ttft.served.p95}.
question:
  ask: Suppose that clients lose patience sooner, and hang up after {trial ttft_timeout}. Nothing else changes. What does the server's p95 do?
  trial: {ttft_timeout: 500ms}
  figure: trial ttft.served.p95
  over: start ttft.served.p95
  choices:
    - {text: It improves, below: 0.8}
    - {text: It stays about the same, below: 1.25}
    - {text: It gets worse}
  because: |
    The server's p95 goes from {start ttft.served.p95} to {trial ttft.served.p95}, while the share of requests that get nothing goes from
    {start never} to {trial never}. Counting everyone who asked, p99 is {trial ttft.p99} then, and {start ttft.p99} now.
task: At present {start reports:never} of reports get no answer. Serve everyone. The goal counts every request, so losing the slow ones cannot meet it.
knobs: [max_num_seqs, ttft_timeout]
goal: [chat:ttft.p99=500ms, reports:ttft.p99=2s]
hint: A longer timeout turns "never" into "very late". Find what the reports are waiting for.
solution: {max_num_seqs: 160}
takeaway: |
  Now {yours never} of requests go unanswered, and the reports' p99 is {yours reports:ttft.p99}.
  Before trusting a latency figure, ask who is missing from it. Tailroom ranks a request with no first token above
  every served one, and a percentile that lands there reads "never".
charts: [ttft, outcomes, waiting]
