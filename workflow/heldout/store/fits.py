"""The one codec of a full fit: an array to map into memory, and a record of the rest."""

import io
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from heldout.cmdstan.draws import Draws
from heldout.core.records import find_record, load_record, save_record
from heldout.core.sealed import Damaged, is_whole, write_sealed
from heldout.store.entries import fit_files


@dataclass(frozen=True)
class _Description:
    columns: list[str]
    seconds_per_iteration: float
    messages: str
    at_constraint: list[int] = field(default_factory=list)


def save_fit(folder: Path, draws: Draws) -> None:
    array, description = fit_files(folder)
    values, header = np.ascontiguousarray(draws.values), io.BytesIO()
    np.lib.format.write_array_header_1_0(header, np.lib.format.header_data_from_array_1_0(values))
    write_sealed(array, header.getvalue(), values.data)
    save_record(
        description,
        _Description(
            draws.columns, draws.seconds_per_iteration, draws.messages, draws.at_constraint
        ),
    )


def load_fit(folder: Path) -> Draws:
    array, description = fit_files(folder)
    if not is_whole(array):
        raise Damaged(array)
    values = np.asarray(np.load(array, mmap_mode="r"))
    return Draws(values=values, **vars(load_record(description, _Description)))


def fit_speed(folder: Path) -> float | None:
    """The seconds of an iteration; None if there is no such fit."""
    description = find_record(fit_files(folder)[1], _Description)
    return description.seconds_per_iteration if description else None
