"""From a model's slice of the config to its plan, Stan data and two programs, uncompiled."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from heldout.audit.bounds import extreme_inputs
from heldout.audit.early import check_lags, check_left_out, check_order, check_program
from heldout.audit.inputs import check_inputs, response_columns, summary_inputs
from heldout.audit.naming import Naming
from heldout.audit.own_terms import with_own_terms
from heldout.audit.reading import Reading
from heldout.audit.scored import HoldingOut, scored_program
from heldout.cmdstan.stanc import ProgramText, read_source, rejection
from heldout.cmdstan.toolchain import Toolchain
from heldout.config.request import ModelRequest
from heldout.config.settings import CrossValidation, Model, Sampler
from heldout.core import limits
from heldout.core.errors import HeldoutError
from heldout.core.files import file_digest
from heldout.data.binding import bind, input_columns, missing_rows
from heldout.data.expressions import used_columns
from heldout.data.table import read_table
from heldout.design.keys import keys_for
from heldout.design.outcome import column_digests, describe_outcome
from heldout.design.plan import Keys, Plan
from heldout.design.points import cut_into_points
from heldout.design.rows import describe_rows, design_columns
from heldout.design.schemes import Scheme, ScoredPoints
from heldout.design.splitting import build_scheme
from heldout.design.tables import ModelTables, read_tables
from heldout.language import syntax
from heldout.language.coefficients import coefficient_inputs
from heldout.language.fold_program import derive_fold_program, outputs
from heldout.language.parser import parse_program
from heldout.language.values import declared_size


@dataclass(frozen=True)
class Prepared:
    plan: Plan
    data: dict[str, Any]
    scheme: Scheme  # supposing that each cell of the response has an entry of log_lik


def prepare(request: ModelRequest, toolchain: Toolchain, code: str = "") -> Prepared:
    """`code` is a digest of heldout's own source."""
    model, cv = request.model, request.cv
    source = read_source(toolchain.stanc, Path(model.stan))
    program = parse_program(source.text, source.lines)
    declared = syntax.declarations(program.data)
    tables = read_tables(model)
    dropped, sources = _incomplete_rows(request, toolchain, tables)
    sources |= source.files | {model.data: tables.data.sha256}
    sources |= {model.table: tables.beside.sha256} if tables.beside else {}
    tables = tables.without(dropped) if dropped else tables
    table, described = tables.data, tables.described
    ones = [model.weights] if model.weights else []
    bound = bind(declared, model.inputs, table, Path(request.base), ones)
    sources |= {str(path): sha256 for path, sha256 in bound.files.items()}
    coefficients = coefficient_inputs(program, bound.headings)
    naming = Naming(**{key: getattr(model, key) for key in Naming.__annotations__})
    naming = replace(naming, response=model.response or [])
    design = design_columns(model, cv, described)
    units = described.labels(model.units) if model.units else []
    held = HoldingOut(cv.scheme, len(described.rows), units)
    scored = scored_program(
        program, source.text, naming, held, bound.values, extreme_inputs(bound, table)
    )
    given, bound = bound.values, replace(bound, values=scored.data)
    if bounds := scored.bounds:  # each fold computes these itself, so they neither leak nor predict
        own = {*bounds.given, *bounds.expressions}
        bound = replace(
            bound, expressions={k: v for k, v in bound.expressions.items() if k not in own}
        )
    program, roles = scored.program, scored.roles
    response = {name: np.asarray(bound.values[name]) for name in roles.response}
    entries = declared_size(outputs(program)[roles.log_lik], bound.values)
    own_terms = tables.in_own_terms(bound, response, model)
    rows = describe_rows(model, cv, described, response, entries)
    _check_size(model.sampler, entries or len(rows))
    points = cut_into_points(response, entries or len(rows), rows)
    every_point = ScoredPoints(points.rows, points.labels, range(len(points)))
    scheme = build_scheme(cv, request.seed, rows, every_point)

    reading = Reading(program, roles)
    check_program(reading, cv)
    check_order(reading, bound, table)
    columns = input_columns(declared, model.inputs, table)
    check_inputs(reading, bound, table, model.trust_log_lik)
    check_lags(roles, bound, table, columns, rows, scheme)
    itemised, terms = with_own_terms(scored, naming, held)
    if terms and not scored.account:
        check_left_out(reading, terms)
    try:
        fold, divides = _fold_program(Reading(itemised.program, roles), source, cv, toolchain)
        program, scored = itemised.program, itemised
    except HeldoutError:  # the audit can do without the terms, if stanc rejects only those
        (fold, divides), terms = _fold_program(reading, source, cv, toolchain), None

    fit_files = _fit_files(request.fit_files)
    summaries = summary_inputs(roles, bound, table)
    if tables.beside:  # the JSON's lists are shown only where a fold computes with them
        again = [*chain(*summaries.values()), *(bounds.expressions.values() if bounds else ())]
        columns = set().union(*(used_columns(text, table) for text in again))
    plan = Plan(
        request=request,
        sources=sources | {path: file_digest(path) or "" for path in fit_files},
        keys=Keys(),
        user_program=source.text,
        old_syntax=source.updated,
        scored_program=str(program),
        fold_program=fold,
        account=scored.account,
        terms=terms,
        roles=roles,
        bounds=bounds,
        divides=divides,
        entries=entries,
        rows=rows,
        dropped_rows=sorted(dropped),
        outcome=describe_outcome(roles.response, own_terms, described),
        column_digests=column_digests(tables.beside or table),
        response_columns=sorted(response_columns(roles, bound, table)),
        summary_inputs=summaries,
        observations=tables.observations(columns, design, len(rows)),
        fit_files=fit_files,
        coefficient_inputs=coefficients,
    )
    keys = keys_for(plan, program, given, scheme, toolchain, code)
    return Prepared(replace(plan, keys=keys), scored.data, scheme)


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
                sources[model.stan] = read_source(toolchain.stanc, Path(model.stan))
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


