title: A long prompt stalls the streams
summary: Everyone in a step waits for its largest piece of work.
recipe:
  seed: 5
  duration: 5m
  classes:
    - name: chat
      arrivals: {rate: 6}
      input: {mean: 200, sd: 100, max: 800}
      output: {mean: 400, sd: 150, max: 1000}
    - name: documents
      start: 10s
      arrivals: {process: constant, rate: 0.1}
      input: {min: 14000, max: 16000}
      output: {mean: 100, sd: 30}
scenario:
  model: llama-3.1-8b
  gpu: h100
  max_num_batched_tokens: 16384
  max_num_seqs: 128
story: |
  Chat replies are streaming at a token every {start chat:itl.p50}. Every ten seconds someone pastes in a document
  of about 15,000 tokens.

  The budget is {start max_num_batched_tokens}, so the engine takes the whole document in one step. The streams are in
  that step too, and none of them gets its token until the step is over.
question:
  ask: The usual gap is {start chat:itl.p50}. How long is the worst gap that a chat user sees?
  figure: start chat:itl.max
  over: start chat:itl.p50
  choices:
    - {text: Two or three times as long, below: 5}
    - {text: About ten times as long, below: 25}
    - {text: Dozens of times as long}
  because: |
    It is {start chat:itl.max}, long enough to see the text freeze. Such gaps are so few that p99 is still {start chat:itl.p99}.
    Press Steps and jump to the longest step to see it.
task: Keep the streams moving, and still answer the documents promptly.
knobs: [max_num_batched_tokens, long_prefill_token_threshold]
goal: [chat:itl.max=80ms, documents:ttft.max=1s, chat:ttft.p99=150ms]
hint: A smaller budget cuts the document into chunks, but new chats then queue behind it. A cap on each request's chunk leaves them room.
solution: {long_prefill_token_threshold: 768}
takeaway: |
  The worst chat gap fell from {start chat:itl.max} to {yours chat:itl.max}. The documents paid: their median TTFT went
  from {start documents:ttft.p50} to {yours documents:ttft.p50}. Chunking removes no work. It trades one long freeze for many short ones,
  so chat's p99 gap is now {yours chat:itl.p99}.
charts: [itl, ttft, step_time]
