"""The data behind the page's dots and labels, for its script to show."""

from collections.abc import Iterator
from typing import Any

from jinja2.utils import htmlsafe_json_dumps

from heldout.report import points
from heldout.report.view import RunView

_PAGE_BYTES = 2_800_000  # with its head and script, the page can then still be sent by mail
_MIN_BYTES = 300_000  # a dot leads to its row and response, however large the rest is
_FIRST_MODELS = 2  # whose scores are kept before the data, if not everything fits


def _size(cells: list[str]) -> int:
    return len(htmlsafe_json_dumps(cells, separators=(",", ":")))


class Lookup:
    """Numbers each unit or row that the page points to, and holds only those."""

    def __init__(self, results: RunView) -> None:
        self._results, self._numbers = results, dict[tuple[str, int | None], int]()
        units = results.observations["unit"]
        self._has_several_rows = set(units[units.duplicated()])

    def number_of(self, unit: str, row: int | None = None) -> int:
        key = (unit, row if unit in self._has_several_rows else None)
        return self._numbers.setdefault(key, len(self._numbers))

    def content(self, rest: str) -> dict[str, Any]:
        """For each number a name and a cell of each column. Ask once the `rest` is drawn."""
        results = self._results
        names = [
            results.unit_name(unit, article=False) + f", row {row}" * (row is not None)
            for unit, row in self._numbers
        ]
        found: dict[str, list] = {"data": [], "scores": []}
        room = max(_PAGE_BYTES - len(rest.encode()), _MIN_BYTES)
        size, whole = _size(names), True
        for kind, title, cells in self._columns():
            if (size := size + _size(cells)) > room:
                whole = False
                break
            found[kind].append([title, cells])
        shown = {title for title, _ in found["data"]} | {"unit", "row"}
        return {"names": names, "whole": whole and shown >= set(results.observations), **found}

    def _columns(self) -> Iterator[tuple[str, str, list[str]]]:
        """The most wanted first."""
        results = self._results
        columns, models = points.data_columns(results), list(results.pointwise)
        if self._has_several_rows or not results.labels_are_rows:
            yield "data", "row", self._data("row")
        yield from (("data", column, self._data(column)) for column in columns[:1])
        yield from (("scores", name, self._scores(name)) for name in models[:_FIRST_MODELS])
        yield from (("data", column, self._data(column)) for column in columns[1:])
        yield from (("scores", name, self._scores(name)) for name in models[_FIRST_MODELS:])

    def _data(self, column: str) -> list[str]:
        rows, keys = self._results.observations, self._numbers
        of_units = points.data_cells(rows, column, "unit", [u for u, row in keys if row is None])
        of_rows = points.data_cells(rows, column, "row", [r for _, r in keys if r is not None])
        units, singles = iter(of_units), iter(of_rows)
        return [next(units if row is None else singles) for _, row in keys]

    def _scores(self, model: str) -> list[str]:
        units = [unit for unit, _ in self._numbers]
        columns = self._results.scores(model), self._results.pointwise[model]["pareto_k"]
        pairs = zip(*(column.reindex(units).tolist() for column in columns), strict=True)
        return [f"{elpd:.2f} {k:.2f}" for elpd, k in pairs]  # the script makes them readable
