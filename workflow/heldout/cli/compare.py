"""`heldout compare`: write the project that `heldout.cross_validate` would, and run it."""

import contextlib
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from heldout.api.arguments import by_name, draft_project
from heldout.api.project_folder import written_project
from heldout.cli import run
from heldout.cli.programs import data_files, parsed
from heldout.config.reading import read_value
from heldout.core.errors import HeldoutError
from heldout.core.notices import NOTICE_MARK
from heldout.data.names import suggestion
from heldout.language.syntax import declarations

_HOW_TO_SET = (
    f"{NOTICE_MARK}here an entry of `inputs` is given as `--input y=weight`, and any other key as "
    "`--set missing=drop`. `heldout init --from` writes a config to edit instead."
)


def main(arguments: Namespace) -> int:
    programs = by_name(arguments.programs)
    models: dict[str, Any] = {name: {"stan": path} for name, path in programs.items()}
    config: dict[str, Any] = {"models": models, "table": arguments.table}
    if len(arguments.data) == 1:
        config["data"] = arguments.data[0]
    else:
        for name, path in data_files(programs, arguments.data).items():
            models[name]["data"] = path
    if arguments.input:
        _share_inputs(models, dict(map(_assignment, arguments.input)))
    for key, value in map(_assignment, arguments.set):
        _set(config, key, value)
    given = {key: value for key, value in config.items() if value is not None and key != "models"}
    draft, project = draft_project(config["models"], given), Path(arguments.directory)
    with written_project(draft, project), contextlib.chdir(project):
        print(f"The project is in {project}, and the paths below start there.")
        flags = ["--cores", arguments.cores, *["--keep-going"] * arguments.keep_going]
        if status := run.main(Namespace(flags=flags)):
            print(_HOW_TO_SET, file=sys.stderr)
        return status


def _assignment(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not (key.strip() and equals):
        raise HeldoutError(f"'{text}' should be NAME=VALUE, as in y=weight or cv.k=5.")
    return key.strip(), read_value(value)


def _share_inputs(models: dict[str, Any], inputs: dict[str, Any]) -> None:
    """Each program takes the entries for the variables that it declares."""
    declared = {name: declarations(parsed(model["stan"]).data) for name, model in models.items()}
    known = {variable: None for variables in declared.values() for variable in variables}
    for variable in inputs.keys() - known:
        advice = suggestion(variable, known, "data variables")
        raise HeldoutError(f"--input names '{variable}', which no program declares. {advice}")
    for name, model in models.items():
        model["inputs"] = {key: entry for key, entry in inputs.items() if key in declared[name]}


def _set(section: dict[str, Any], key: str, value: Any) -> None:
    # The longest key that is there, since a model's name may hold a dot.
    heads = [name for name in section if key.startswith(f"{name}.")] or key.split(".")[:-1][:1]
    if not heads:
        section[key] = value
        return
    head = max(heads, key=len)
    if not isinstance(inner := section.setdefault(head, {}), dict):
        raise HeldoutError(f"--set: '{head}' is one value, and has no keys to set.")
    _set(inner, key.removeprefix(f"{head}."), value)
