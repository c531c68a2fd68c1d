title: Decodes starve a long prompt
summary: When streams use up the budget, a prompt creeps forward on the leftovers.
recipe:
  seed: 6
  duration: 3m
  classes:
    - name: chat
      arrivals: {size: 250, every: 45s, over: 2s}
      input: {mean: 30, sd: 10, max: 100}
      output: {mean: 1500, sd: 100, max: 2000}
    - name: documents
      start: 4s
      arrivals: {process: constant, rate: 0.0222222}
      input: 8000
      output: 50
scenario:
  model: llama-3.1-8b
  gpu: h100
  max_num_batched_tokens: 256
  max_num_seqs: 256
story: |
  This engine was tuned for smooth streams, with a budget of {start max_num_batched_tokens} tokens a step. A class of 250 students
  starts long replies together, and each reply takes one token of every step.

  Then the teacher sends a document of 8,000 tokens. It is admitted at once, since there is a slot and plenty of KV.
  It gets whatever the streams leave. Its first token takes up to {start documents:ttft.max}.
question:
  ask: A prefill floor sets tokens aside for prompts before the streams are served. With a floor of {trial prefill_floor}, how much sooner does the document get its first token?
  trial: {prefill_floor: 32}
  figure: start documents:ttft.max
  over: trial documents:ttft.max
  choices:
    - {text: "Barely: 32 tokens is only an eighth of the budget", below: 1.5}
    - {text: About twice as soon, below: 3}
    - {text: Several times sooner}
  because: |
    It takes up to {trial documents:ttft.max} in place of {start documents:ttft.max}. What counts is how the floor compares with the
    leftovers, and those were six tokens a step.
task: Answer the document within two seconds, and never let a stream pause for more than 50 ms.
knobs: [prefill_floor]
goal: [documents:ttft.max=2s, chat:itl.max=50ms]
hint: Streams that no longer fit take turns to skip a step. Up to half the budget, none skips twice running.
solution: {prefill_floor: 112}
takeaway: |
  With a floor of {yours prefill_floor} the document takes up to {yours documents:ttft.max}, and the worst gap in a stream went from {start chat:itl.max} to
  {yours chat:itl.max}. This starvation needs a budget close to the number of streams. vLLM gets the floor from
  Tailroom's plug-in. With stock flags the cure is to keep the budget well above the slots. "Copy launch command", under Tools,
  offers both.
charts: [itl, causes, allocation]
