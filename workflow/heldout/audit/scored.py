"""The program that is scored: the user's, with a log_lik from its model block if it saves none."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from heldout.audit.bounds import ExtremeInput, separate_bounds
from heldout.audit.model_terms import check_terms
from heldout.audit.naming import Naming, find_predictive, find_roles, has_own_log_lik
from heldout.audit.response import built_values, choose_response
from heldout.design.bounds import Bounds
from heldout.design.points import row_axis, sorted_labels
from heldout.language import syntax as s
from heldout.language.account import Account
from heldout.language.extremes import as_written
from heldout.language.fold_program import free_prefix, outputs
from heldout.language.lifting import lifted
from heldout.language.likelihood import DerivationSettings, Likelihood, derive_likelihood
from heldout.language.likelihood.explaining import explain
from heldout.language.parser import parse_statements
from heldout.language.roles import Roles
from heldout.language.values import declared_size


@dataclass(frozen=True)
class ScoredProgram:
    program: s.Program
    roles: Roles
    data: dict[str, Any]  # the user's, and what this program reads beside them
    account: Account | None  # None if log_lik is the program's own
    bounds: Bounds | None = None


@dataclass(frozen=True)
class HoldingOut:
    """How the response will be held out."""

    scheme: str
    table_rows: int  # 0 for Stan JSON, which has no rows
    units: list[str]  # each row's, if `units` is set; each group's, if the rows are padded
    group_axes: Mapping[str, int] = field(default_factory=dict)  # of the padded variables


def scored_program(
    program: s.Program,
    text: str,
    naming: Naming,
    held: HoldingOut,
    data: Mapping[str, Any],
    inputs: Mapping[str, ExtremeInput] | None = None,
) -> ScoredProgram:
    """`text` is the program's, and `data` are its data."""
    derives = not has_own_log_lik(naming, program)
    if derives and not naming.response:
        naming = replace(naming, response=choose_response(program, bool(held.units)))
    built = built_values(program, naming.response, data)
    with_built, data = lifted(program, built), {**data, **built}
    roles = find_roles(naming, with_built, free_prefix(text))
    program, roles, bounds = separate_bounds(with_built, roles, data, inputs or {})
    data |= {copy: data[name] for name, copy in bounds.copies.items()} if bounds else {}
    if not derives:
        return ScoredProgram(program, roles, data, None, bounds)
    return replace(_with_derived(program, roles, naming, held, data), bounds=bounds)


def _unused_name(wanted: str, program: s.Program) -> str:
    blocks = program.data + program.transformed_data + program.parameters
    taken = {*s.declarations(blocks), *outputs(program)}
    taken |= {node.name for node in program.functions if isinstance(node, s.Function)}
    while wanted in taken:
        wanted = f"model_{wanted}"
    return wanted


def derivation_settings(
    program: s.Program, naming: Naming, held: HoldingOut, data: Mapping[str, Any]
) -> DerivationSettings:
    shapes = {name: np.shape(data[name]) for name in naming.response}
    rows = held.table_rows or len(held.units)
    axes = {name: row_axis(shape, rows) for name, shape in shapes.items() if rows in shape}
    padded = {name: held.group_axes[name] for name in shapes if name in held.group_axes}
    types = [s.declarations(program.data)[name].type for name in naming.response]
    # An array of vectors holds a vector for each observation.
    by_row = bool(axes) or all(len(kind.dims) == 1 and kind.sizes for kind in types)
    axes = padded or axes
    return DerivationSettings(
        row_axes=axes,
        by_row=by_row and not padded,
        same_rows=len({shape[axes.get(name, 0)] for name, shape in shapes.items()}) == 1,
        forecast=held.scheme == "future",
        weights=naming.weights,
        likelihood_lines=frozenset(naming.likelihood_lines),
        prior_lines=frozenset(naming.prior_lines),
    )


def with_units(
    program: s.Program,
    roles: Roles,
    held: HoldingOut,
    data: dict[str, Any],
    settings: DerivationSettings,
) -> tuple[s.Program, dict[str, Any], DerivationSettings]:
    """With further data that number each row's unit."""
    count, unit = f"{roles.prefix}units", f"{roles.prefix}unit_of_row"
    number = {label: position for position, label in enumerate(sorted_labels(held.units), 1)}
    counts = tuple(name for name, value in data.items() if value == len(number) and name != count)
    if count not in data:
        rows = s.declarations(program.data)[roles.response[0]].type.shape
        size = rows[settings.row_axes.get(roles.response[0], 0)]
        further = parse_statements(f"int {count}; array[{size}] int {unit};")
        program = replace(program, data=program.data + further)
        data = data | {count: len(number), unit: [number[label] for label in held.units]}
    return program, data, replace(settings, units=(count, unit), unit_counts=counts)


def _with_derived(
    program: s.Program, roles: Roles, naming: Naming, held: HoldingOut, data: dict[str, Any]
) -> ScoredProgram:
    settings = derivation_settings(program, replace(naming, response=roles.response), held, data)
    given = len(program.data)
    if held.units:
        program, data, settings = with_units(program, roles, held, data, settings)
    further = program.data[given:]
    likelihood = derive_likelihood(program, roles.response, settings)
    check_terms(likelihood, settings, held.scheme, data)

    own = saved = find_predictive(naming, program)
    if own and not naming.predictive and not _replicates_response(own, program, likelihood, data):
        own = None
    drawn = _unused_name("y_rep", program) if likelihood.replicate_shape and not own else None
    roles = replace(roles, log_lik=_unused_name("log_lik", program), predictive=own or drawn)
    generated = program.generated_quantities + likelihood.statements(roles.log_lik, drawn)
    remark = ""
    if s.names(*generated) & s.declarations(further).keys():
        remark += f"// The data block must number each row's unit: {' '.join(map(str, further))}\n"
    if roles.log_lik != "log_lik":
        remark += f"// With this block in the program, set `log_lik: {roles.log_lik}`.\n"
    stan = f"{remark}{s.Program(generated_quantities=generated)}"
    generated += likelihood.sum_of_other_terms(roles.other_terms)
    account = explain(likelihood, _notes(likelihood, own, saved), as_written(stan, roles.prefix))
    return ScoredProgram(replace(program, generated_quantities=generated), roles, data, account)


def _replicates_response(
    name: str, program: s.Program, likelihood: Likelihood, data: Mapping[str, Any]
) -> bool:
    """A `y_rep` beside a density of `log(y)` or `y[order]` may replicate that or `y`."""
    size = declared_size(outputs(program)[name], data)
    return size == np.size(data[likelihood.response[0]]) and likelihood.as_given


def _notes(likelihood: Likelihood, own_replicates: str | None, saved: str | None) -> list[str]:
    notes = []
    if len(likelihood.response) > 1 and not likelihood.by_value:
        notes.append(f"{' and '.join(likelihood.response)} are scored jointly, a row at a time.")
    if own_replicates:
        notes.append(f"Replicates are the program's own {own_replicates}.")
    elif likelihood.replicate_shape:
        notes.append("Replicates are drawn from the same distributions.")
    else:
        notes.append(
            "No replicates can be drawn from these statements, so there are no predictive checks."
        )
    if saved and not own_replicates:
        notes.append(
            f"The program's own {saved} is not used, as it may differ from the response in size, "
            f"scale or order. If it does not, set `predictive: {saved}`."
        )
    return notes
