"""Match the names that users type to the names in their files."""

import difflib
import re
import unicodedata
from collections.abc import Collection

from heldout.core.errors import listing

_SPACING = re.compile(r"[\s\u00ad\u200b-\u200f\u2060\ufeff]")  # also that of no width


def plain(name: str) -> str:
    """A name without letter case, accents, spaces or punctuation.

    >>> plain("Débit (air)")
    'debitair'
    """
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name.casefold())))


def folded(label: str) -> str:
    """A label without letter case, spacing, Unicode's variant forms or a last full stop."""
    return _SPACING.sub("", unicodedata.normalize("NFKC", label).casefold()).removesuffix(".")


def matches(name: str, known: Collection[str]) -> list[str]:
    """The exact match, or else all that are spelled alike."""
    name = unicodedata.normalize("NFC", name)
    if name in known:
        return [name]
    key = plain(name)
    return [other for other in known if key and plain(other) == key]


def suggestion(name: str, known: Collection[str], kind: str) -> str:
    """A sentence that offers the nearest name, or lists them when none is near."""
    by_key = {plain(other): other for other in known}
    if nearest := difflib.get_close_matches(plain(name), by_key, n=1):
        return f"Did you mean '{by_key[nearest[0]]}'?"
    return f"The {kind} are: {listing(known, most=20)}." if known else f"There are no {kind}."
