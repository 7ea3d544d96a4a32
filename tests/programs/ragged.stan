// panel.stan, with the groups laid end to end.
data {
  int N;
  int S;
  array[S] int length;
  vector[S] u;
  vector[N] x;
  vector[N] y;
}
parameters {
  vector[3] beta;
}
model {
  int start = 1;
  beta ~ normal(0, 5);
  for (s in 1 : S) {
    segment(y, start, length[s]) ~ normal(beta[1] + beta[2] * segment(x, start, length[s])
                                          + beta[3] * u[s], 1);
    start += length[s];
  }
}
