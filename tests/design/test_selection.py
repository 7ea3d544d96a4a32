"""Rows that are chosen by a filter, a test set or the user's folds."""

import numpy as np
import pytest

from heldout.config.validation import validate
from heldout.core.errors import HeldoutError
from projects import PROGRAMS

RNG = np.random.default_rng(5)
COLUMNS = {
    "y": RNG.normal(size=8).round(3),
    "x": [1, 2, None, 4, 5, 6, 7, 9],
    "age": [30, 40, 9, 50, None, 60, 70, 80],
    "site": list("aacbbbdd"),
    "block": list("uvuvuvuv"),
}


def prepared(bench, columns=COLUMNS, X=(1,), y="y", **keys):
    inputs = {"X": list(X), "y": y, "sigma": 1, "prior_scale": 1}
    return bench.prepare(PROGRAMS / "regression.stan", columns, inputs=inputs, **keys)


def test_a_filter_goes_before_labels_summaries_and_missing_values(bench):
    top = {"filter": "age >= 18", "missing": "drop"}
    model = prepared(bench, X=["x - mean(x)", "dummies(site)"], top=top)
    assert model.plan.rows.numbers == [1, 2, 4, 6, 7, 8]
    assert (model.plan.dropped_rows, model.plan.filtered_rows) == ([5], 1)
    kept = np.array([1, 2, 4, 6, 7, 9])
    np.testing.assert_allclose(np.array(model.data["X"])[:, 0], kept - kept.mean())
    assert model.data["K"] == 3


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"top": {"filter": "age >= 18"}}, "`filter`: Column 'age'.*row 5"),
        ({"top": {"filter": "site"}}, "true or false in each row"),
        ({"top": {"filter": 'site == "a" and site == "b"'}}, "true in no row"),
        ({"top": {"filter": "abs(y) < 1"}}, r"`filter` reads the response \(y\)"),
        ({"top": {"filter": "index(site) > mean(y) + 1"}}, "`filter` reads the response"),
        ({"cv": {"scheme": "holdout", "test": "y > 0"}}, "`cv.test` reads the response"),
        ({"cv": {"scheme": "kfold", "folds": "y"}}, "`cv.folds` reads the response"),
        ({"cv": {"scheme": "holdout", "test": "index(site) > 0"}}, "true in every row"),
        ({"cv": {"scheme": "holdout", "test": "sight == 1"}}, "`cv.test`.*Did you mean"),
        ({"cv": {"scheme": "kfold", "folds": "block", "by": "site"}}, "site 'a' differ in `block`"),
        ({"cv": {"scheme": "kfold", "k": 2, "by": "site", "stratify": "block"}}, "differ in `bl"),
        ({"cv": {"scheme": "kfold", "k": 5, "by": "site"}}, "only 4 units"),
        ({"cv": {"scheme": "holdout", "test": 'block == "u"', "by": "site"}}, "differ in `cv.te"),
    ],
)
def test_faults_are_named(bench, keys, message):
    with pytest.raises(HeldoutError, match=message):
        prepared(bench, **keys)


def test_a_filter_and_a_predictor_may_not_give_the_response_away_together(bench):
    columns = {"before": RNG.normal(size=8), "after": np.arange(8.0)}
    keys = {"X": ["before"], "y": "after - before"}
    assert prepared(bench, columns, top={"filter": "before > -9"}, **keys).data["N"] == 8
    with pytest.raises(HeldoutError, match=r"reads the response \(after\)"):
        prepared(bench, columns, top={"filter": "after > 1"}, **keys)


def test_lags_within_a_test_set_are_refused(bench):
    columns = {"y": RNG.normal(size=12).round(3), "t": range(12)}
    cv = {"scheme": "holdout", "test": "t > 8"}
    model = bench.sample(bench.prepare(PROGRAMS / "autoregression.stan", columns, cv=cv))
    with pytest.raises(HeldoutError, match="lagged predictor"):
        bench.audit(model)


def test_random_and_given_folds_exclude_each_other():
    config = {"data": "d.csv", "models": {"m": {"stan": "m.stan"}}}
    _, filled = validate(config | {"cv": {"scheme": "kfold", "folds": "block"}})
    assert validate(filled)[0].cv.scheme_keys == {"folds": "block"}
    with pytest.raises(HeldoutError, match="'k' is for random folds"):
        validate(config | {"cv": {"scheme": "kfold", "folds": "block", "k": 3}})


@pytest.mark.parametrize(
    ("form", "test"),
    [("2023-{month}-{day}", '"2023-10-02" <= day'), ("{day} {name} 2023", 'day > "15 Sep 2023"')],
)
def test_a_date_divides_the_rows_in_time_and_not_by_spelling(bench, form, test):
    months = [(9, "Sep"), (10, "Oct")] * 4
    days = [form.format(month=m, name=name, day=2 * i + 1) for i, (m, name) in enumerate(months)]
    model = prepared(bench, COLUMNS | {"day": days}, cv={"scheme": "holdout", "test": test})
    assert [unit.label for unit in model.scheme.units] == [2, 4, 6, 8]
