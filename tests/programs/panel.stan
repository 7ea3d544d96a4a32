// regression.stan for padded groups, with a predictor for each group and no log_lik.
data {
  int S;
  int T;
  array[S] int<lower=0, upper=T> length;
  vector[S] u;
  array[S, T] real x;
  array[S, T] real y;
}
parameters {
  vector[3] beta;
}
model {
  beta ~ normal(0, 5);
  for (s in 1 : S) {
    for (t in 1 : length[s]) {
      y[s, t] ~ normal(beta[1] + beta[2] * x[s, t] + beta[3] * u[s], 1);
    }
  }
}
