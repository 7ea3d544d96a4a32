import numpy as np
import pytest
from scipy import stats

from heldout.core.errors import HeldoutError
from heldout.criteria.compare import Candidate, rank_models
from heldout.criteria.verdicts import Comparison, Finding
from heldout.results import wording
from heldout.results.comparison import comparison_table

BASE = np.linspace(-3, -1, 200)


def compared(models, mcse=None, doubts=None, lags=None):
    entered = {
        name: Candidate(
            np.array(scores), (mcse or {}).get(name, np.nan), (doubts or {}).get(name, ())
        )
        for name, scores in models.items()
    }
    return Comparison(entered, rank_models(entered, lags))


def compare_pointwise(models, **options):
    return list(comparison_table("psis", compared(models, **options)).itertuples())


def headline(models, **options):
    return wording.headline(compared(models, **options))


def behind(diff, se, base=BASE):
    """Scores whose total is `diff` below that of `base`, with this paired standard error."""
    n = base.size
    return base - diff / n + np.resize([1, -1], n) * se * np.sqrt(n - 1) / n


def test_the_figures_of_a_clear_difference():
    models = {"b": behind(30, 10), "a": BASE}
    best, other = compare_pointwise(models, mcse={"a": 0.3, "b": 0.4})
    assert (best.model, best.rank, best.elpd_diff, best.se_diff, other.rank) == ("a", 1, 0, 0, 2)
    assert (best.elpd, best.se) == pytest.approx((-400, np.sqrt(200) * BASE.std(ddof=1)))
    assert (other.elpd_diff, other.se_diff, other.z) == pytest.approx((-30, 10, -3))
    assert (other.p_worse, other.mcse_diff) == pytest.approx((stats.norm.cdf(3), 0.5))
    assert best.weight + other.weight == pytest.approx(1)
    assert best.weight > other.weight
    assert best.clear and other.clear
    assert other.verdict == "Worse than a: its elpd is lower by 30.0 (standard error 10.0)."
    assert headline(models) == "a predicts best: it leads b by 30.0 in elpd (standard error 10.0)."


@pytest.mark.parametrize(("diff", "counts"), [(19.9, False), (20.1, True)])
def test_two_standard_errors_decide(diff, counts):
    models = {"a": BASE, "b": behind(diff, 10)}
    assert [row.clear for row in compare_pointwise(models)] == [counts, counts]
    assert ("cannot be told apart from b" in headline(models)) != counts


def test_the_best_must_beat_every_model_not_only_the_second():
    models = {"a": BASE, "b": behind(10, 1), "c": behind(20, 30)}
    best, second, third = compare_pointwise(models)
    assert (best.clear, second.clear, third.clear) == (False, True, False)
    assert "not distinguishable from c" in best.verdict


@pytest.mark.parametrize(
    ("models", "options", "phrase"),
    [
        ({"a": BASE, "b": behind(3, 1)}, {}, "under 4"),
        ({"a": BASE[:50], "b": behind(30, 1, BASE[:50])}, {}, "fewer than 100 points"),
        ({"a": BASE, "b": behind(10, 1)}, {"mcse": {"a": 3}}, "Monte Carlo"),
        ({"a": BASE, "b": behind(90, 1)}, {"doubts": {"a": ["it is stuck"]}}, "for a, it is stuck"),
        ({"a": BASE, "b": behind(90, 1)}, {"doubts": {"b": ["it is stuck"]}}, "for b, it is stuck"),
        ({"a": BASE[:1], "b": BASE[:1] - 9}, {}, "one point"),
    ],
)
def test_reservations_reach_both_verdicts_and_the_headline(models, options, phrase):
    for row in compare_pointwise(models, **options):
        assert phrase in row.verdict
        assert not row.clear
        assert not row.verdict.startswith(("Best", "Worse"))
    assert phrase in headline(models, **options)


def test_a_doubt_about_a_third_model_leaves_the_second_clear():
    models = {"a": BASE, "b": behind(30, 1), "c": behind(60, 1)}
    rows = compare_pointwise(models, doubts={"c": ["it is stuck"]})
    assert [row.clear for row in rows] == [False, True, False]


def test_a_model_with_a_missing_score_is_left_out():
    models = {"gap": np.append(BASE[1:] + 5, np.nan), "a": BASE, "b": behind(30, 1)}
    best, _, gap = compare_pointwise(models)
    assert np.isnan(gap.rank)
    assert np.isnan([gap.elpd, gap.weight, gap.elpd_diff]).all()
    assert "no score for 1 of 200 points" in gap.verdict
    assert "not compared with gap" in best.verdict
    assert "not compared with gap" in headline(models)
    assert not best.clear


