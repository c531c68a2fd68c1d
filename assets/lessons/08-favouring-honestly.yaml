title: Favouring one class, honestly
summary: Priority decides who waits. Admission decides whether they are told.
recipe:
  seed: 8
  duration: 12m
  classes:
    - name: chat
      priority: 0
      arrivals: {rate: 8}
      input: {mean: 300, sd: 150, max: 1000}
      output: {mean: 200, sd: 80, max: 600}
    - name: documents
      priority: 1
      arrivals: {rate: 5.5}
      input: {min: 6000, max: 10000}
      output: {mean: 60, sd: 20}
scenario:
  model: llama-3.1-8b
  gpu: h100
  max_num_batched_tokens: 1024
  max_num_seqs: 256
  ttft_timeout: 60s
story: |
  More work arrives here than one GPU can do, and no setting will change that. In a single queue everyone suffers
  alike: chat's median TTFT is {start chat:ttft.served.p50} among those who get an answer, and {start timed_out} of all clients give up
  after {start ttft_timeout}.

  The business has decided that chat comes first, and chat requests already carry the better priority. The engine is
  not yet looking at it.
question:
  ask: Order the queue by priority. Chat will be quick. How long will a typical document that is served have waited?
  trial: {scheduling_policy: priority}
  figure: trial documents:ttft.served.p50
  over: start documents:ttft.served.p50
  choices:
    - {text: Much less than now, below: 0.6}
    - {text: About as long as now, below: 1.7}
    - {text: Much longer than now}
  because: |
    A median of {trial documents:ttft.served.p50}, against {start documents:ttft.served.p50}. Chat's median falls to {trial chat:ttft.p50}, but the documents' queue
    still grows until its clients give up, and {trial documents:timed_out} of them wait the full {start ttft_timeout} for nothing.
task: Keep chat quick, and give each document one of two things, a first token within ten seconds or a refusal on arrival. Refuse no more than 45% of them.
knobs: [scheduling_policy, admit_ttft]
goal: [chat:ttft.p99=1s, documents:ttft.p99=10s, documents:rejected=45%]
hint: It takes both knobs. "Admit within" turns away a request whose first token is predicted to be later than that. Leave the prediction a margin.
solution: {scheduling_policy: priority, admit_ttft: 7s}
takeaway: |
  Chat's p99 is {yours chat:ttft.p99}. Of the documents, {yours documents:rejected} are refused at once and can go elsewhere, and the rest have a p99 of
  {yours documents:ttft.served.p99}. In all, {yours documents:completed} are served, against {start documents:completed} before.
  The queue had added no capacity, only a minute's delay before the same bad news.
charts: [ttft, outcomes, waiting]
