"""Number labels alike in all variables that share a J."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import combinations

import numpy as np

from heldout.core.errors import HeldoutError, listing
from heldout.data.inputs import Input
from heldout.data.interpreter import coded
from heldout.data.maths import Value
from heldout.data.table import Table, label
from heldout.language import syntax


def share_levels(inputs: Mapping[str, Input], table: Table) -> None:
    """Home and away teams must get the same number for the same team."""
    sharing: dict[str, list[tuple[Input, int]]] = defaultdict(list)
    for name, given in inputs.items():
        upper = given.type.upper
        key = f"upper={upper}" if upper and syntax.names(upper) else name
        if given.type.base == "int":
            sharing[key] += [(given, i) for i, part in enumerate(given.parts) if part.levels]
    for key, members in sharing.items():
        parts = [given.parts[i] for given, i in members]
        labels = [tuple(map(label, part.levels)) for part in parts]
        if len(set(labels)) == 1 or all(part.ordered for part in parts):
            continue
        table.refuse_alike(*(part.column for part in parts))
        overlap = all(set(a) & set(b) for a, b in combinations(labels, 2))
        pooled = {level for part in parts for level in part.levels}
        if overlap and len(set(map(type, pooled))) == 1 and not any(p.ordered for p in parts):
            for (given, i), part in zip(members, parts, strict=True):
                decoded = np.array(part.levels, dtype=object)[part.data.astype(int) - 1]
                given.parts[i] = coded(Value(decoded), sorted(pooled))
        elif key not in inputs:
            raise HeldoutError(
                f"{listing(given.texts[i] for given, i in members)} share the bound {key} but "
                "hold different labels, so one number could stand for two things. List the "
                'labels of each with levels(column, "a", "b").'
            )
