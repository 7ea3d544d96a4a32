"""What passes through Snakemake: a stamp says what is asked for, and a receipt what was done."""

from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

Content = TypeVar("Content")
REFINEMENT = "refinement"  # the stage that counts its work as `Costs.seconds_asked` does


@dataclass(frozen=True)
class Settings:
    """All of the config that the project's own steps may depend on."""

    folders: list[str]  # of the models
    in_force: dict[str, Any]


@dataclass(frozen=True)
class Stamp(Generic[Content]):
    content: Content
    code: str  # a digest of heldout's own source
    nonce: str  # new whenever the steps must run again, so that a late job's work is told apart


@dataclass(frozen=True)
class Costs:
    """What a model's steps have measured so far, for the resources of later ones."""

    data_bytes: int = 0
    fit_bytes: int = 0  # a guess until the model is sampled
    seconds_per_iteration: float = 0.0
    jobs: int = 0  # that the step has planned
    seconds_a_job: float = 0.0
    seconds_asked: float = 0.0  # of CPU, by all refits up to and including those jobs


@dataclass
class Receipt:
    digests: dict[str, str] = field(default_factory=dict)  # of files read or published, by path
    sealed: list[str] = field(default_factory=list)  # stored files that the step stands for
    costs: Costs = field(default_factory=Costs)
