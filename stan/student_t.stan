// Linear regression with Student-t errors, on standardised predictors.
data {
  int<lower=1> N;
  int<lower=1> K;
  matrix[N, K] X;
  vector[N] y;
  real<lower=1> nu;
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
  y ~ student_t(nu, alpha + X * beta, sigma);
}
