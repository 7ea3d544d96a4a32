from argparse import Namespace
from contextlib import chdir
from pathlib import Path

from heldout.cli.project import prepare_all, project_of
from heldout.pipeline.lock import claim
from heldout.pipeline.project import Project


def main(arguments: Namespace) -> int:
    started_in = Path.cwd()
    with project_of(arguments, arguments.configfile) as project:
        if not project.paths.results.exists():
            print("There are no stored draws.")
            return 0
        if not arguments.dry_run:
            claim(project.paths)  # first, or a run could store draws of newer inputs meanwhile
        in_use = _draws_in_use(project)
        for configfile in arguments.keep:
            with chdir(started_in), project_of(arguments, configfile) as other:
                in_use += _draws_in_use(other)
        sizes = {entry: entry.size for entry in project.paths.store.unused(in_use)}
        for entry, size in sizes.items():
            print(f"{size / 1e6:10,.1f} MB  {entry.folder}  {entry.label}".rstrip())
            if not arguments.dry_run:
                entry.remove()
    done = "Would remove" if arguments.dry_run else "Removed"
    total = f"{done} {sum(sizes.values()) / 1e6:,.1f} MB of draws that this config does not use."
    print(total if sizes else "This config uses all the stored draws.")
    return 0


def _draws_in_use(project: Project) -> list[str]:
    return [name for model in prepare_all(project) for name in model.plan.keys.draws_in_use]
