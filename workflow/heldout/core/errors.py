"""The one exception that users see."""

from __future__ import annotations

TYPE_CHECKING = False  # every refit job imports this, and `typing` would double its start
if TYPE_CHECKING:
    from collections.abc import Iterable


class HeldoutError(ValueError):
    """A fault in the user's input. The message names the cause and the fix, with no traceback."""


def listing(items: Iterable[object], most: int = 8) -> str:
    """Join items for a message, counting those that do not fit.

    >>> listing(range(1, 6), most=3)
    '1, 2, 3 and 2 more'
    """
    words = [str(item) for item in items]
    shown = ", ".join(words[:most])
    return shown if len(words) <= most else f"{shown} and {len(words) - most} more"
