description: One request on an idle server, for the best latency a deployment can give.
classes:
  - count: 1
    input: 1024
    output: 256
