import os
import shutil
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path

from heldout.cli import shipped
from heldout.core.errors import HeldoutError, listing

_NOT_SOURCE = {"results", "logs", ".snakemake", "__pycache__"}


def _files(root: Path, *names: str) -> dict[Path, Path]:
    found = (path for name in names for path in (root / name, *(root / name).rglob("*")))
    relative = {path.relative_to(root): path for path in found if path.is_file()}
    return {to: path for to, path in relative.items() if _NOT_SOURCE.isdisjoint(to.parts)}


def main(arguments: Namespace) -> int:
    target = Path(arguments.directory)
    if arguments.programs or arguments.data:
        return _from_programs(arguments, target / "config.yaml")
    files = _files(shipped(""), "Snakefile", "profiles")
    if arguments.example == "stackloss":
        files |= _files(shipped(""), "config.yaml", "stan", "data")
    else:
        files |= _files(shipped("examples") / arguments.example, "")
    _require_free(target / name for name in files)
    for name, source in files.items():
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target / name)
    print(f"Wrote the {arguments.example} example to {target}. Run it there with `heldout run`.")
    return 0


def _from_programs(arguments: Namespace, config: Path) -> int:
    from heldout.cli.starter import MARK, starter_config
    from heldout.core.files import write_text

    if not (arguments.programs and arguments.data):
        raise HeldoutError(
            "--from and --data go together: `heldout init --from a.stan --data d.csv`."
        )
    _require_free([config])
    text, unfilled = starter_config(arguments.programs, arguments.data, config.parent)
    write_text(config, text)
    left = f" Fill in the lines marked {MARK}: {listing(unfilled)}." if unfilled else ""
    print(f"Wrote {config}.{left} Then `heldout check` and `heldout run` take it up.")
    return 0


def _require_free(paths: Iterable[Path]) -> None:
    if taken := sorted(filter(os.path.lexists, paths)):
        raise HeldoutError(
            f"{listing(taken)} would be overwritten. Name a new folder: `heldout init DIR`."
        )
