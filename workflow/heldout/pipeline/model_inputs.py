"""Read a model's program and tables, drop the rows that are not to be used, and bind the rest."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from heldout.cmdstan.options import BuildOptions
from heldout.cmdstan.stanc import ProgramText, read_source
from heldout.cmdstan.toolchain import Toolchain
from heldout.config.request import ModelRequest
from heldout.config.settings import Build, Model
from heldout.core.errors import HeldoutError
from heldout.core.files import file_digest
from heldout.data.binding import Bound, bind, input_columns, missing_rows
from heldout.data.table import read_table
from heldout.design.rows import design_columns
from heldout.design.tables import ModelTables, read_tables
from heldout.language import syntax
from heldout.language.parser import parse_program


@dataclass(frozen=True)
class ModelInputs:
    source: ProgramText
    program: syntax.Program
    tables: ModelTables
    bound: Bound
    dropped: set[int]  # rows that lack a value
    filtered: set[int]  # rows that `filter` rejects
    sources: dict[str, str]  # the sha256 of each file, as it was parsed
    build: BuildOptions


def read_inputs(request: ModelRequest, toolchain: Toolchain) -> ModelInputs:
    model = request.model
    source = _read_program(model, toolchain)
    program = parse_program(source.text, source.lines)
    declared = syntax.declarations(program.data)
    tables = read_tables(model)
    dropped, sources = _incomplete_rows(request, toolchain, tables)
    sources |= source.files | {model.data: tables.data.sha256}
    sources |= {model.table: tables.beside.sha256} if tables.beside else {}
    filtered, untested = tables.rejected_by(request.filter, bool(request.drops_with))
    dropped = (dropped | untested) - filtered
    tables = tables.without(dropped | filtered) if dropped or filtered else tables
    ones = [model.weights] if model.weights else []
    bound = bind(declared, model.inputs, tables.data, Path(request.base), ones)
    sources |= {str(path): sha256 for path, sha256 in bound.files.items()}
    build, header = _read_build(model.build)
    return ModelInputs(source, program, tables, bound, dropped, filtered, sources | header, build)


def _read_program(model: Model, toolchain: Toolchain) -> ProgramText:
    return read_source(toolchain.stanc, Path(model.stan), external=bool(model.build.header))


def _read_build(build: Build) -> tuple[BuildOptions, dict[str, str]]:
    """The options with the header's text, and the digest of its file."""
    flags = tuple(build.stanc_options), tuple(build.compiler_options)
    if not build.header:
        return BuildOptions(*flags), {}
    if not Path(build.header).is_file():
        raise HeldoutError(f"`build`: there is no header at {build.header}.")
    content = Path(build.header).read_bytes()
    options = BuildOptions(*flags, content.decode("utf-8-sig", "replace") + "\n")
    return options, {build.header: hashlib.sha256(content).hexdigest()}


def _incomplete_rows(
    request: ModelRequest, toolchain: Toolchain, own_tables: ModelTables
) -> tuple[set[int], dict[str, str]]:
    """The rows that lack a value for any model, and the digests of the files read to find them."""
    rows: set[int] = set()
    files: dict[str, str] = {}
    tables, sources = {_table_key(request.model): own_tables.data}, {}
    for model in (model for model in request.drops_with if not model.table):
        # Before they are read, since a file that is refused counts too.
        files = {path: file_digest(path) or "" for path in (model.stan, model.data)} | files
        try:
            if model.stan not in sources:
                sources[model.stan] = _read_program(model, toolchain)
            if (key := _table_key(model)) not in tables:
                tables[key] = read_table(Path(model.data), model)
            source, own = sources[model.stan], tables[key]
            files |= source.files | {model.data: own.sha256}
            declared = syntax.declarations(parse_program(source.text).data)
            used = input_columns(declared, model.inputs, own)
            rows |= missing_rows(own, used | design_columns(model, request.cv, own))
        except HeldoutError:
            continue  # that model's own job reports its fault
    return rows, files


def _table_key(model: Model) -> str:
    """Two sheets of one workbook are two tables."""
    return repr((model.data, model.table_keys))
