"""One check: what was found, the limit, which figures it affects, and what to do."""

from dataclasses import dataclass
from typing import Literal

Level = Literal["problem", "caution", "passed", "note"]


@dataclass(frozen=True)
class Check:
    level: Level
    topic: str
    findings: list[str]
    limit: str = ""
    affects: str = ""
    advice: str = ""
    admission: str = ""  # what a paper's methods must say of it

    @property
    def serious(self) -> bool:
        return self.level in ("problem", "caution")
