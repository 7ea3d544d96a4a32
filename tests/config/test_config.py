import re
from dataclasses import fields
from pathlib import Path

import pytest

from heldout.config.reading import read_yaml
from heldout.config.settings import Build, Config, CrossValidation, Model, Sampler
from heldout.config.validation import validate
from heldout.core import limits
from heldout.core.errors import HeldoutError
from heldout.core.names import folder
from heldout.pipeline.project import Project

MODELS = "models: {a: {stan: a.stan}}\n"
BASE = "data: d.csv\n" + MODELS
BESIDE_FILE = "data: d\nmodels: {a: {stan: a, inputs: {W: {file: w.csv, %s}}}}"


@pytest.fixture
def read(tmp_path):
    def read_text(text, encoding="utf-8"):
        (tmp_path / "config.yaml").write_bytes(text.encode(encoding))
        return validate(read_yaml(tmp_path / "config.yaml"))[0]

    return read_text


def test_defaults():
    assert validate({"data": "d.csv", "models": {"a": {"stan": "a.stan"}}})[1] == {
        "data": "d.csv",
        "seed": 1,
        "sampler": {"chains": 4, "iter_warmup": 1000, "iter_sampling": 1000},
        "cv": {
            "scheme": "loo",
            "refit": "all",
            "folds_per_job": "auto",
            "mcse": "auto",
            "budget": "auto",
        },
        "models": {"a": {"stan": "a.stan"}},
    }


def test_a_number_in_quotes_is_recorded_as_the_number():
    config = {"data": "d.csv", "sampler": {"chains": "2"}, "models": {"a": {"stan": "a.stan"}}}
    assert validate(config)[1]["sampler"]["chains"] == 2


def test_a_models_sampler_overrides_only_the_keys_it_names(read):
    text = "data: d\nsampler: {chains: 2, thin: 3}\nmodels: {a: {stan: a, sampler: {thin: 1}}}"
    sampler = read(text).models["a"].sampler
    assert (sampler.chains, sampler.thin) == (2, 1)


def test_a_models_cv_overrides_only_the_keys_it_names():
    models = {"a": {"stan": "a", "cv": {"refit": "all", "budget": 2.5}}, "b": {"stan": "b"}}
    shared = {"scheme": "kfold", "refit": "none", "mcse": 0.5}
    requests = Project({"data": "d", "cv": shared, "models": models}, Path()).requests
    assert requests["a"].cv == CrossValidation(scheme="kfold", refit="all", mcse=0.5, budget=2.5)
    assert requests["b"].cv == CrossValidation(**shared)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BASE + "cv: {budget: 0}", "cv.budget: Input should be greater than 0"),
        ("data: d\nmodels: {a: {stan: a, cv: {k: 3}}}", "models.a.cv: all models share 'k'"),
        (BASE + "sede: 2", "unknown key 'sede'; did you mean 'seed'?"),
        (BASE + "cv: {sheme: loo}", "cv: unknown key 'sheme'; did you mean 'scheme'?"),
        ("data: d\nmodels: {my-model: {stan: a, input: {}}}", "models.my-model: unknown key"),
        ("data: d\nmodels: {a: {}}", "models.a.stan: is missing"),
        ("data: d\nmodels: {a: a.stan}", "models.a: should be a mapping"),
        ("data: d", "models: is missing"),
        (MODELS, "model 'a' has no table"),
        (BASE + "seed: true", "seed: should be a number"),
        (BASE + "seed: 1.5", "seed: Input should be a valid integer"),
        (BASE + "sampler: {iter_warmup: false}", "iter_warmup: should be a number"),
        (BASE + "sampler: {adapt_delta: 1}", "adapt_delta: Input should be less than 1"),
        (BASE + "cv: {folds_per_job: 0}", "cv.folds_per_job: Input should be greater"),
        (BASE + "cv: {mcse: .nan}", "cv.mcse: "),
        (BASE + "cv: {k: 5}", "'k' needs `scheme: kfold`"),
        (BASE + "cv: {scheme: group}", "needs `by`"),
        (BASE + "cv: {scheme: future}", "needs `min_train`"),
        (BASE + "results: '{x}'", "results: should be a folder's name"),
        (BASE + "data: e.csv", "the key 'data' appears twice"),
        ("data: d\nmodels: {a: {stan: a}, A: {stan: a}}", "differ only in letter case"),
        ("data: d\nmodels: {'': {stan: a}}", "is empty"),
        ("models:\n\ta: 1", "not valid YAML"),
        (BASE + "seed:\u00a01\nmissing: drop", "Line 3 has a no-break space"),
        (BASE + "decimal: ;", "decimal: Input should be '.' or ','"),
        (BASE + "footer: true", "footer: should be a number"),
        (BESIDE_FILE % "heder: 1", "inputs.W: unknown key 'heder'; did you mean 'header'?"),
        (BESIDE_FILE % "footer: -1", "models.a.inputs.W.footer: Input should be greater"),
        (BASE + "seed: 2024-13-45", "seed: Input should be a valid integer"),
        (BASE + "seed: !!python/object/apply:os.getpid []", "not valid YAML"),
        ("", "should hold keys"),
        ("data: d\nmodels: {a: {stan: a, inputs: &x {y: *x}}}", "Does an anchor refer to itself?"),
        (
            "data: d\nmodels: {a: {stan: a, inputs: {y: &x [*x]}}}",
            "Does an anchor refer to itself?",
        ),
    ],
)
def test_a_fault_is_named(read, text, message):
    with pytest.raises(HeldoutError, match=re.escape(message)):
        read(text)


