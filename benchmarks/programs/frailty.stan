// Counts with a gamma frailty for each row.
data {
  int<lower=1> N;
  vector[N] x;
  array[N] int<lower=0> y;
}
parameters {
  real a;
  real b;
  real<lower=0> shape;
  vector<lower=0>[N] frailty;
}
model {
  a ~ normal(0, 3);
  b ~ normal(0, 1);
  shape ~ gamma(3, 1);
  frailty ~ gamma(shape, shape);
  y ~ poisson(frailty .* exp(a + b * x));
}
