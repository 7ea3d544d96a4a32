// Linear regression with normal errors, on standardised predictors.
data {
  int<lower=1> N;
  int<lower=1> K;
  matrix[N, K] X;
  vector[N] y;
}
parameters {
  real alpha;
  vector[K] beta;
  real<lower=0> sigma;
}
model {
  alpha ~ normal(20, 20);
  beta ~ normal(0, 10);
  sigma ~ exponential(0.2);
  y ~ normal(alpha + X * beta, sigma);
}
