"""The one reader of a finished run, for the API and the report."""

import json
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd

from heldout.core.errors import HeldoutError
from heldout.results.records import RunRecord
from heldout.results.schema import TableSchema
from heldout.results.tables import read_table
from heldout.results.version import FORMAT_VERSION


class ResultsFolder:
    def __init__(self, path: Path) -> None:
        """Refuses a folder that holds no finished run, or one in a newer format."""
        self.path, record = path, existing(path / "run.json")
        self._tables: dict[str, pd.DataFrame] = {}
        try:
            self.run_json: dict[str, Any] = json.loads(record.read_bytes())
            newer = self.run_json["format_version"] > FORMAT_VERSION
        except (ValueError, KeyError, TypeError):
            raise _damaged(record) from None
        if newer:
            raise HeldoutError(
                f"{record} has format version {self.run_json['format_version']}, and this heldout "
                f"reads up to {FORMAT_VERSION}. Upgrade heldout."
            )

    @cached_property
    def run(self) -> RunRecord:
        try:
            return msgspec.convert(self.run_json, RunRecord)
        except msgspec.ValidationError:
            raise _damaged(self.path / "run.json") from None

    def table(self, schema: TableSchema) -> pd.DataFrame:
        """As it was when first read, whatever run has replaced the file since."""
        if schema.name not in self._tables:
            self._tables[schema.name] = self._read(schema)
        return self._tables[schema.name]

    def _read(self, schema: TableSchema) -> pd.DataFrame:
        """An optional table that is not there has no rows."""
        path = self.path / schema.file_name
        if schema.optional and not path.exists():
            return schema.conform(pd.DataFrame())
        try:
            table = read_table(existing(path), schema.texts)
            # An earlier format may lack any column but the first, which says whose row it is.
            whole = (schema.typed(table)[next(iter(schema.columns))].str.strip() != "").all()
        except ValueError:
            whole = False
        if not whole:
            raise _damaged(path)
        return table


def existing(path: Path) -> Path:
    if not path.is_file():
        raise HeldoutError(f"{path} does not exist. Give the results folder of a finished run.")
    return path


def _damaged(path: Path) -> HeldoutError:
    return HeldoutError(f"{path} is damaged. Delete it and run the workflow again.")
