from heldout.core.records import save_record
from heldout.pipeline import resources
from heldout.pipeline.paths import Paths
from heldout.pipeline.receipts import Costs, Receipt


def test_the_latest_steps_costs_count(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    paths = Paths().model("a")
    assert resources.known_costs(paths) == Costs()
    for step, costs in {
        "stan_data": Costs(1),
        "sample": Costs(1, 2),
    }.items():
        save_record(paths.receipt(step), Receipt(costs=costs))
        assert resources.known_costs(paths) == costs


def test_memory_covers_the_draws_and_grows_no_faster():
    small, large = (resources.for_draws(Costs(fit_bytes=size)) for size in (10**9, 10**10))
    assert small > 1000 and 10_000 < large < 10 * small
    assert resources.for_refinement(Costs(fit_bytes=10**9), 1) > small
    assert resources.for_refit(Costs(fit_bytes=10**10)) < 1000  # it never reads the full fit


def test_time_is_as_the_manual_says_and_doubles_with_each_attempt():
    costs = Costs(seconds_per_iteration=0.03, seconds_a_job=300)
    assert [resources.minutes("refit", costs, attempt) for attempt in (1, 2, 3)] == [25, 50, 100]
    assert resources.minutes("audit", costs, 1) == 45
    assert resources.minutes("sample", Costs(), 2) == 480
