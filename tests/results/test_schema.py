import re
from pathlib import Path

import pandas as pd
import pytest

from heldout.results import schema

ROOT = Path(__file__).parents[2]
TABLES = [schema.CRITERIA, schema.POINTWISE, schema.COMPARISON, schema.PREDICTIONS]
TABLES += [schema.DIFFERENCES, schema.PARAMETERS, schema.INFLUENCE]


@pytest.mark.parametrize("table", TABLES, ids=lambda table: table.name)
def test_the_released_columns_come_first_and_all_are_documented(table):
    stored = ROOT / "tests/stored/format-1/results" / table.file_name
    released = [] if table.optional else list(pd.read_csv(stored))
    assert list(table.columns)[: len(released)] == released
    section = (ROOT / "docs/results.md").read_text("utf-8").split(f"## {table.file_name}")[1]
    first_cells = re.findall(r"^\| (.*?) \|", section.split("\n## ")[0], re.MULTILINE)
    assert set(re.findall(r"`(\w+)`", " ".join(first_cells))) == set(table.columns)


def test_conforming_orders_fills_and_drops_columns_and_keeps_counts_whole():
    table = schema.PREDICTIONS.conform(pd.DataFrame({"pit": 0.5, "row": [3, None], "other": 1}))
    assert table.to_csv(index=False, header=False).split() == [",,3,,,,,,,,0.5,", ",,,,,,,,,,0.5,"]
