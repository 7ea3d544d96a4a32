"""The words with which a run ends."""

from dataclasses import dataclass

from heldout.core.records import find_record
from heldout.pipeline.paths import Paths

NOTICEABLE_BYTES = 10**9  # of unused draws


@dataclass(frozen=True)
class Summary:
    text: str
    draws_in_use: list[str]  # how the names of their entries in the store begin


def closing_words(paths: Paths) -> str:
    summary = find_record(paths.summary, Summary)
    if summary is None:
        return ""
    unused = sum(entry.size for entry in paths.store.unused(summary.draws_in_use))
    reminder = (
        f"\n\n{unused / 1e9:.1f} GB of draws are no longer used by this config. `heldout clean` "
        "removes them."
    )
    return summary.text + reminder * (unused > NOTICEABLE_BYTES)
