"""What an archive holds, and where a config names files."""

import copy
from collections.abc import Callable, Iterator
from typing import Any

CONFIG, README = "config.yaml", "README.md"
REQUIREMENTS, PACKAGES = "requirements.txt", "toolchain.txt"
# Not `results`, so that a run in the unpacked folder leaves the published tables alone.
PUBLISHED = "published"
FOLDERS = {  # by the key that names the file
    **dict.fromkeys(("stan", "header"), "stan"),
    **dict.fromkeys(("data", "table", "file"), "data"),
    "fit": "fits",
}


def with_paths(config: dict[str, Any], new: Callable[[str, str], list[str]]) -> dict[str, Any]:
    """A copy of a validated config. `new(key, path)` gives a path's place, or a pattern's files."""
    config = copy.deepcopy(config)
    for section, key in list(_path_keys(config)):
        if key == "fit":
            section[key] = [path for pattern in section[key] for path in new(key, str(pattern))]
        elif section[key] != "":
            (section[key],) = new(key, str(section[key]))
    return config


def _path_keys(config: dict[str, Any]) -> Iterator[tuple[dict[str, Any], str]]:
    for level in (config, *config["models"].values()):
        yield from ((level, key) for key in ("stan", "data", "table", "fit") if key in level)
        if "header" in level.get("build", ()):
            yield level["build"], "header"
        for entry in level.get("inputs", {}).values():
            if isinstance(entry, dict) and entry.get("file") is not None:
                yield entry, "file"
