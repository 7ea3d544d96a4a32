import cmdstanpy
import numpy as np
import pytest

from heldout.cmdstan.compile import compile_program
from heldout.fit.sampling import sample_posterior
from projects import PROGRAMS
from workflows import COLUMNS, SAMPLER, model


@pytest.mark.parametrize(
    "settings",
    [
        {"inits": 0.5, "thin": 3, "adapt_delta": 0.9, "max_treedepth": 3, "metric": "dense_e"},
        {"inits": {"beta": [1.5]}, "step_size": 0.3, "adapt_engaged": False},
        {"adapt_init_phase": 20, "adapt_metric_window": 30, "adapt_step_size": 40},
    ],
)
def test_the_draws_are_cmdstanpys(bench, toolchain, settings, monkeypatch):
    sampler = SAMPLER | settings
    prepared = bench.prepare(
        PROGRAMS / "regression.stan", COLUMNS, inputs=model()["inputs"], sampler=sampler
    )
    executable = str(compile_program(toolchain, prepared.plan.user_program))
    ours = sample_posterior(prepared.plan, prepared.data, executable, threads=1)
    monkeypatch.setenv("CMDSTAN", toolchain.home)
    theirs = cmdstanpy.CmdStanModel(exe_file=executable).sample(
        prepared.data, seed=1, sig_figs=17, show_progress=False, **sampler
    )
    np.testing.assert_array_equal(ours["beta"][0].ravel(), theirs.stan_variable("beta").ravel())
