# Each subject's fastest time bounds that subject's shift. Written for Stan 2.18.
data {
  int<lower=1> N;
  int<lower=1> S;
  int<lower=1, upper=S> subject[N];
  real<lower=0> t[N];
}
transformed data {
  vector[S] least = rep_vector(positive_infinity(), S);
  for (n in 1:N)
    least[subject[n]] <- fmin(least[subject[n]], t[n]);
}
parameters {
  real mu;
  vector<lower=0, upper=least>[S] shift;
}
model {
  mu ~ normal(-1, 0.5);
  shift ~ uniform(0, least);
  for (n in 1:N)
    (t[n] - shift[subject[n]]) ~ lognormal(mu, 0.5);
}