def _check_size(sampler: Sampler, points: int) -> None:
    if sampler.draws_a_chain < limits.MIN_DRAWS_A_CHAIN:
        raise HeldoutError(
            f"{sampler.draws_a_chain} draws a chain are too few; raise `iter_sampling` to "
            f"{limits.MIN_DRAWS_A_CHAIN} or more."
        )
    draws = sampler.chains * sampler.draws_a_chain
    if draws * points > limits.MAX_DRAWS_TIMES_POINTS:
        raise HeldoutError(
            f"{draws:,} draws × {points:,} points is past the limit of "
            f"{limits.MAX_DRAWS_TIMES_POINTS:,}. Lower `iter_sampling`, or raise `thin`."
        )


def _fold_program(
    reading: Reading, source: ProgramText, cv: CrossValidation, toolchain: Toolchain
) -> tuple[str, bool]:
    """The fold program, and whether it can divide log_lik out."""
    roles, error = reading.roles, ""
    for divides in (False,) if reading.is_random else (True, False):
        text = str(derive_fold_program(reading.original, roles, source.distributions, divides))
        if refused := rejection(toolchain.stanc, text):
            error = refused
        elif divides or roles.weights or not cv.refits:
            return text, divides
        else:
            raise HeldoutError(
                f"`{roles.log_lik}` cannot be computed in the model block, which refits need; it "
                "may pass a parameter to a `data` argument. stanc says: "
                f"{error.splitlines()[-1]}\nHave the program weight its likelihood and set "
                "`weights: NAME`, or set `cv: {refit: none}`."
            )
    raise HeldoutError(f"no fold program could be derived, which is a fault in heldout:\n{error}")


def _fit_files(matches: Mapping[str, list[str]]) -> list[str]:
    for pattern in (pattern for pattern, files in matches.items() if not files):
        raise HeldoutError(f"`fit`: no file matches {pattern}.")
    return [file for files in matches.values() for file in files]
