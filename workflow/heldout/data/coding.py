"""Turn text into the integers 1..J, alike in all variables that share a J."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations

import numpy as np

from heldout.core.errors import HeldoutError, listing
from heldout.data.interpreter import coded
from heldout.data.maths import Value
from heldout.data.sources import Source
from heldout.data.table import label
from heldout.language import syntax


def code_levels(sources: Mapping[str, Source]) -> None:
    """Replace text by codes. Home and away teams must get the same number for the same team."""
    sharing: dict[str, list[tuple[str, int]]] = defaultdict(list)
    for name, source in sources.items():
        source.parts = [coded(part.data) if part.is_text else part for part in source.parts]
        upper = source.type.upper
        key = f"upper={upper}" if upper and syntax.names(upper) else name
        for position, part in enumerate(source.parts):
            if part.levels and source.type.base == "int":
                sharing[key].append((name, position))
    for key, members in sharing.items():
        parts = [sources[name].parts[position] for name, position in members]
        labels = [tuple(map(label, part.levels or ())) for part in parts]
        if len(set(labels)) == 1 or all(part.ordered for part in parts):
            continue
        overlap = all(set(a) & set(b) for a, b in combinations(labels, 2))
        kinds = {type(level) for part in parts for level in part.levels or ()}
        if overlap and len(kinds) == 1 and not any(part.ordered for part in parts):
            pooled = sorted({level for part in parts for level in part.levels or ()})
            for (name, position), part in zip(members, parts, strict=True):
                sources[name].parts[position] = _recoded(part, pooled)
        elif key not in sources:
            texts = listing(sources[name].texts[position] for name, position in members)
            raise HeldoutError(
                f"{texts} share the bound {key} but hold different labels, so one number could "
                'stand for two things. List the labels of each with levels(column, "a", "b").'
            )


def _recoded(part: Value, levels: list[object]) -> Value:
    values = np.array(part.levels, dtype=object)[part.data.astype(int) - 1]
    return replace(coded(values, levels), ordered=False)
