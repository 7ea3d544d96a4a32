data: data.csv
sampler: {chains: 2, iter_warmup: 200, iter_sampling: 200}
models:
  a: {stan: regression.stan, inputs: {X: [x], sigma: 1, prior_scale: 2}}
