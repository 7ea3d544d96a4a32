"""`heldout export`: one archive of a finished run, for a paper's supplement."""

import os
from argparse import Namespace
from pathlib import Path

from heldout.archive.packing import gather
from heldout.archive.privacy import mentions, zipped
from heldout.cli.project import prepare_all, project_of
from heldout.core.errors import HeldoutError, listing
from heldout.core.files import replacing
from heldout.pipeline.staleness import code_digest


def main(arguments: Namespace) -> int:
    target = Path(arguments.archive)
    if os.path.lexists(target):
        raise HeldoutError(f"{target} exists. Remove it, or name another: `heldout export FILE`.")
    with project_of(arguments, arguments.configfile) as project:
        study = gather(project, [model.plan for model in prepare_all(project, code_digest())])
    found = [f"{name} ({path})" for name, path in mentions(study.files, study.private_folders)]
    if found and not arguments.keep_paths:
        raise HeldoutError(
            f"a path of this machine is written in {listing(found)}. Take it out of your own file "
            "and run `heldout run` again, or export with `--keep-paths`."
        )
    with replacing(target) as partial:
        partial.write_bytes(zipped(study.files))
    print(f"Wrote {target} ({target.stat().st_size / 1e6:.1f} MB). It holds your data files whole,")
    print("with any rows and columns that no model uses. `heldout verify` runs it again.")
    return 0
