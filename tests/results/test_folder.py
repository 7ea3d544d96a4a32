import json
from dataclasses import asdict
from pathlib import Path

import pytest

from heldout import HeldoutError
from heldout.results.folder import ResultsFolder
from heldout.results.schema import CRITERIA
from synthetic_results import write_results


def test_the_record_holds_all_of_a_released_run():
    folder = ResultsFolder(Path(__file__).parents[1] / "stored" / "format-1" / "results")
    typed = asdict(folder.run)
    assert typed["models"]["a"]["refits"].pop("unsmoothed") is False  # format 2 added it
    assert (typed["models"]["a"].pop("leak"), typed["models"]["a"].pop("derived")) == (0, None)
    assert typed["models"]["a"].pop("frequencies") is None
    assert json.dumps(typed) == json.dumps(folder.run_json)


@pytest.mark.parametrize("content", [b"", b"\xff\xfe", b'a,b\n"1'])
def test_a_damaged_table_is_named(tmp_path, content):
    (write_results(tmp_path, n=4) / "criteria.csv").write_bytes(content)
    with pytest.raises(HeldoutError, match=r"criteria\.csv is damaged"):
        ResultsFolder(tmp_path).table(CRITERIA)


def test_a_record_that_breaks_the_schema_is_named(tmp_path):
    (tmp_path / "run.json").write_text('{"format_version": 1, "seed": "one"}')
    with pytest.raises(HeldoutError, match=r"run\.json is damaged"):
        _ = ResultsFolder(tmp_path).run
