import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from heldout.core.errors import HeldoutError
from heldout.design.schemes import FULL, Posterior
from heldout.refit.jobs import folds_per_job
from synthetic_draws import scheme_for


def held_out(scheme):
    return [(set(scheme.entries(u.out)), set(scheme.entries(u.scored))) for u in scheme.units]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.lists(st.sampled_from("abc"), min_size=4, max_size=40), st.integers(2, 4), st.integers(0, 99)
)
def test_k_fold_partitions_evenly_within_each_stratum(strata, k, seed):
    scheme = scheme_for(len(strata), {"scheme": "kfold", "k": k}, seed, strata=strata)
    folds = [scheme.entries(span) for span in scheme.folds]
    assert sorted(np.concatenate(folds)) == list(range(len(strata)))
    assert len(folds) == k and np.ptp([len(fold) for fold in folds]) <= 1
    for stratum in set(strata):
        assert np.ptp([sum(strata[row] == stratum for row in fold) for fold in folds]) <= 1
    assert all(scored == {row} and row in out for row, (out, scored) in enumerate(held_out(scheme)))


def test_folds_depend_on_the_seed_and_the_table_alone():
    cv = {"scheme": "kfold", "k": 4}
    whole = held_out(scheme_for(20, cv))
    assert held_out(scheme_for(20, cv, scored=range(1, 20))) == [
        (out - {0}, s) for out, s in whole[1:]
    ]
    assert held_out(scheme_for(20, cv, seed=2)) != whole


def test_groups_sort_as_numbers_where_they_are_numbers():
    scheme = scheme_for(5, {"scheme": "group", "by": "g"}, groups=["10", "9", "10", "2", "9"])
    assert [unit.label for unit in scheme.units] == ["2", "9", "10"]
    assert [out for out, _ in held_out(scheme)] == [{3}, {1, 4}, {0, 2}]


def test_rows_of_one_time_are_forecast_together():
    cv = {"scheme": "future", "min_train": 1, "horizon": 2, "order_by": "t"}
    scheme = scheme_for(6, cv, times=[3, 1, 2, 2, 4, 1])
    assert held_out(scheme) == [({0, 2, 3, 4}, {0, 2, 3}), ({0, 4}, {0, 4})]


def test_each_forecast_starts_from_the_next_one_and_the_last_from_the_full_fit():
    scheme = scheme_for(5, {"scheme": "future", "min_train": 2, "horizon": 1})
    assert [scheme.posterior(path, 0) for path in scheme.paths] == [
        Posterior((3, 5)),
        Posterior((4, 5)),
        FULL,
    ]


@pytest.mark.parametrize(
    ("cv", "design", "words"),
    [
        ({"scheme": "kfold", "k": 6}, {}, "only 5 units"),
        ({"scheme": "group", "by": "g"}, {"groups": ["a"] * 5}, "one group only"),
        ({"scheme": "future", "min_train": 5, "horizon": 1}, {}, "nothing to forecast"),
        ({"scheme": "future", "min_train": 3, "horizon": 3}, {}, "nothing to forecast"),
    ],
)
def test_a_scheme_that_the_data_cannot_bear_is_refused(cv, design, words):
    with pytest.raises(HeldoutError, match=words):
        scheme_for(5, cv, **design)


def test_an_unknown_grouping_column_is_refused_before_sampling(project):
    models = {"m": {"stan": "autoregression.stan"}}
    project.write(
        {"y": [1.5, 2.5, 0.5], "subject": list("aab")},
        cv={"scheme": "group", "by": "subjet"},
        models=models,
    )
    message = project.refusal("check")
    assert "cv.by" in message and "subjet" in message and "subject" in message


def test_jobs_are_single_folds_until_there_are_many_or_a_queue():
    assert folds_per_job("auto", 300) == 1
    assert folds_per_job("auto", 3020) == 31
    assert folds_per_job("auto", 300, cluster_seconds=2.0) == 150
    assert folds_per_job("auto", 300, cluster_seconds=900.0) == 1
    assert folds_per_job(1, 3020, cluster_seconds=2.0) == 1


def test_a_weighted_forecast_is_one_joint_step():
    scheme = scheme_for(5, {"scheme": "future", "min_train": 2, "horizon": 2}, anchored=False)
    ends = [[scheme.posterior(scheme.paths[p], 0) for p in unit.paths] for unit in scheme.units]
    assert ends == [[Posterior((2, 5), (2, 4), 0)], [Posterior((3, 5), (3, 5), 0)]]