def test_table_keys_go_with_the_file_that_they_stand_beside(read):
    own = "b: {stan: a, data: e}"
    models = read(
        "data: d\nfooter: 1\nheader: false\ndistinct_labels: id\n"
        f"models: {{a: {{stan: a}}, {own}, c: {{stan: a, data: d, footer: 0}}}}"
    ).models
    found = [(m.footer, m.header, m.distinct_labels) for m in models.values()]
    assert found == [(1, False, ["id"]), (None, None, []), (0, False, ["id"])]
    assert read(f"sheet: 2024\nmodels: {{{own}}}").models["b"].sheet == "2024"
    entry = read(BESIDE_FILE % "sheet: 2024, header: '2'").models["a"].inputs["W"]
    assert entry == {"file": "w.csv", "sheet": "2024", "header": 2}


def test_keys_stay_as_typed(read):
    config = read("data: d\nmodels: {no: {stan: a, inputs: {y: y, on: 1}}, 1.10: {stan: a}}")
    assert list(config.models) == ["no", "1.10"]
    assert config.models["no"].inputs == {"y": "y", "on": 1}


def test_numbers_and_words_are_read_as_people_mean_them(read):
    text = "data: d\nseed: 010\nmodels: {a: {stan: a, inputs: {s: 1e-3, x: no, t: 1:30, b: true}}}"
    config = read(text)
    assert config.seed == 10
    assert config.models["a"].inputs == {"s": 0.001, "x": "no", "t": "1:30", "b": True}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_windows_files(read, encoding):
    assert read(f"data: é.csv\r\n{MODELS}", encoding).data == "é.csv"


def test_paths_are_relative_to_the_config():
    content = {"data": "../d.csv", "models": {"a": {"stan": "a", "inputs": {"W": {"file": "w"}}}}}
    assert Project(content, Path("x/y")).requests["a"].named_files == ["x/y/a", "x/d.csv", "x/y/w"]


def test_a_file_added_to_a_supplied_fit_changes_the_request(tmp_path):
    content = {"data": "d", "models": {"a": {"stan": "a", "fit": "fit-*.csv"}}}
    (tmp_path / "fit-1.csv").touch()
    before = Project(content, tmp_path).requests
    (tmp_path / "fit-2.csv").touch()
    assert Project(content, tmp_path).requests != before


def test_every_name_has_a_folder_of_its_own_that_is_one_plain_part():
    names = [
        "..",
        ".",
        "../x",
        "a/b",
        "a~2Fb",
        "a b",
        "a ",
        "$(x)",
        "{y}",
        "=1+1",
        "é",
        "-n",
        "a\\b",
    ]
    folders = [folder(name) for name in names]
    assert len(set(folders)) == len(names)
    assert all(re.fullmatch(r"[\w~][\w~.+\- ]*", name) for name in folders)


def test_the_manual_has_every_key_and_limit():
    manual = (Path(__file__).parents[2] / "docs" / "config.md").read_text("utf-8")
    parts = Config, Sampler, CrossValidation, Build, Model
    keys = [key.name for part in parts for key in fields(part)]
    assert [key for key in keys if f"`{key}`" not in manual] == []
    figures = [f"{value:,}" for name, value in vars(limits).items() if name.isupper()]
    assert [figure for figure in figures if f"| {figure} |" not in manual] == []
