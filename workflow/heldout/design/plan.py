"""What is known of a model before anything is compiled."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from heldout.config.request import ModelRequest
from heldout.core.errors import listing
from heldout.data.arrangement import Arrangement
from heldout.design.bounds import Bounds
from heldout.language.account import Account, Itemisation
from heldout.language.roles import Roles

if TYPE_CHECKING:  # most steps should not wait for the table reader
    from heldout.data.table import Table


@dataclass(frozen=True)
class Rows:
    """What the table says of each row beside the Stan data. A list that is not in use is empty."""

    numbers: list[int]  # in the user's file
    groups: list[str] = field(default_factory=list)
    strata: list[str] = field(default_factory=list)
    units: list[str] = field(default_factory=list)
    times: list[float] = field(default_factory=list)
    censored: list[bool] = field(default_factory=list)
    folds: list[str] = field(default_factory=list)
    test: list[bool] = field(default_factory=list)
    units_column: str = ""
    arrangement: Arrangement = field(default_factory=Arrangement)
    of_entry: list[int] = field(default_factory=list)  # a row of each entry, if they are arranged

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def owners(self) -> Sequence[int | str]:
        """Rows of one owner are always held out together."""
        return self.units or self.numbers


@dataclass(frozen=True)
class Outcome:
    """What a model predicts, in terms that can be set beside another model's."""

    values: dict[str, list[Any]]  # by name, on the scale of the criteria
    expression: str  # the scale of the response
    log_jacobian: dict[str, np.ndarray]  # by response variable, from that scale to the first


@dataclass(frozen=True)
class Keys:
    """Digests of all that each costly thing depends on. None reads the model's name."""

    fit: str = ""
    posteriors: str = ""  # the folds' posteriors, whatever program samples them
    refits: str = ""  # those, and the fold program
    audit: str = ""  # also PSIS, the maximum of the likelihood and the warm start
    refinement: str = ""

    @property
    def draws_in_use(self) -> tuple[str, str]:
        """How the names of the model's entries in the store begin."""
        return f"fit-{self.fit}", f"refits-{self.refits}"


@dataclass(frozen=True)
class Plan:
    request: ModelRequest
    sources: dict[str, str]  # the sha256 of each file, as it was parsed
    keys: Keys
    user_program: str
    old_syntax: bool  # the file has syntax that Stan has removed, and `user_program` does not
    scored_program: str  # the user's, with a log_lik from its model block if it saves none
    fold_program: str
    account: Account | None  # of a likelihood that is taken from the model block
    terms: Itemisation | None  # of the model block, if they can be set beside log_lik
    roles: Roles
    bounds: Bounds | None  # if the response bounds a parameter
    divides: bool  # whether log_lik could be moved into the model block
    entries: int | None  # of log_lik, if its declaration tells
    rows: Rows
    dropped_rows: list[int]  # for a missing value
    filtered_rows: int  # how many the config's `filter` leaves out
    outcome: Outcome
    column_digests: dict[str, tuple[str, str]]  # of each column, as it stands and sorted
    response_columns: list[str]  # those of the table that the response is made from
    summary_inputs: dict[str, list[str]]  # expressions that summarise those columns, by input
    observations: dict[str, list[Any]]  # the columns that the model uses
    fit_files: list[str]
    bernoulli: bool = False  # each entry of log_lik is the probability of a 0 or a 1
    coefficient_inputs: dict[str, str] = field(default_factory=dict)  # by CmdStan's column
    axis_labels: dict[str, list[list[str]]] = field(default_factory=dict)  # by variable, for ArviZ
    notes: list[str] = field(default_factory=list)  # sentences on what the audit must do without

    @property
    def name(self) -> str:
        return self.request.name

    def table(self) -> "Table":
        """The columns that the model uses, on which its expressions can be evaluated again."""
        from heldout.data.table import Table

        columns = {
            name: np.array(values, object if any(isinstance(x, str) for x in values) else float)
            for name, values in self.observations.items()
        }
        return Table(Path(), columns, np.array(self.rows.numbers))


def old_syntax_notice(plans: Sequence[Plan]) -> str:
    """One sentence for all the models, or none."""
    files = dict.fromkeys(plan.request.written.stan for plan in plans if plan.old_syntax)
    if not files:
        return ""
    return (
        "Syntax that Stan has removed, such as `int y[N];`, was updated in memory for "
        f"{listing(files)}. No file is changed, and there is nothing to do."
    )
