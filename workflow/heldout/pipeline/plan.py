"""What is known of a model before anything is compiled."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from heldout.core.files import read_json, write_json
from heldout.language.roles import Roles

# Raise one of these when stored draws would no longer be valid, and only then: an upgrade must
# not throw away days of sampling for nothing.
FIT_VERSION = 1
REFIT_VERSION = 1

STAGES = ("user", "fold", "fit", "audit", "folds")


@dataclass(frozen=True)
class Plan:
    request: dict[str, Any]  # the model's slice of the config
    sources: dict[str, str | None]  # the digest of each file read
    keys: dict[str, str]  # the digest of all that each stage depends on, and of the stored refits
    roles: Roles
    divides: bool  # whether log_lik could be moved into the model block
    entries: int | None  # of log_lik, if its declaration tells
    design: dict[str, list[Any]]  # per row: its number, and any group, stratum, time or censoring
    dropped_rows: list[int]
    outcome: dict[str, Any]  # see `heldout.design.outcome`
    summary_inputs: dict[str, str]  # inputs that summarise the response, with their expressions
    observations: dict[str, list[Any]]  # the columns that the model uses
    fit_files: list[str]
    account: dict[str, Any] | None = None  # of a likelihood that is taken from the model block

    @property
    def name(self) -> str:
        return self.request["name"]

    @property
    def cv(self) -> dict[str, Any]:
        return self.request["cv"]

    def save(self, path: Path) -> None:
        write_json(path, vars(self) | {"roles": asdict(self.roles)})

    @classmethod
    def load(cls, path: Path) -> Self:
        stored = read_json(path)
        return cls(**stored | {"roles": Roles(**stored["roles"])})
