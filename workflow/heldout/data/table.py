"""The user's data file as named columns."""

from __future__ import annotations

import hashlib
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from heldout.config.settings import TableOptions
from heldout.core.errors import HeldoutError, listing
from heldout.data import formats, layout, names
from heldout.data.cells import TypedColumn


@dataclass(frozen=True)
class Table:
    """Numbers are float64 with NaN for missing; text is an object array with None.

    `rows` numbers the data rows of the file from 1. It is empty for Stan JSON, whose flat lists
    are the columns. `as_read` holds what the reader found out about each column, and
    `doubtful_labels` the columns in which the user has not said that every spelling is a label.
    """

    path: Path
    columns: dict[str, np.ndarray]
    rows: np.ndarray
    json: dict[str, Any] | None = None
    as_read: dict[str, TypedColumn] = field(default_factory=dict)
    sha256: str = ""  # of the bytes that were parsed, which the file may no longer hold
    doubtful_labels: Collection[str] = ()
    # For some columns, the positions that `mean()` and its like read in place of all rows.
    summarised_rows: dict[str, np.ndarray] = field(default_factory=dict)
    can_drop: bool = True  # whether `missing: drop` applies to it

    def resolve(self, name: str) -> str | None:
        """The header that is `name`, or the only one that differs just in case or punctuation."""
        found = names.matches(name, self.columns)
        return found[0] if len(found) == 1 else None

    def header(self, name: str) -> str:
        """As `resolve`, but a name that matches nothing is an error."""
        if header := self.resolve(name):
            return header
        advice = names.suggestion(name, self.columns, "columns")
        if alike := names.matches(name, self.columns):
            advice = f"It could be any of the columns {listing(alike)}. Spell it exactly."
        elif self.json is None and not advice.endswith("?"):
            advice += " If the file was misread, set `header`, `separator` or `sheet`."
        raise HeldoutError(f"{self.path.name} has no column '{name}'. {advice}")

    def column(self, name: str) -> np.ndarray:
        return self._unless(lambda column: column.fault, name)

    def categories(self, name: str) -> np.ndarray:
        """A complete column that is only told apart, so it may mix numbers and words."""
        values = self._unless(lambda column: column.clash, name)
        self.require_complete(name)
        return values

    def labels(self, name: str) -> list[str]:
        self.refuse_alike(self.header(name))
        return [label(value) for value in self.categories(name).tolist()]

    def refuse_alike(self, *headers: str, like: str | None = None) -> None:
        """S308 and s308 may be one label or two. With `like`, only its spellings matter."""
        texts = [header for header in headers if header and self.columns[header].dtype == object]
        if not any(header in self.doubtful_labels for header in texts):
            return
        spellings: dict[str, dict[str, str]] = defaultdict(dict)
        for header in texts:
            for text in filter(None, dict.fromkeys(self.columns[header])):
                spellings[names.folded(text)].setdefault(text, header)
        for key, found in spellings.items():
            if len(found) > 1 and (like is None or key == names.folded(like)):
                places = listing(
                    f"{text!r} (column '{header}', {self.where(self.columns[header] == text)})"
                    for text, header in found.items()
                )
                raise HeldoutError(
                    f"In {self.path.name}, the labels {places} differ only in case, spacing, "
                    "Unicode form or a full stop. Spell them alike or, if they do differ, set "
                    f"`distinct_labels: [{', '.join(dict.fromkeys(texts))}]`."
                )

    def without(self, rows: Collection[int]) -> Table:
        if self.json is not None:
            return self
        keep = ~np.isin(self.rows, list(rows))
        columns = {name: values[keep] for name, values in self.columns.items()}
        return replace(self, columns=columns, rows=self.rows[keep])

    def missing(self, name: str) -> np.ndarray:
        """Whether each entry of the column is missing."""
        values = self.columns[self.header(name)]
        if values.dtype == object:
            return np.array([value is None for value in values], dtype=bool)
        return np.isnan(values)

    def require_complete(self, name: str) -> None:
        if (missing := self.missing(name)).any():
            fix = ", or set `missing: drop` to leave those rows out of every model"
            raise HeldoutError(
                f"Column '{self.header(name)}' of {self.path.name} has no value in "
                f"{self.where(missing)}. Fill in the values{fix * self.can_drop}."
            )

    def where(self, marked: np.ndarray) -> str:
        """The marked entries, as "rows 3, 7"."""
        rows = self.rows[marked] if len(self.rows) == len(marked) else np.flatnonzero(marked) + 1
        return f"row{'s' * (len(rows) > 1)} {listing(rows)}"

    def _unless(self, problem_of: Callable[[TypedColumn], str], name: str) -> np.ndarray:
        header = self.header(name)
        if header in self.as_read and (problem := problem_of(self.as_read[header])):
            raise HeldoutError(f"Column '{header}' of {self.path.name} {problem}.")
        return self.columns[header]


def label(value: str | float) -> str:
    """A value as the user would write it.

    >>> label(308.0), label(0.1), label("Aitkin")
    ('308', '0.1', 'Aitkin')
    """
    return value if isinstance(value, str) else repr(float(value) + 0.0).removesuffix(".0")


def read_table(
    path: Path, options: TableOptions | None = None, content: bytes | None = None
) -> Table:
    """Read delimited text, an xlsx workbook, Parquet or Stan JSON, by the file's extension."""
    data, options = None, options or TableOptions()
    with formats.reading(path, content) as content:
        if path.suffix.lower() == ".json":
            data = formats.read_json(content)
            if not isinstance(data, dict):
                raise HeldoutError('Stan JSON is one object, such as {"N": 2, "y": [1.5, 2]}.')
            found = formats.json_columns(data, options)
        elif path.suffix.lower() in formats.PARQUET:
            found = formats.read_parquet(content, options)
        else:
            found = layout.named_columns(formats.read_sheet(path, content, options), options)
    found = {unicodedata.normalize("NFC", name): column for name, column in found.items()}
    count = 0 if data is not None else max((len(c.values) for c in found.values()), default=0)
    return Table(
        path,
        {name: column.values for name, column in found.items()},
        np.arange(1, count + 1),
        data,
        found,
        hashlib.sha256(content).hexdigest(),
        set(found).difference(*(names.matches(name, found) for name in options.distinct_labels)),
        can_drop=data is None,
    )
