"""One module per subcommand of `heldout`."""

from pathlib import Path

_PACKAGE = Path(__file__).parent.parent


def shipped(name: str) -> Path:
    """A file of the checkout's top level. A wheel carries a copy inside the package."""
    copy = _PACKAGE / "shipped"
    return (copy if copy.is_dir() else _PACKAGE.parent.parent) / name
