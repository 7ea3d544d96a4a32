"""From a model's slice of the config to its plan, Stan data and two programs, uncompiled."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from heldout.audit.bounds import extreme_inputs
from heldout.audit.early import check_lags, check_order, check_program
from heldout.audit.inputs import check_inputs, check_selection, response_columns, summary_inputs
from heldout.audit.naming import Naming
from heldout.audit.reading import Reading
from heldout.audit.scored import HoldingOut, ScoredProgram, scored_program
from heldout.cmdstan.options import BuildOptions
from heldout.cmdstan.toolchain import Toolchain
from heldout.config.request import ModelRequest
from heldout.config.settings import Sampler
from heldout.core import limits
from heldout.core.errors import HeldoutError
from heldout.core.files import file_digest
from heldout.data.binding import Bound, input_columns
from heldout.data.expressions import used_columns
from heldout.data.size_labels import axis_labels
from heldout.design.keys import keys_for
from heldout.design.outcome import column_digests, describe_outcome
from heldout.design.plan import Keys, Plan, Rows
from heldout.design.points import cut_into_points
from heldout.design.rows import describe_rows, design_columns, units_in_order, with_arrangement
from heldout.design.schemes import Scheme, ScoredPoints
from heldout.design.splitting import build_scheme
from heldout.design.tables import ModelTables
from heldout.language import syntax
from heldout.language.coefficients import coefficient_inputs
from heldout.language.fold_program import outputs
from heldout.language.values import declared_size
from heldout.pipeline.fold_derivation import derive_fold
from heldout.pipeline.model_inputs import read_inputs


@dataclass(frozen=True)
class Prepared:
    plan: Plan
    data: dict[str, Any]
    scheme: Scheme  # supposing that each cell of the response has an entry of log_lik
    build: BuildOptions


def prepare(request: ModelRequest, toolchain: Toolchain, code: str = "") -> Prepared:
    """`code` is a digest of heldout's own source."""
    model, cv = request.model, request.cv
    inputs = read_inputs(request, toolchain)
    source, program, tables, bound = inputs.source, inputs.program, inputs.tables, inputs.bound
    table, described = tables.data, tables.described
    coefficients = coefficient_inputs(program, bound.headings)
    naming = Naming(**{key: getattr(model, key) for key in Naming.__annotations__})
    naming = replace(naming, response=model.response or [])
    design = design_columns(model, cv, described)
    units = described.labels(model.units) if model.units else []
    arranged = bound.arrangement
    units = units_in_order(units, arranged)
    held = HoldingOut(cv.design, len(described.rows), units, arranged.group_axes)
    scored = scored_program(
        program, source.text, naming, held, bound.values, extreme_inputs(bound, table)
    )
    given, bound = bound.values, replace(bound, values=scored.data)
    if bounds := scored.bounds:  # each fold computes these itself, so they neither leak nor predict
        bound = bound.without_sources({*bounds.given, *bounds.expressions})
    program, roles = scored.program, scored.roles
    response = {name: np.asarray(bound.values[name]) for name in roles.response}
    own_terms = tables.in_own_terms(bound, response, model)
    entries, rows, scheme = _lay_out(request, scored, bound, tables)

    reading = Reading(program, roles)
    check_program(reading, cv)
    check_order(reading, bound, table)
    columns = input_columns(syntax.declarations(inputs.program.data), model.inputs, table)
    check_inputs(reading, bound, table, model.trust_log_lik)
    check_selection(reading, tables.in_all_terms(own_terms, bound), described, request.filter, cv)
    check_lags(roles, bound, table, columns, rows, scheme)
    fold = derive_fold(scored, naming, held, source, cv, toolchain)

    fit_files = _fit_files(request.fit_files)
    summaries = summary_inputs(roles, bound, table)
    summarised = response_columns(roles, bound, table)
    if tables.beside:  # the JSON's lists are shown only where a fold computes with them
        again = [*chain(*summaries.values()), *(bounds.expressions.values() if bounds else ())]
        columns = set().union(*(used_columns(text, table) for text in again))
        summaries = summary_inputs(roles, own_terms, described) | summaries
        summarised |= response_columns(roles, own_terms, described)
    plan = Plan(
        request=request,
        sources=inputs.sources | {path: file_digest(path) or "" for path in fit_files},
        keys=Keys(),
        user_program=source.text,
        old_syntax=source.updated,
        scored_program=str(fold.scored.program),
        fold_program=fold.text,
        account=scored.account,
        terms=fold.terms,
        roles=roles,
        bounds=bounds,
        divides=fold.divides,
        entries=entries,
        rows=rows,
        dropped_rows=sorted(inputs.dropped),
        filtered_rows=len(inputs.filtered),
        outcome=describe_outcome(roles.response, own_terms, described),
        column_digests=column_digests(tables.beside or table),
        response_columns=sorted(summarised),
        summary_inputs=summaries,
        observations=tables.observations(columns, design, own_terms, len(rows)),
        fit_files=fit_files,
        notes=fold.notes,
        bernoulli=reading.log_lik_is_bernoulli,
        coefficient_inputs=coefficients,
        axis_labels=axis_labels(fold.scored.program, bound.labels),
    )
    keys = keys_for(plan, fold.scored.program, given, scheme, toolchain, inputs.build, code)
    return Prepared(replace(plan, keys=keys), fold.scored.data, scheme, inputs.build)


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


def _fit_files(matches: Mapping[str, list[str]]) -> list[str]:
    for pattern in (pattern for pattern, files in matches.items() if not files):
        raise HeldoutError(f"`fit`: no file matches {pattern}.")
    return [file for files in matches.values() for file in files]


def _lay_out(
    request: ModelRequest, scored: ScoredProgram, bound: Bound, tables: ModelTables
) -> tuple[int | None, Rows, Scheme]:
    """The entries of log_lik if its declaration tells, the rows, and how they are held out."""
    model, cv, program, roles = request.model, request.cv, scored.program, scored.roles
    response = {name: np.asarray(bound.values[name]) for name in roles.response}
    entries = declared_size(outputs(program)[roles.log_lik], bound.values)
    by_row = {name: bound.by_row(name) for name in response}
    rows = describe_rows(model, cv, tables.described, by_row, entries)
    variables = syntax.declarations(program.data) | outputs(program)
    shapes = {name: tuple(map(str, node.type.shape)) for name, node in variables.items()}
    rows = with_arrangement(
        rows, bound, tables.data, roles.response, shapes, roles.log_lik, entries
    )
    _check_size(model.sampler, entries or len(rows))
    points = cut_into_points(response, entries or len(rows), rows)
    every_point = ScoredPoints(points.rows, points.labels, range(len(points)))
    return entries, rows, build_scheme(cv, request.seed, rows, every_point)
