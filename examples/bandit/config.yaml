# Simulated data: twelve subjects choose between two arms, for 40 to 60 trials each.
# They learn by the delta rule. The table has a row for each trial, and `inputs` pads it.
data: trials.csv
seed: 1
cv: {scheme: group, by: subject} # predict all the choices of a new subject
models:
  delta_rule:
    stan: delta_rule.stan
    inputs: &trials
      Tsubj: {sizes: subject, order_by: trial}
      choice: {pad: choice, by: subject} # left is 1 and right is 2
      outcome: {pad: reward, by: subject}
  win_stay:
    stan: win_stay.stan
    inputs: *trials
