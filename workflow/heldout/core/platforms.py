"""Where the workflow can run."""

import sys

from heldout.core.errors import HeldoutError


def require_posix() -> None:
    """Its locks and process groups are those of Linux and macOS."""
    if sys.platform == "win32":
        raise HeldoutError(
            "heldout does not run on Windows itself. Use WSL: run `wsl --install` in PowerShell, "
            "then install and run heldout in the Linux terminal that it gives you."
        )
