import shutil
from argparse import Namespace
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
    files = _files(shipped(""), "Snakefile", "profiles")
    if arguments.example == "stackloss":
        files |= _files(shipped(""), "config.yaml", "stan", "data")
    else:
        files |= _files(shipped("examples") / arguments.example, "")
    if taken := sorted(str(target / name) for name in files if (target / name).exists()):
        raise HeldoutError(
            f"{listing(taken)} would be overwritten. Name a new folder: `heldout init DIR`."
        )
    for name, source in files.items():
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target / name)
    print(f"Wrote the {arguments.example} example to {target}. Run it there with `heldout run`.")
    return 0
