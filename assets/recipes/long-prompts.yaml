description: Documents of 8,000 to 24,000 tokens with short answers, so that prefill is the work.
seed: 1
duration: 15m
classes:
  - arrivals: {process: poisson, rate: 0.8}
    input: {min: 8000, max: 24000}
    output: {mean: 150, sd: 80, max: 600}
