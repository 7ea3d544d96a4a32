from argparse import Namespace

from heldout.cli.project import prepare_all, project_of
from heldout.pipeline.lock import claim


def main(arguments: Namespace) -> int:
    in_use: list[str] = []
    for configfile in (arguments.configfile, *arguments.keep):
        with project_of(arguments, configfile) as project:
            in_use += [name for m in prepare_all(project) for name in m.plan.keys.draws_in_use]
    with project_of(arguments, arguments.configfile) as project:
        if project.paths.results.exists() and not arguments.dry_run:
            claim(project.paths)
        sizes = {entry: entry.size for entry in project.paths.store.unused(in_use)}
        for entry, size in sizes.items():
            print(f"{size / 1e6:10,.1f} MB  {entry.folder}  {entry.label}".rstrip())
            if not arguments.dry_run:
                entry.remove()
    done = "Would remove" if arguments.dry_run else "Removed"
    total = f"{done} {sum(sizes.values()) / 1e6:,.1f} MB of draws that this config does not use."
    print(total if sizes else "This config uses all the stored draws.")
    return 0
