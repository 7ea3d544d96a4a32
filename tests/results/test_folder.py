from dataclasses import asdict
from pathlib import Path

import pytest

from heldout import HeldoutError
from heldout.results.folder import ResultsFolder
from heldout.results.schema import CRITERIA
from synthetic_results import write_results


def test_the_record_holds_all_of_a_released_run():
    folder = ResultsFolder(Path(__file__).parents[1] / "stored" / "format-1" / "results")

    def known_then(typed, stored):
        if isinstance(stored, dict):
            return {key: known_then(typed[key], value) for key, value in stored.items()}
        return typed

    assert known_then(asdict(folder.run), folder.run_json) == folder.run_json
    record = folder.run.models["a"]
    assert (record.leak, record.derived, record.fit.length, folder.run.partial) == (0, None, 1, "")


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"\xff\xfe",
        b'a,b\n"1',
        b"model;n;lppd\na;4;-1,5",
        b"model,lppd\na,#REF!",
        b"model,n\n,",
    ],
)
def test_a_damaged_table_is_named(tmp_path, content):
    (write_results(tmp_path, n=4) / "criteria.csv").write_bytes(content)
    with pytest.raises(HeldoutError, match=r"criteria\.csv is damaged"):
        ResultsFolder(tmp_path).table(CRITERIA)


def test_a_record_that_breaks_the_schema_is_named(tmp_path):
    (tmp_path / "run.json").write_text('{"format_version": 1, "seed": "one"}')
    with pytest.raises(HeldoutError, match=r"run\.json is damaged"):
        _ = ResultsFolder(tmp_path).run
