"""How the response's values are grouped into the entries of log_lik."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from heldout.language import syntax as s
from heldout.language.likelihood.algebra import binary, expression, shifted, total
from heldout.language.likelihood.tracing import Read

Address = tuple[s.Node, ...]


@dataclass(frozen=True)
class DerivationSettings:
    """What the config and the data add to the program's text."""

    row_axes: Mapping[str, int] = field(default_factory=dict)  # where the table says which it is
    by_row: bool = False  # an entry covers a whole row, even if its values could be told apart
    same_rows: bool = True  # several responses have one value each in every row
    forecast: bool = False  # the scheme holds out the future, so lags are at home
    units: tuple[str, str] | None = None  # data: the number of units, and each row's unit
    unit_counts: tuple[str, ...] = ()  # the user's data that equal the number of units
    weights: str | None = None  # a factor of the terms that log_lik leaves out
    likelihood_lines: frozenset[int] = frozenset()  # settle terms that are free of the response
    prior_lines: frozenset[int] = frozenset()


@dataclass(frozen=True)
class Layout:
    """An entry for each combination of the kept axes. Responses share entries unless `in_turn`."""

    shapes: Mapping[str, tuple[s.Node, ...]]
    axes: Mapping[str, tuple[int, ...]]
    in_turn: bool = False
    units: tuple[str, str] | None = None
    turns: s.Node | None = (
        None  # the count of a loop over the units, each turn of which is an entry
    )

    @property
    def by_value(self) -> bool:
        """Whether each entry covers one value of the response."""
        whole = all(len(self.axes[name]) == len(shape) for name, shape in self.shapes.items())
        return whole and not self.units and (self.in_turn or len(self.shapes) == 1)

    def _size(self, name: str) -> s.Node:
        size, *rest = self.shapes[name]
        for other in rest:
            size = binary(size, "*", other)
        return size

    @property
    def shape(self) -> tuple[s.Node, ...]:
        if self.units:
            return (self.turns or s.Name(self.units[0]),)
        if self.in_turn:
            return (total((1, self._size(name)) for name in self.shapes),)
        name = next(iter(self.shapes))
        return tuple(self.shapes[name][axis] for axis in self.axes[name])

    def address(self, read: Read) -> Address:
        kept = tuple(read.at[axis] for axis in self.axes[read.name])
        return (s.Name(read.name), *kept) if self.in_turn else kept

    def indices(self, address: Address) -> tuple[s.Node, ...]:
        """The entry's place in log_lik."""
        if self.units and not self.turns:
            return (s.Index(s.Name(self.units[1]), address),)
        if not self.in_turn:
            return address
        name, position = str(address[0]), address[-1]
        for size, index in reversed(list(zip(self.shapes[name][:-1], address[1:-1], strict=True))):
            position = expression("i + n * (rest - 1)", i=index, n=size, rest=position)
        earlier = list(self.shapes)[: list(self.shapes).index(name)]
        return (shifted(total((1, x) for x in (*map(self._size, earlier), position))),)


def layouts(
    shapes: Mapping[str, tuple[s.Node, ...]], settings: DerivationSettings
) -> Iterable[Layout]:
    """The possible layouts, finest first."""
    every = {name: tuple(range(len(shape))) for name, shape in shapes.items()}
    rows: dict[str, tuple[int, ...]] = {name: (settings.row_axes.get(name, 0),) for name in shapes}
    if len(shapes) > 1 and not settings.same_rows:
        return [Layout(shapes, every, in_turn=True)]
    if settings.units:
        turns = [None, *map(s.Name, settings.unit_counts)]
        return [Layout(shapes, rows, units=settings.units, turns=count) for count in turns]
    if settings.by_row or len(shapes) > 1 or every == rows:
        return [Layout(shapes, rows)]
    ((name, axes),) = every.items()
    others: list[dict[str, tuple[int, ...]]]
    others = [] if settings.row_axes else [{name: (axis,)} for axis in axes[1:]]
    return [Layout(shapes, kept) for kept in (every, rows, *others)]
