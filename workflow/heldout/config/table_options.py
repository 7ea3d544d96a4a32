"""The config keys that say how to read a file that could be read in several ways."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Annotated, Any, Literal

from annotated_types import Ge

from heldout.core.errors import HeldoutError


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """With None, the file itself must show the answer. docs/tables.md describes the keys."""

    sheet: str | None = None
    separator: Literal[",", ";", "|", ":", "tab", "space", "\t", " "] | None = None
    decimal: Literal[".", ","] | None = None
    header: int | bool | None = None
    footer: Annotated[int, Ge(0)] | None = None
    distinct_labels: list[str] = field(default_factory=list)


DEFAULT_OPTIONS = TableOptions()
TABLE_KEYS = tuple(option.name for option in fields(TableOptions))


def file_options(entry: Mapping[str, Any]) -> TableOptions:
    """The options that stand beside `file` in an entry of `inputs`."""
    given = {key: value for key, value in entry.items() if key != "file"}
    if not given:
        return DEFAULT_OPTIONS
    if unknown := [key for key in given if key not in TABLE_KEYS]:
        raise HeldoutError(f"unknown key '{unknown[0]}' beside `file`; use {', '.join(TABLE_KEYS)}")
    from pydantic import ConfigDict, TypeAdapter, ValidationError  # slow, and seldom needed

    adapter = TypeAdapter(list[TableOptions], config=ConfigDict(coerce_numbers_to_str=True))
    try:
        return adapter.validate_python([given])[0]
    except ValidationError as error:
        fault = error.errors()[0]
        raise HeldoutError(f"`{fault['loc'][1]}` beside `file`: {fault['msg']}.") from None
