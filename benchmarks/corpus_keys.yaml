# Keys that corpus.py adds to the configs of posteriordb's programs. No program is edited.

# Each value is predicted from earlier ones, so the future is held out.
arK: {cv: {scheme: future, min_train: 150}}
arma11: {cv: {scheme: future, min_train: 150}}
garch11: {cv: {scheme: future, min_train: 150}}

# The likelihood is written by hand, and reads several arrays.
bones_model: {response: grade}
kronecker_gp: {response: y}
ldaK2: {response: w}
ldaK5: {response: w}

# Several arrays have a distribution.
lotka_volterra: {response: y}
sir: {response: [stoi_hat, B_hat]}

# The likelihood is of an array that transformed data builds.
M0_model: {response: s}
lsat_model: {response: r}
