from argparse import Namespace

from heldout.cli.project import project_of
from heldout.pipeline.ownership import check_ownership
from heldout.pipeline.partial import report_so_far


def main(arguments: Namespace) -> int:
    with project_of(arguments, arguments.configfile) as project:
        check_ownership(project)
        print(report_so_far(project.paths))
    return 0
