"""The release's refits are taken over, unless its fold program was wrong."""

import shutil
from pathlib import Path

import pytest

from heldout.language.parser import parse_program
from heldout.language.roles import Roles
from heldout.store.entries import Store
from heldout.store.migration import adopt_refits

RELEASED = Path(__file__).parents[1] / "stored/format-2/results"
ROLES = Roles(["y"], "log_lik", None, None, "heldout_")


@pytest.mark.parametrize(("kind", "kept"), [("vector", True), ("simplex", False)])
def test_refits_are_redone_only_if_a_constraint_was_dropped(tmp_path, kind, kept):
    program = parse_program(f"""
    data {{ int N; vector[N] y; }}
    parameters {{ real p; }}
    transformed parameters {{ {kind}[2] w = [p, 1 - p]'; }}
    model {{ y ~ normal(w[1], 1); }}
    generated quantities {{
      vector[N] log_lik;
      for (n in 1 : N) log_lik[n] = normal_lpdf(y[n] | w[1], 1);
    }}""")
    store = Store(shutil.copytree(RELEASED, tmp_path / "results"))
    (old,) = store.released("refits-*")
    runs, folder = {run.name for run in old.iterdir()}, store.refits("new")
    folder.mkdir(parents=True)
    assert adopt_refits(store, old.name.removeprefix("refits-"), folder, program, ROLES) == kept
    assert {run.name for run in folder.iterdir()} == (runs if kept else set())
    assert old.exists() != kept
