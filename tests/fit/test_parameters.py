import arviz_stats
import numpy as np
import xarray as xr

from heldout.cmdstan.draws import Draws
from heldout.fit.parameters import summarise_parameters


def test_every_column_is_that_of_arviz():
    values = np.random.default_rng(0).standard_t(4, size=(104, 4, 301))
    values[1] = values[1].cumsum(axis=1)
    values[2] = np.exp(values[2] / 3 + np.arange(4)[:, None] / 4)
    columns = ["a", "b", "c", *(f"long.{i}" for i in range(1, 102))]
    found = summarise_parameters(Draws(columns, values, 0), ["a", "b"], ["c", "long"])
    assert found.columns == ["a", "b", "c"] and list(found.derived) == [False, False, True]
    posterior = xr.Dataset({name: (("chain", "draw"), values[i]) for i, name in enumerate("abc")})
    tree = xr.DataTree.from_dict({"posterior": posterior})
    expected = arviz_stats.summary(tree, ci_kind="eti", ci_prob=0.9, round_to="none")
    expected["sd"] *= np.sqrt(1204 / 1203)  # it divides by n, and ArviZ 0 and Stan by n − 1
    tails = arviz_stats.ess(posterior, method="tail", prob=(0.05, 0.95))  # summary's follow ci_prob
    expected["ess_tail"] = tails.to_dataarray().values
    theirs = {"lower": "eti90_lb", "upper": "eti90_ub", "rhat": "r_hat"}
    for name in ("mean", "sd", "lower", "upper", "rhat", "ess_bulk", "ess_tail"):
        np.testing.assert_allclose(
            getattr(found, name), expected[theirs.get(name, name)], 1e-6, 0, err_msg=name
        )
