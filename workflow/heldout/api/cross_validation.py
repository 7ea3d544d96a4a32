"""Exact cross-validation in one call."""

import os
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

from heldout.api.arguments import draft_project
from heldout.api.project_folder import written_project
from heldout.api.running import run_workflow
from heldout.core.errors import HeldoutError
from heldout.core.names import PROJECT_FOLDER

if TYPE_CHECKING:
    from heldout.api.results import Results


def cross_validate(
    models: Any,
    data: Any = None,
    *,
    directory: str | os.PathLike[str] = PROJECT_FOLDER,
    cores: int | None = None,
    progress: bool = True,
    **config: Any,
) -> "Results":
    """Fit Stan programs, cross-validate them by refitting, and compare them.

    `models` maps each name to a path, Stan text or a `CmdStanModel`, or to a dict of the config's
    keys for a model, such as `{"stan": model, "inputs": {"y": "log(weight)"}, "fit": fit}`.
    `data` is a DataFrame, a dict as cmdstanpy takes it, or a path. `config` holds the config's
    other keys, such as `seed=2` or `cv={"scheme": "group", "by": "subject"}`.

    The call writes a project in `directory`, and runs `heldout run` there on `cores`, by default
    all. Draws that any earlier call left there are reused.
    """
    if cores is not None and (not isinstance(cores, Integral) or cores is True or cores < 1):
        raise HeldoutError(f"`cores` should be a whole number of 1 or more, not {cores!r}.")
    if not isinstance(directory, str | os.PathLike):
        raise HeldoutError(f"`directory` should be a folder's path, not {directory!r}.")
    draft = draft_project(models, {"data": data, **config})
    project = Path(directory).expanduser().absolute()
    with written_project(draft, project):
        run_workflow(project, draft.results, cores, progress)
        from heldout.api.results import load

        results = load(project / draft.results)
        results.posteriors.keep(project / ".snakemake")
    return results
