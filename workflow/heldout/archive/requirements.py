"""The Python packages that heldout runs on, each at its exact version."""

from importlib.metadata import PackageNotFoundError, distribution

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from heldout.pipeline.environment import LIBRARIES


def pinned_requirements(recorded: dict[str, str]) -> str:
    """`recorded` are the versions of the run, which come before those that are installed now."""
    pins = _installed("heldout") | {name: recorded[name] for name in LIBRARIES if name in recorded}
    # It is on no index, where its name might fetch somebody else's package.
    own = pins.pop("heldout")
    heading = f"# For Python {recorded['python']}. Install heldout {own} itself from its source.\n"
    return heading + "".join(f"{name}=={pins[name]}\n" for name in sorted(pins))


def _installed(root: str) -> dict[str, str]:
    versions: dict[str, str] = {}
    seen, waiting = set(), [(root, "")]
    while waiting:
        name, extra = wanted = waiting.pop()
        if wanted in seen:
            continue
        seen.add(wanted)
        try:
            package = distribution(name)
        except PackageNotFoundError:  # the run did without it
            continue
        versions[name] = package.version
        for need in map(Requirement, package.requires or ()):
            if not need.marker or need.marker.evaluate({"extra": extra}):
                waiting += [(canonicalize_name(need.name), each) for each in ("", *need.extras)]
    return versions
