"""The project that `check` and `clean` work on."""

import contextlib
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from heldout.cmdstan.toolchain import ensure_toolchain
from heldout.config.reading import read_yaml
from heldout.core.errors import HeldoutError
from heldout.pipeline.prepare import Prepared, prepare
from heldout.pipeline.project import Project


@contextlib.contextmanager
def project_of(arguments: Namespace, configfile: str | None) -> Iterator[Project]:
    config = Path(configfile or Path(arguments.directory, "config.yaml")).absolute()
    content = read_yaml(config)
    with contextlib.chdir(arguments.directory):
        if "models" not in content and isinstance(content.get("heldout"), dict):  # for a module
            yield Project(content["heldout"], Path())
        else:
            yield Project(content, config.parent)


def prepare_all(project: Project, code: str = "") -> list[Prepared]:
    toolchain, models = ensure_toolchain(), []
    for request in project.requests.values():
        try:
            models.append(prepare(request, toolchain, code))
        except HeldoutError as error:
            raise HeldoutError(f"Model '{request.name}': {error}") from None
    return models
