"""What the positions along a size such as J or K stand for, where the table says."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from heldout.data.inputs import Input
from heldout.data.table import label
from heldout.language import syntax


def size_labels(inputs: Mapping[str, Input]) -> dict[str, list[str]]:
    """A size to which two inputs give different labels has none."""
    offered: dict[str, set[tuple[str, ...]]] = defaultdict(set)
    for given in inputs.values():
        for size, labels in _offers(given):
            if isinstance(size, syntax.Name):
                offered[str(size)].add(labels)
    agreed = {size: [*labels] for size, (labels, *others) in offered.items() if not others}
    return {size: labels for size, labels in agreed.items() if 0 < len({*labels}) == len(labels)}


def _offers(given: Input) -> Iterator[tuple[syntax.Node | None, tuple[str, ...]]]:
    for part in given.parts:
        yield given.group_count, tuple(map(label, part.levels))
    if len(given.type.shape) == 2 and given.row_axis == 0:
        yield given.type.shape[1], tuple(given.headings)


def axis_labels(
    program: syntax.Program, labels: Mapping[str, list[str]]
) -> dict[str, list[list[str]]]:
    """Along each axis of each variable of the draws that has any."""
    blocks = (program.parameters, program.transformed_parameters, program.generated_quantities)
    found = {
        name: [labels.get(str(size), []) for size in declared.type.shape]
        for block in blocks
        for name, declared in syntax.declarations(block).items()
    }
    return {name: axes for name, axes in found.items() if any(axes)}
