"""What the table says of each row beside the Stan data: its group, stratum, time or censoring."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from heldout.core.errors import HeldoutError
from heldout.data.expressions import evaluate, used_columns
from heldout.data.table import Table
from heldout.design.points import row_axis


def design_columns(
    request: Mapping[str, Any], table: Table, model: Mapping[str, Any] | None = None
) -> set[str]:
    model, cv = model or request["model"], request["cv"]
    named = {f"cv.{key}": cv.get(key) for key in ("by", "stratify", "order_by")} | {
        "units": model["units"]
    }
    found = used_columns(model["censored"], table) if model["censored"] else set()
    for key, name in named.items():
        try:
            found |= {table.header(name)} if name else set()
        except HeldoutError as error:
            raise HeldoutError(f"`{key}`: {error}") from None
    return found


def describe_rows(
    request: Mapping[str, Any],
    table: Table,
    response: Mapping[str, np.ndarray],
    entries: int | None,
) -> dict[str, list[Any]]:
    model, cv = request["model"], request["cv"]
    design_columns(request, table)
    shape = next(iter(response.values())).shape
    count = shape[row_axis(shape, len(table.rows) or entries or 0)]
    design = {"number": table.rows.tolist() if count == len(table.rows) else [*range(1, count + 1)]}
    for key, name in (
        ("by", cv.get("by")),
        ("stratify", cv.get("stratify")),
        ("units", model["units"]),
    ):
        if name:
            design[key] = table.labels(name)
    if cv.get("order_by"):
        from heldout.data.dates import time_order

        design["time"] = time_order(table, cv["order_by"]).tolist()
    if model["censored"]:
        design["censored"] = (evaluate(model["censored"], table) != 0).tolist()
    for key, values in design.items():
        if len(values) != count:
            raise HeldoutError(
                f"`{key}` has {len(values)} values, but the response has {count} rows."
            )
    return design
