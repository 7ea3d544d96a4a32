"""Models are compared on the same rows of the same outcome, by the same measure, or not at all."""

import numpy as np
import pytest

from heldout.audit.comparable import require_same_units
from heldout.audit.together import check_together
from heldout.core.errors import HeldoutError
from test_audit import COUNTS, TABLE
from variants import COUNT, REAL

BINARY = TABLE | {"y": np.repeat([0, 1], 10)}
WITHIN_TIES = {name: column[[1, 0, *range(2, 20)]] for name, column in BINARY.items()}


def plans(bench, first, second):
    tables = {"a": first, "b": second}
    return [REAL.prepare(bench, "normal", t, name=name).plan for name, t in tables.items()]


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        (TABLE, {k: v[:-1] for k, v in TABLE.items()}, "the same rows: only one has rows 20"),
        (TABLE, {k: v[::-1] for k, v in TABLE.items()}, "not predict the same outcome"),
        (TABLE, TABLE | {"y": np.log(TABLE["y"])}, "not predict the same outcome.*log.weight"),
        (BINARY, WITHIN_TIES, "the same rows.*the column 'x' in different orders"),
    ],
)
def test_other_rows_or_outcomes_are_refused(bench, first, second, message):
    with pytest.raises(HeldoutError, match=f"Models 'a' and 'b' do.*{message}"):
        check_together(plans(bench, first, second))


def test_two_files_may_differ_in_their_predictors(bench):
    first, second = plans(bench, TABLE, TABLE | {"x": TABLE["x"] / 10})
    check_together([first, second])
    assert first.column_digests["x"] != second.column_digests["x"]


def test_a_log_response_is_scored_on_the_scale_of_its_column(bench):
    logged = REAL.audit(bench, "normal", TABLE, name="a", inputs={"y": "log(y)"})
    lognormal = REAL.audit(bench, "lognormal", TABLE, name="b")
    require_same_units([logged, lognormal])
    np.testing.assert_allclose(logged.log_jacobian, -np.log(TABLE["y"]))
    assert not lognormal.log_jacobian.any()


@pytest.mark.parametrize(
    ("family", "table", "variants", "message"),
    [
        (COUNT, COUNTS, ("poisson", "normal"), "one is discrete"),
        (REAL, TABLE, ("normal", "padded"), "they have 20 and 19, and differ at 20"),
        (REAL, TABLE, ("normal", "censored"), "at rows 2, 7, 12, 17 one gives a probability"),
    ],
)
def test_other_measures_or_points_are_refused(bench, family, table, variants, message):
    models = [family.audit(bench, variant, table, name=variant) for variant in variants]
    with pytest.raises(HeldoutError, match=message):
        require_same_units(models)
