"""Gather a finished run, with all that it was made from, as the files of an archive."""

import hashlib
import itertools
import os
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any

from heldout.archive import layout
from heldout.archive.privacy import without_tools_paths
from heldout.archive.requirements import pinned_requirements
from heldout.cmdstan.toolchain import cache_folder, cmdstan_home
from heldout.config.request import locate, matching_files
from heldout.config.validation import validate
from heldout.config.writing import to_yaml
from heldout.core.errors import HeldoutError, listing
from heldout.core.files import digest, file_digest, require_unchanged, to_json
from heldout.core.scratch import Scratch
from heldout.design.plan import Plan
from heldout.language.old_syntax import with_includes
from heldout.pipeline.paths import SUMMARY_FILES
from heldout.pipeline.project import Project
from heldout.report.page import write_report
from heldout.report.view import RunView
from heldout.results.folder import ResultsFolder
from heldout.results.records import RunRecord

_README = """\
# A comparison of Stan programs by heldout {version}

`published/report.html` has the results, and the tables are beside it. `config.yaml` names the
programs and data that they were made from.

To check them, install heldout and run `heldout verify` on this archive. That compiles and runs the
Stan programs here on your machine, so do it only if you trust their source.

For the same numbers to the last digit, use Python {python} and first run
`pip install -r requirements.txt`. `toolchain.txt` lists the builds of CmdStan and its compiler, and
`published/run.json` the platform.
"""


@dataclass(frozen=True)
class Study:
    files: dict[str, bytes]  # by their names in the archive
    private_folders: set[str]  # of the author's machine


def gather(project: Project, plans: Sequence[Plan]) -> Study:
    """`plans` are made from the project's files as they are now."""
    record = _current_record(project, plans)
    inputs = _Inputs(Path(plans[0].request.base))
    config = layout.with_paths(project.in_force, inputs.add)
    config.pop("results", None)
    published = _published(project, _relocated(record, config, inputs.files))
    for plan in plans:
        require_unchanged(plan.sources)
    versions, packages = record.versions, record.toolchain_packages or {"cmdstan": ""}
    texts = {
        layout.README: _README.format(version=versions["heldout"], python=versions["python"]),
        layout.CONFIG: to_yaml(config, default_flow_style=None),
        layout.REQUIREMENTS: pinned_requirements(versions),
        layout.PACKAGES: "".join(f"{n} {b or versions[n]}\n" for n, b in packages.items()),
    }
    files = {name: text.encode() for name, text in texts.items()} | inputs.files | published
    return Study(files, _private_folders(project, inputs.sources))


def _current_record(project: Project, plans: Sequence[Plan]) -> RunRecord:
    paths = project.paths
    if not paths.run.exists() or (record := ResultsFolder(paths.results).run).partial:
        raise HeldoutError("there is no finished run to export. Run `heldout run` first.")
    if record.inputs_digest != digest([(plan.name, plan.keys.refinement) for plan in plans]):
        raise HeldoutError(
            "the results were made from another config, program, table or version of heldout than "
            "the present ones. Put any `--config` setting into the config, and run `heldout run`, "
            "which reuses the draws that still hold."
        )
    written = paths.manifest.read() or {}
    tables = (paths.results / name for name in SUMMARY_FILES)
    if changed := [path for path in tables if file_digest(path) != written.get(path, "")]:
        raise HeldoutError(
            f"{listing(changed)} is missing or was edited. Run `heldout run`, which writes it "
            "again and keeps your version beside it."
        )
    return record


@dataclass
class _Inputs:
    base: Path
    files: dict[str, bytes] = field(default_factory=dict)
    sources: list[str] = field(default_factory=list)

    def add(self, key: str, written: str) -> list[str]:
        path = locate(self.base, written)
        if key != "fit" and not os.path.isfile(path):  # a shared key that every model overrides
            return [f"{layout.FOLDERS[key]}/{Path(path).name}"]
        paths = matching_files(path) if key == "fit" else [path]
        self.sources += paths
        return [self._place(layout.FOLDERS[key], _contents(key, Path(path))) for path in paths]

    def _place(self, within: str, group: dict[str, bytes]) -> str:
        """Put files in one folder, where none has another's name in any letter case."""
        taken = {name.casefold() for name in self.files}
        for number in itertools.count(1):
            folder = within if number == 1 else f"{within}/{number}"
            placed = {f"{folder}/{name}": content for name, content in group.items()}
            if all(n.casefold() not in taken or self.files.get(n) == placed[n] for n in placed):
                break
        self.files |= placed
        return next(iter(placed))


def _contents(key: str, path: Path) -> dict[str, bytes]:
    """A file, and after a program the files that it includes."""
    content = without_tools_paths(key, path.read_bytes())
    if key != "stan":
        return {path.name: content}
    whole, included = with_includes(content.decode("utf-8-sig", "replace"), path.parent)
    if any(".." in PurePosixPath(name).parts for name in included):  # it would leave the archive
        return {path.name: whole.encode()}
    return {path.name: content} | {os.path.normpath(n): text for n, text in included.items()}


def _relocated(record: RunRecord, config: dict[str, Any], files: dict[str, bytes]) -> RunRecord:
    models = validate(config)[0].models
    records = {
        name: replace(
            own,
            program_path=models[name].stan,
            data_path=models[name].data,
            data_sha256=hashlib.sha256(files[models[name].data]).hexdigest(),
        )
        for name, own in record.models.items()
    }
    return replace(record, config=to_yaml(config, default_flow_style=None), models=records)


def _published(project: Project, record: RunRecord) -> dict[str, bytes]:
    """The page is drawn again, since it shows the config and the files' paths."""
    with Scratch() as scratch:
        folder = Path(scratch)
        for name in SUMMARY_FILES:
            (folder / name).write_bytes((project.paths.results / name).read_bytes())
        (folder / "run.json").write_text(to_json(record, indent=1))
        write_report(RunView(folder), folder / "report.html", folder / "figures")
        return {
            f"{layout.PUBLISHED}/{path.relative_to(folder)}": path.read_bytes()
            for path in sorted(folder.rglob("*"))
            if path.is_file()
        }


def _private_folders(project: Project, sources: Sequence[str]) -> set[str]:
    folders = [Path.home(), Path.cwd(), cache_folder(), cmdstan_home(), Path(sys.prefix)]
    folders += [Path(source).absolute().parent for source in sources]
    options = (x for model in project.config.models.values() for x in model.build.compiler_options)
    folders += map(
        Path, re.findall(r"(?:^|\s-[A-Za-z]+|[\s,=])(/[^\s,]+)", " ".join(["", *options]))
    )
    return {spell(folder) for folder in folders for spell in (os.path.abspath, os.path.realpath)}
