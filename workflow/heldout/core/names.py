"""Users' names as names of files."""

import re

PROJECT_FOLDER = "heldout-project"  # where a call that has no config writes its project


def folder(name: str) -> str:
    """A folder name for any text, which cannot leave its parent or be read as a pattern.

    >>> folder("student-t"), folder("../a b")
    ('student-t', '~2E.~2Fa b')
    """
    unsafe = r"^[.\- ]|[. ]$|[^\w.+\- ]"
    return re.sub(unsafe, lambda found: "".join(f"~{b:02X}" for b in found[0].encode()), name)
