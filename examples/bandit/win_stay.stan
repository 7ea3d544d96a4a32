// Everyone repeats a choice with one probability after a win, and with another after a loss.
// There is no log_lik: heldout takes the likelihood from the model block.
data {
  int<lower=1> N;
  int<lower=1> T;
  array[N] int<lower=1, upper=T> Tsubj;
  array[N, T] int<lower=-1, upper=2> choice;
  array[N, T] real outcome;
}
parameters {
  vector<lower=0, upper=1>[2] stay; // after a loss, and after a win; their priors are uniform
}
model {
  for (i in 1 : N) {
    vector[2] chance = rep_vector(0.5, 2);
    for (t in 1 : Tsubj[i]) {
      target += categorical_lpmf(choice[i, t] | chance);
      real again = stay[outcome[i, t] > 0 ? 2 : 1];
      chance[choice[i, t]] = again;
      chance[3 - choice[i, t]] = 1 - again;
    }
  }
}
