from types import SimpleNamespace

import numpy as np

from heldout.config.settings import CrossValidation, Sampler
from heldout.refit.forecast import forecast
from synthetic_draws import scheme_for


def foretold(p_waic=0.02, high=0, divergences=0, **cv):
    """A hundred rows, at a second an iteration."""
    estimates = SimpleNamespace(
        lppd=np.zeros(100),
        p_waic=np.full(100, p_waic),
        high_k=np.arange(100) < high,
        missed_weight=np.zeros(100),
        summary=SimpleNamespace(draws=4000, divergences=divergences, min_ess_bulk=1000),
        seconds_per_iteration=1.0,
        steps=4,
        size=3,
    )
    return forecast(CrossValidation(**cv), Sampler(), scheme_for(100, {}), estimates)


def test_the_range_holds_the_first_refits_and_their_checks():
    least, most = foretold()
    assert least < 100 * 2 * (10 + 60) + 2000 < most < 10 * least


def test_whatever_calls_for_refinement_raises_only_the_top():
    plain = foretold()
    for harder in ({"p_waic": 1}, {"high": 20}, {"divergences": 50}, {"mcse": 0.01}):
        least, most = foretold(**harder)
        assert least == plain.least and most > 1.5 * plain.most


def test_a_budget_caps_it():
    assert foretold(mcse=0.01, budget=3).most == foretold().most
