description: Chat-sized requests arriving independently, eight a second for five minutes.
seed: 1
duration: 5m
classes:
  - arrivals: {process: poisson, rate: 8}
    input: {mean: 800, sd: 600, max: 4000}
    output: {mean: 250, sd: 180, max: 2000}
