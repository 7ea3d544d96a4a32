// Normal regression with a known noise scale, so that every score has a closed form.
data {
  int<lower=1> N;
  int<lower=0> K;
  matrix[N, K] X;
  vector[N] y;
  real<lower=0> sigma;
  real<lower=0> prior_scale;
}
parameters {
  vector[K] beta;
}
model {
  beta ~ normal(0, prior_scale);
  y ~ normal(X * beta, sigma);
}
generated quantities {
  vector[N] mu = X * beta;
  vector[N] log_lik;
  vector[N] y_rep;
  for (n in 1 : N) {
    log_lik[n] = normal_lpdf(y[n] | mu[n], sigma);
    y_rep[n] = normal_rng(mu[n], sigma);
  }
}
