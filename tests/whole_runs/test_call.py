"""`heldout.cross_validate` and `heldout compare`, through the real workflow."""

import shutil

import cmdstanpy
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import heldout
from closed_forms import regression_loo
from heldout import HeldoutError
from heldout.cmdstan.compile import compile_program
from heldout.cmdstan.stanc import read_source
from projects import PROGRAMS, Project
from workflows import COLUMNS, SAMPLER, draws, jobs_run, logged, model

PROGRAM = PROGRAMS / "regression.stan"
X, Y = np.array(COLUMNS["x"])[:, None], COLUMNS["y"]
DATA = {"N": 6, "K": 1, "X": X, "y": Y, "sigma": 2, "prior_scale": 0.1}


class Calls:
    """Two calls in one folder. The second has other data, another program's form and a fit."""

    def __init__(self, folder, toolchain):
        self.project, self.options = Project(folder / "project"), {"sampler": SAMPLER, "cores": 1}
        self.options["directory"] = self.project.folder
        models = {"a": model(stan=PROGRAM.read_text())}
        self.first = heldout.cross_validate(models, pd.DataFrame(COLUMNS), **self.options)
        self.first_draws = draws(self.project)
        built = compile_program(toolchain, read_source(toolchain.stanc, PROGRAM).text)
        self.model = cmdstanpy.CmdStanModel(exe_file=built)
        self.fit = self.model.sample(
            DATA, seed=1, adapt_delta=0.9, output_dir=folder / "temporary", **SAMPLER
        )
        self.beta = self.fit.stan_variable("beta")
        self.model._stan_file = str(PROGRAM)  # giving it at the start would compile it again
        self.second = self.repeat_second()
        shutil.rmtree(folder / "temporary")

    def repeat_second(self):
        models = {"a": {"stan": self.model, "fit": self.fit, "data": DATA}}
        return heldout.cross_validate(models, **self.options)


@pytest.fixture(scope="module")
def calls(tmp_path_factory, toolchain):
    return Calls(tmp_path_factory.mktemp("calls"), toolchain)


def test_the_numbers_equal_the_commands(calls, finished):
    for name in ("criteria", "pointwise", "comparison", "predictions", "observations"):
        pd.testing.assert_frame_equal(
            getattr(calls.first, name), finished.table(name), check_exact=True
        )


def test_a_later_call_leaves_an_earlier_ones_draws_and_results(calls, finished):
    assert calls.first_draws.items() < draws(calls.project).items()
    theirs = heldout.load(finished.results)
    assert calls.first.posteriors["a"]["posterior"].equals(theirs.posteriors["a"]["posterior"])
    assert repr(calls.first) == repr(theirs) != repr(calls.second)


def test_a_supplied_fit_is_used_and_outlives_its_files(calls):
    assert_allclose(
        calls.second.posteriors["a"]["posterior"]["beta"].values.ravel(), calls.beta.ravel()
    )
    assert calls.second.run["models"]["a"]["sampler"]["adapt_delta"] == 0.9
    assert jobs_run(calls.project) == set()
    assert calls.repeat_second()["a"].total == calls.second["a"].total
    assert logged(calls.project) == set()


def test_runs_on_a_table_and_on_a_dict_are_compared_against_any_reference(calls):
    models = {"wide": calls.first, "tight": calls.second["a"]}
    table = heldout.compare(models, method="exact", reference="tight").set_index("model")
    gain = regression_loo(X, Y, prior_scale=2) - regression_loo(X, Y, sigma=2, prior_scale=0.1)
    row = table.loc["wide"]
    assert abs(row["elpd_diff"] - gain.sum()) < 4 * row["mcse_diff"] < gain.sum() / 2
    assert abs(row["se_diff"] - gain.std(ddof=1) * 6**0.5) < 4 * row["mcse_diff"]
    assert table.loc["tight", "elpd_diff"] == 0 and set(table["method"]) == {"exact"}


def test_a_refusal_is_the_commands_message(tmp_path):
    with pytest.raises(HeldoutError) as refusal:
        heldout.cross_validate([PROGRAM], pd.DataFrame(COLUMNS), directory=tmp_path, cores=1)
    assert str(refusal.value).startswith("Model 'regression': Nothing fills the data variable X")
    assert Project(tmp_path).refusal("check") == f"heldout error: {refusal.value}\n"
    assert not list(tmp_path.glob("logs/models/*/compile*"))


def test_the_command_needs_no_config(calls, project, finished):
    (project.folder / "d.csv").write_bytes((finished.folder / "data.csv").read_bytes())
    store = project.folder / "heldout-project/results/draws"
    shutil.copytree(finished.results / "draws", store)
    done = project.heldout(
        *("compare", PROGRAM, "--data", "d.csv", "--cores", 1),
        *("--input", "X=[x]", "sigma=1", "prior_scale=2"),
        *("--set", *(f"sampler.{key}={value}" for key, value in SAMPLER.items())),
    )
    assert "regression is the only model" in done.stdout, done.stdout
    results = heldout.load(store.parent)
    assert results["regression"].total == calls.first["a"].total
    assert heldout.compare([results, calls.first])["elpd_diff"].tolist() == [0, 0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "keys", "message"),
    [
        ({"y": Y[::-1]}, {}, "do not predict the same outcome"),
        ({"x": COLUMNS["x"][::-1]}, {}, "hold 'x' in different orders"),
        ({}, {"cv": {"scheme": "kfold", "k": 2}}, "different tasks"),
    ],
)
def test_a_run_of_other_rows_or_folds_is_not_compared(calls, tmp_path, change, keys, message):
    options = calls.options | keys | {"directory": tmp_path}
    other = heldout.cross_validate(
        {"b": model(stan=PROGRAM)}, pd.DataFrame(COLUMNS | change), **options
    )
    with pytest.raises(HeldoutError, match=message):
        heldout.compare([calls.first, other])
