"""Finished sampling goes only when the user asks."""

import os

from workflows import SAMPLER, draws, jobs_run, model, tables

QUICK_LOOK = {"sampler": SAMPLER | {"iter_sampling": 100}, "cv": {"refit": "none"}}


def test_a_quick_look_and_a_new_name_cost_no_draws(finished, done):
    before = draws(done)
    done.update(**QUICK_LOOK).run()
    ran = jobs_run(done.update(sampler=SAMPLER, cv={}, models={"renamed": model()}))
    assert not any("refit/" in job for job in ran) and draws(done).items() > before.items()
    assert done.criteria("renamed")["elpd_exact"] == finished.criteria("a")["elpd_exact"]


def test_clean_lists_and_removes_only_what_the_config_no_longer_uses(finished, done):
    old = set(done.results.glob("draws/*"))
    assert "heldout clean" not in done.update(**QUICK_LOOK).run()
    before, new = tables(done), set(done.results.glob("draws/*")) - old
    os.truncate(max(old) / "program.stan", 1_200_000_000)  # sparse, so it takes no room
    assert "1.2 GB of draws are no longer used" in done.run()

    listed = done.heldout("clean", "-n").stdout
    assert all(f"MB  results/draws/{entry.name}" in listed for entry in old)
    assert "model 'a', 1,000 draws" in listed and "model 'a', leave-one-out" in listed
    assert "uses all" in done.heldout("clean", "--keep", finished.folder / "config.yaml").stdout
    assert "Would remove 1,20" in listed and all(entry.exists() for entry in old)
    assert "Removed 1,20" in done.heldout("clean").stdout
    assert set(done.results.glob("draws/*")) == new
    assert jobs_run(done) == set() and tables(done) == before


def test_clean_removes_nothing_while_a_model_cannot_be_read(done):
    before = draws(done)
    (done.folder / "data.csv").unlink()
    assert done.heldout("clean").returncode == 1 and draws(done) == before
