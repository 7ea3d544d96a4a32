"""The config's keys for ambiguous files reach the reader."""

import pandas as pd

INPUTS = {"X": [1], "sigma": 1, "prior_scale": 1}
MODEL = {"stan": "regression.stan", "inputs": INPUTS}


def test_check_names_each_key_until_the_table_is_clear(project):
    project.write(cv={"scheme": "group", "by": "id"}, models={"m": MODEL})
    rows = "id:y\nS308:1,250\ns308:2,500\nS309:4,125\nTotal:7,875\n"
    (project.folder / "data.csv").write_text("Site:North\n" + rows)
    project.update(separator=":", header=2)
    for key, value in (("decimal", ","), ("footer", 1), ("distinct_labels", "id")):
        assert f"`{key}" in project.refusal("check")
        project.update(**{key: value})
    done = project.heldout("check")
    assert done.returncode == 0 and "3 folds" in done.stdout, done.stdout


def test_a_gap_in_one_sheet_drops_the_row_from_a_model_of_another(project):
    with pd.ExcelWriter(project.folder / "book.xlsx") as book:
        for sheet, x in (("whole", [3, 1, 4, 2]), ("gappy", [3, None, 4, 2])):
            frame = pd.DataFrame({"y": [0.5, 2.5, 1.5, 0.25], "x": x})
            frame.to_excel(book, sheet_name=sheet, index=False)
    model = MODEL | {"inputs": INPUTS | {"X": ["x"]}}
    models = {"a": model, "b": model | {"sheet": "gappy"}}
    project.write(data="book.xlsx", sheet="whole", missing="drop", models=models)
    done = project.heldout("check")
    assert done.returncode == 0 and done.stdout.count("3 folds") == 2, done.stdout