def test_verdicts_are_data():
    models = {"a": BASE, "b": behind(30, 1), "c": behind(40, 30), "d": BASE * np.nan}
    comparison = compared(models, doubts={"b": ["it is stuck"]})
    verdicts = [comparison.verdict(row) for row in comparison.standings]
    assert [(verdict.finding, verdict.doubted) for verdict in verdicts] == [
        (Finding.HIGHEST, True),
        (Finding.WORSE, True),
        (Finding.CLOSE, False),
        (Finding.UNSCORED, False),
    ]


def test_one_model():
    (row,) = compare_pointwise({"a": BASE})
    assert (row.rank, row.weight, row.clear, row.verdict) == (1, 1, False, "The only model.")
    assert headline({"a": BASE}).startswith("a is the only model: its elpd is -400.0")


def test_models_that_differ_only_by_rounding():
    models = {"a": BASE, "b": BASE * (1 + 4e-16)}
    best, other = compare_pointwise(models)
    assert (other.elpd_diff, other.se_diff, best.clear, other.clear) == (0, 0, False, False)
    assert other.weight == pytest.approx(0.5, abs=1e-4)
    assert headline(models) == "a and b have the same scores."


def test_a_constant_difference_counts():
    _, other = compare_pointwise({"a": np.zeros(100), "b": np.full(100, -1.0)})
    assert (other.se_diff, other.z, other.p_worse, other.clear) == (0, -np.inf, 1, True)


def test_zero_probability():
    ruled_out = np.append(BASE[1:], -np.inf)
    _, other = compare_pointwise({"b": ruled_out, "a": BASE})
    assert (other.rank, other.elpd_diff, other.p_worse) == (2, -np.inf, 1)
    assert "zero probability to 1 of 200 points" in other.verdict
    hopeless = {"a": ruled_out, "b": BASE * np.nan}
    assert [row.rank for row in compare_pointwise(hopeless)] == [None, None]
    assert headline(hopeless).startswith("No model can be ranked")


def test_serial_correlation_widens_the_error():
    models = {"a": BASE, "b": BASE - 0.2 + np.repeat(np.resize([1, -1], 10), 20)}
    assert compare_pointwise(models)[1].clear
    assert not compare_pointwise(models, lags=0)[1].clear


def test_the_winner_among_many_equal_models_is_put_down_to_chance():
    rng = np.random.default_rng(1)

    def warned(lead):
        scores = rng.normal(size=(20, 200)) + lead[:, None]
        return "chance" in headline({f"m{i}": row for i, row in enumerate(scores)})

    assert sum(warned(np.zeros(20)) for _ in range(40)) >= 32
    assert not any(warned(np.eye(20)[0]) or warned(np.arange(20.0)) for _ in range(10))


@pytest.mark.parametrize("models", [{}, {"a": BASE, "b": BASE[1:]}, {"a": [np.inf]}, {"a": []}])
def test_what_cannot_be_compared(models):
    with pytest.raises(HeldoutError):
        compare_pointwise(models)


def _with_leaks(models, **leaks):
    entered = {name: Candidate(scores, leak=leaks.get(name, 0)) for name, scores in models.items()}
    return list(comparison_table("psis", Comparison(entered, rank_models(entered))).itertuples())


def test_a_lead_that_rests_on_a_leak_is_not_clear():
    best, other = _with_leaks({"a": BASE, "b": behind(10.5, 5)}, a=0.9)
    assert not (best.clear or other.clear)
    assert "raise its elpd by about 0.9." in best.verdict
    assert "the lead of a over b would be 9.6" in other.verdict


@pytest.mark.parametrize("leaks", [{"a": 0.3}, {"a": 0.9, "b": 0.9}, {"b": 0.9}])
def test_a_lead_that_outlasts_the_leaks_is_clear(leaks):
    assert all(row.clear for row in _with_leaks({"a": BASE, "b": behind(10.5, 5)}, **leaks))


def test_a_leak_that_could_reverse_the_order_is_named():
    best, _ = _with_leaks({"a": BASE, "b": behind(0.5, 5)}, a=0.9)
    assert "the lead of a over b would be -0.4" in best.verdict
