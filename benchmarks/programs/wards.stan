// A logistic regression with an intercept and a slope for each ward.
data {
  int<lower=1> N;
  int<lower=1> J;
  array[N] int<lower=1, upper=J> ward;
  vector[N] x;
  array[N] int<lower=0, upper=1> y;
}
parameters {
  vector[2] mu;
  vector<lower=0>[2] tau;
  matrix[J, 2] z;
}
model {
  mu ~ normal(0, 2);
  tau ~ normal(0, 1);
  to_vector(z) ~ std_normal();
  y ~ bernoulli_logit(mu[1] + tau[1] * z[ward, 1] + (mu[2] + tau[2] * z[ward, 2]) .* x);
}
