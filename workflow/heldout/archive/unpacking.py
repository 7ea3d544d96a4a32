"""Turn somebody else's archive into a project, taking from it only a config, programs and data."""

import lzma
import shutil
import stat
import zipfile
import zlib
from pathlib import Path, PurePosixPath
from typing import Any

from heldout.archive import layout
from heldout.config.reading import read_yaml
from heldout.config.settings import Config
from heldout.config.validation import validate
from heldout.config.writing import to_yaml
from heldout.core.errors import HeldoutError
from heldout.language.old_syntax import with_includes

# The run works beside this folder, so nothing in it is taken for a Snakefile, a profile, stored
# draws or a Python module.
UNPACKED = "from-archive"
_KNOWN = {
    *(layout.CONFIG, layout.README, layout.REQUIREMENTS, layout.PACKAGES, layout.PUBLISHED),
    *layout.FOLDERS.values(),
}
_UNREADABLE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, UnicodeError)
_MAX_MEMBERS = 10_000  # a study has a few dozen files


def unpack(archive: Path, folder: Path) -> Config:
    """Fill the empty `folder`, and give the config that it then has."""
    try:
        with zipfile.ZipFile(archive) as opened:
            _extract(opened, folder / UNPACKED)
    except _UNREADABLE as error:
        raise HeldoutError(f"{archive} is damaged, or is no zip file: {error}") from None
    written = validate(read_yaml(folder / UNPACKED / layout.CONFIG))[1]
    written.pop("results", None)
    config: dict[str, Any] = layout.with_paths(written, lambda *entry: _own_file(folder, *entry))
    # Written afresh, so that Snakemake reads nothing but what was validated.
    (folder / layout.CONFIG).write_text(to_yaml(config, default_flow_style=None), "utf-8")
    return validate(config)[0]


def build_settings(config: Config) -> list[str]:
    """What the config would hand to stanc and the compiler."""
    builds = (model.build for model in config.models.values())
    words = (w for b in builds for w in (*b.stanc_options, *b.compiler_options, b.header) if w)
    return list(dict.fromkeys(words))


def _extract(opened: zipfile.ZipFile, target: Path) -> None:
    members = [member for member in opened.infolist() if not member.filename.endswith("/")]
    names = {member.filename for member in members}
    if not {layout.CONFIG, f"{layout.PUBLISHED}/run.json"} <= names:
        raise HeldoutError(f"{opened.filename} was not written by `heldout export`.")
    for member in members:
        if not _is_inside(member.filename) or stat.S_ISLNK(member.external_attr >> 16):
            raise HeldoutError(
                f"the archive holds {member.filename!r}, which is a link or points outside it."
            )
    if len(members) > _MAX_MEMBERS or len(names) < len(members):
        raise HeldoutError(f"the archive holds a file twice, or more than {_MAX_MEMBERS:,} files.")
    # zipfile yields no more than the size that a member declares.
    if (size := sum(m.file_size for m in members)) > shutil.disk_usage(target.parent).free / 2:
        raise HeldoutError(f"the archive unpacks to {size / 1e9:.1f} GB, over half the free space.")
    opened.extractall(target, [m for m in members if m.filename.split("/")[0] in _KNOWN])


def _is_inside(name: str) -> bool:
    path = PurePosixPath(name)
    return bool(path.parts) and not path.is_absolute() and ".." not in path.parts


def _own_file(folder: Path, key: str, name: str) -> list[str]:
    """A config may not have the reader's own files read."""
    if not _is_inside(name):
        raise HeldoutError(f"the archive's config names {name!r}, which is outside the archive.")
    path = folder / UNPACKED / name
    if key == "stan" and path.is_file():
        included = with_includes(path.read_text("utf-8-sig", "replace"), path.parent)[1]
        for outside in (each for each in included if not _is_inside(each)):
            raise HeldoutError(f"{name!r} includes {outside!r}, which is outside its folder.")
    return [f"{UNPACKED}/{name}"]
