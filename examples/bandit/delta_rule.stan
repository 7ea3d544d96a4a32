// Each subject moves the chosen arm's value towards the reward, and tends to choose the better arm.
// It is written as in hBayesDM: trials in padded arrays, and one entry of log_lik for each subject.
data {
  int<lower=1> N;
  int<lower=1> T;
  array[N] int<lower=1, upper=T> Tsubj;
  array[N, T] int<lower=-1, upper=2> choice;
  array[N, T] real outcome;
}
parameters {
  vector[2] mu;
  vector<lower=0>[2] sigma;
  matrix[N, 2] z;
}
transformed parameters {
  vector[N] rate = inv_logit(mu[1] + sigma[1] * z[ : , 1]);
  vector[N] sharpness = exp(mu[2] + sigma[2] * z[ : , 2]);
}
model {
  mu ~ normal(0, 1);
  sigma ~ normal(0, 0.3);
  to_vector(z) ~ std_normal();
  for (i in 1 : N) {
    vector[2] value = rep_vector(0, 2);
    for (t in 1 : Tsubj[i]) {
      choice[i, t] ~ categorical_logit(sharpness[i] * value);
      value[choice[i, t]] += rate[i] * (outcome[i, t] - value[choice[i, t]]);
    }
  }
}
generated quantities {
  array[N] real log_lik = rep_array(0, N);
  for (i in 1 : N) {
    vector[2] value = rep_vector(0, 2);
    for (t in 1 : Tsubj[i]) {
      log_lik[i] += categorical_logit_lpmf(choice[i, t] | sharpness[i] * value);
      value[choice[i, t]] += rate[i] * (outcome[i, t] - value[choice[i, t]]);
    }
  }
}
