"""The config keys that say how to read a file that could be read in several ways."""

from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """With None, the file itself must show the answer."""

    footer: int | None = None
    distinct_labels: list[str] = field(default_factory=list)


DEFAULT_OPTIONS = TableOptions()
