"""A table of the same rows beside Stan JSON."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from heldout.audit.together import check_together
from heldout.config.validation import validate
from heldout.core.errors import HeldoutError
from projects import PROGRAMS

RNG = np.random.default_rng(3)
FRAME = pd.DataFrame(
    {
        "Days": RNG.normal(size=12).round(3),
        "Reaction": RNG.lognormal(5.5, 0.3, 12).round(2),
        "Subject": np.repeat([332, 308, 351], 4),
        "late": ["no", "yes"] * 6,
        "remark": [None, "tired"] * 6,
    }
)
REACTION = FRAME["Reaction"].to_numpy()


def prepared(bench, y, frame=FRAME, **keys):
    frame.to_csv("rows.csv", index=False)
    data = {"X": FRAME[["Days"]].to_numpy(), "y": y, "sigma": 1, "prior_scale": 1}
    data |= {"Subject": np.repeat([2, 1, 3], 4), "J_1": np.repeat([2, 1, 3], 4)}
    return bench.prepare(PROGRAMS / "regression.stan", data, as_json=True, table="rows.csv", **keys)


def test_the_table_names_the_groups_and_only_its_used_columns_are_shown(bench):
    model = prepared(bench, REACTION, cv={"scheme": "group", "by": "Subject"})
    assert [unit.label for unit in model.scheme.units] == ["308", "332", "351"]
    assert model.scheme.entries(model.scheme.units[0].out).tolist() == [4, 5, 6, 7]
    assert set(model.plan.observations) == {"Days", "Reaction", "Subject"}
    assert "rows.csv" in model.plan.sources and "rows.csv" in model.plan.request.named_files
    by_key = prepared(bench, REACTION, cv={"scheme": "group", "by": "J_1"})
    assert [unit.label for unit in by_key.scheme.units] == ["1", "2", "3"]


@pytest.mark.parametrize(
    ("y", "slope", "keys"),
    [
        (np.log(REACTION).round(4), 1 / REACTION, {}),
        (np.log10(REACTION), 1 / REACTION / np.log(10), {}),
        (np.log1p(REACTION), 1 / (1 + REACTION), {}),
        (REACTION / 1000, np.full(12, 1e-3), {}),
        (-1000 / REACTION, 1000 / REACTION**2, {}),
        ((np.log(REACTION) - 5) / 0.3, 1 / REACTION / 0.3, {}),
        (REACTION**0.3, 0.3 * REACTION**-0.7, {"outcome": "Reaction ^ 0.3"}),
    ],
)
def test_a_transformed_response_is_scored_on_the_scale_of_the_column(bench, y, slope, keys):
    plain, other = prepared(bench, REACTION).plan, prepared(bench, y, name="n", **keys).plan
    check_together([plain, other])
    assert list(other.outcome.values) == ["Reaction"] and not plain.outcome.log_jacobian
    np.testing.assert_allclose(other.outcome.log_jacobian["y"], np.log(slope), atol=1e-7)


@pytest.mark.parametrize(
    ("y", "summary", "slope"),
    [
        (stats.zscore(REACTION), "scale(Reaction)", 1 / REACTION.std()),
        (
            stats.zscore(np.log2(REACTION)),
            "scale(log(Reaction))",
            1 / REACTION / np.log(REACTION).std(),
        ),
        (REACTION - REACTION.mean(), "(Reaction - mean(Reaction))", 1),
        (REACTION / REACTION.std() / 2, "Reaction / sd(Reaction)", 0.5 / REACTION.std()),
    ],
)
def test_the_audit_is_told_of_a_response_that_was_centred_or_scaled(bench, y, summary, slope):
    plan = prepared(bench, y.round(4)).plan
    assert plan.summary_inputs["y"][0].endswith(summary) and "Reaction" in plan.response_columns
    np.testing.assert_allclose(plan.outcome.log_jacobian.get("y", 0), np.log(slope), atol=1e-4)


def test_codes_agree_with_labels(bench):
    outcome = prepared(bench, [0, 1] * 6).plan.outcome
    assert outcome.expression == 'levels(late, "no", "yes") - 1'


@pytest.mark.parametrize(
    ("y", "frame", "keys", "message"),
    [
        (REACTION, FRAME[1:], {}, "has 11 rows, but the response `y` of m.json has 12"),
        (REACTION, FRAME[::-1], {}, "'Reaction' has its values in another order"),
        (REACTION + (np.arange(12) == 4), FRAME, {}, "'Reaction' differs from it in row 5"),
        (REACTION**0.3, FRAME, {}, "state it, as in `outcome"),
        (REACTION, FRAME, {"outcome": "log(Reaction)"}, "differs from the response `y`"),
        ([0, 1] * 6, FRAME.iloc[[2, 1, 0, *range(3, 12)]], {}, "Days in another order than `X`"),
    ],
)
def test_rows_that_disagree_are_refused(bench, y, frame, keys, message):
    with pytest.raises(HeldoutError, match=message):
        prepared(bench, y, frame, **keys)


def test_the_response_chooses_no_rows_under_its_name_in_the_json(bench):
    cv = {"scheme": "holdout", "test": "y > 250"}
    with pytest.raises(HeldoutError, match="reads the response"):
        prepared(bench, REACTION, cv=cv)
    northing = FRAME.assign(y=25 * np.arange(12))  # the table's own column of that name
    assert [unit.label for unit in prepared(bench, REACTION, northing, cv=cv).scheme.units] == [12]


def test_only_a_model_of_json_takes_the_table():
    models = {"a": {"stan": "a.stan", "data": "a.json"}, "b": {"stan": "b.stan", "data": "t.xlsx"}}
    config, _ = validate({"table": "t.xlsx", "sheet": "Trials", "models": models})
    assert [(m.table, m.sheet) for m in config.models.values()] == [
        ("t.xlsx", "Trials"),
        ("", "Trials"),
    ]
    with pytest.raises(HeldoutError, match="beside Stan JSON"):
        validate({"table": "t.xlsx", "models": {"b": models["b"]}})
