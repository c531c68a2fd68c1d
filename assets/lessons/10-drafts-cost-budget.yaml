title: Drafts cost budget
summary: Speculative decoding speeds the streams up with tokens that a prompt was counting on.
trace: sample:drafts-take-the-budget
story: |
  With speculative decoding, a small draft model guesses a reply's next tokens, and the large model checks them all in one step.
  Here it makes {start num_speculative_tokens} guesses, called drafts, and we assume that a stream then gets {start acceptance_length}
  tokens from a step. A chat reply takes {start short:tpot.p50} a token.

  Every minute, 280 chats begin together. There are {start max_num_seqs} slots, and {start headroom} of the KV pool is always free.
  Yet the slowest documents wait {start long:ttft.p95} for their first token.
question:
  ask: Without the drafts, replies are slower and hold their slots for longer. What does that do to the documents' wait?
  trial: {num_speculative_tokens: 0}
  figure: trial long:ttft.p95
  over: start long:ttft.p95
  choices:
    - {text: It falls to a fraction, below: 0.5}
    - {text: It stays about the same, below: 1.25}
    - {text: "It grows, since the replies take longer"}
  because: |
    It falls to {trial long:ttft.p95}, though the median reply now takes {trial short:tpot.p50} a token. A draft costs one token of the budget,
    whether it is accepted or wasted. At four tokens each, 256 streams take all {start max_num_batched_tokens}, and no prompt can start.
task: Answer the documents within two seconds, and keep all but the slowest replies under 20 ms a token.
knobs: [num_speculative_tokens, prefill_floor]
goal: [long:ttft.p95=2s, tpot.p99=20ms]
hint: A floor makes streams skip steps. Try fewer drafts, since the last one is wasted most often.
solution: {num_speculative_tokens: 2}
takeaway: |
  The documents now wait {yours long:ttft.p95}, and the median reply takes {yours short:tpot.p50} a token. When you add drafts, count each stream
  as its drafts plus one, and keep the budget well above that. Acceptance is assumed here, so take yours from your server's metrics.
charts: [ttft, causes, allocation]
