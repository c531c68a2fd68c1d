description: Short questions with answers of thousands of tokens, so that decode and KV are the work.
seed: 1
duration: 10m
classes:
  - arrivals: {process: poisson, rate: 1.2}
    input: {mean: 200, sd: 120, max: 1000}
    output: {mean: 3500, sd: 1500, max: 12000}
