description: A quiet stream, with 200 requests landing within a second once a minute.
seed: 1
duration: 5m
classes:
  - name: background
    arrivals: {process: poisson, rate: 2}
    input: {mean: 800, sd: 600, max: 4000}
    output: {mean: 250, sd: 180, max: 2000}
  - name: burst
    start: 30s
    arrivals: {process: burst, size: 200, every: 1m, over: 1s}
    input: {mean: 800, sd: 600, max: 4000}
    output: {mean: 250, sd: 180, max: 2000}
