"""From a model's slice of the config to its plan, Stan data and two programs, uncompiled."""

import glob
import math
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from heldout.audit.early import check_order, check_predictors, check_program, summary_inputs
from heldout.audit.naming import Naming
from heldout.audit.reading import Reading
from heldout.audit.scored import Held, scored_program
from heldout.cmdstan.stanc import ProgramText, read_source, rejection
from heldout.cmdstan.toolchain import Toolchain
from heldout.core import limits
from heldout.core.errors import HeldoutError
from heldout.core.files import digest, file_digest
from heldout.data.binding import bind, input_columns, missing_rows
from heldout.data.table import Table, read_table
from heldout.design.outcome import column_digests, describe_outcome
from heldout.design.points import cut_into_points
from heldout.design.rows import describe_rows, design_columns
from heldout.design.schemes import Scheme
from heldout.design.splitting import build_scheme
from heldout.language import syntax
from heldout.language.flow import has_unordered_random_data
from heldout.language.fold_program import derive_fold_program, outputs
from heldout.language.parser import parse_program
from heldout.language.values import declared_size
from heldout.pipeline.plan import FIT_VERSION, REFIT_VERSION, Plan

_NOT_IN_THE_DRAWS = ("refit", "folds_per_job", "mcse")


@dataclass(frozen=True)
class Prepared:
    plan: Plan
    data: dict[str, Any]
    programs: dict[str, str]  # "user" and "fold"
    scheme: Scheme  # supposing that each cell of the response has an entry of log_lik


def prepare(request: dict[str, Any], toolchain: Toolchain) -> Prepared:
    model, cv = request["model"], request["cv"]
    source = read_source(toolchain.stanc, Path(model["stan"]))
    program = parse_program(source.text, source.lines)
    declared = syntax.declarations(program.data)
    table = read_table(Path(model["data"]))
    dropped, also_read = _incomplete_rows(request, toolchain, table)
    table = table.without(dropped) if dropped else table
    ones = [model["weights"]] if model["weights"] else []
    bound = bind(declared, model["inputs"], table, Path(request["base"]), ones)
    naming = Naming(**{key: model[key] for key in Naming.__annotations__})
    naming = replace(naming, response=model["response"] or [])
    design_columns(request, table)
    held = Held(
        cv["scheme"], len(table.rows), table.labels(model["units"]) if model["units"] else []
    )
    scored = scored_program(program, source.text, naming, held, bound.values)
    given, bound = bound.values, replace(bound, values=scored.data)
    program, roles = scored.program, scored.roles
    response = {name: np.asarray(bound.values[name]) for name in roles.response}
    entries = declared_size(outputs(program)[roles.log_lik], bound.values)
    design = describe_rows(request, table, response, entries)
    _check_size(request["sampler"], entries or len(design["number"]))
    points = cut_into_points(
        response, entries or len(design["number"]), design["number"], design.get("units")
    )
    scheme = build_scheme(
        cv, request["seed"], design, points.rows, points.labels, range(len(points))
    )

    reading = Reading(program, roles)
    check_program(reading, cv)
    check_order(reading, bound, table)
    columns = input_columns(declared, model["inputs"], table)
    check_predictors(request, roles, bound, table, columns, design)
    fold, divides = _fold_program(reading, source, cv, toolchain)

    fit_files = _fit_files(model["fit"] or [])
    read = [model["stan"], *source.includes, model["data"], *map(str, bound.files), *also_read]
    sources = {path: file_digest(path) for path in read + fit_files}
    outcome = describe_outcome(roles.response, bound, table)
    summaries = summary_inputs(roles, bound, table)
    sampler = {key: value for key, value in request["sampler"].items() if key != "parallel_chains"}
    supplied = [sources[path] for path in fit_files]
    compiler = toolchain.compile[:1] if has_unordered_random_data(program) else []
    fit = digest(
        FIT_VERSION,
        source.text,
        given,
        sampler,
        request["seed"],
        toolchain.version,
        supplied,
        *compiler,
    )
    task = {key: value for key, value in cv.items() if key not in _NOT_IN_THE_DRAWS}
    refits = digest(
        REFIT_VERSION,
        fit,
        asdict(roles),
        scheme.order.tolist(),
        scheme.folds,
        task.get("horizon"),
        *[fold] * bool(scored.account),
    )
    audit = digest(
        request["version"], refits, task, design, outcome, summaries, model["trust_log_lik"], fold
    )
    keys = {
        "user": digest(source.text, asdict(toolchain)),
        "fold": digest(fold, asdict(toolchain)),
        "fit": fit,
        "refits": refits,
        "audit": audit,
        "folds": digest(audit, cv),
    }
    shown = columns | design_columns(request, table)
    observations = {
        name: table.columns[name].tolist()
        for name in table.columns
        if name in shown and len(table.columns[name]) == len(design["number"])
    }
    plan = Plan(
        request,
        sources,
        keys,
        roles,
        divides,
        entries,
        design,
        sorted(dropped),
        outcome | {"table": column_digests(table)},  # outside the keys: unused columns redo nothing
        summaries,
        observations,
        fit_files,
        asdict(scored.account) if scored.account else None,
    )
    programs = {"user": source.text, "fold": fold, "scored": str(program)}
    return Prepared(plan, bound.values, programs, scheme)


def _incomplete_rows(
    request: Mapping[str, Any], toolchain: Toolchain, table: Table
) -> tuple[set[int], list[str]]:
    """The rows that lack a value for any model, and the files read to find them."""
    rows: set[int] = set()
    files, tables, sources = [], {str(table.path): table}, {}
    for model in request["drops_with"]:
        try:
            if model["stan"] not in sources:
                sources[model["stan"]] = read_source(toolchain.stanc, Path(model["stan"]))
            if model["data"] not in tables:
                tables[model["data"]] = read_table(Path(model["data"]))
            source, own = sources[model["stan"]], tables[model["data"]]
            files += [model["stan"], model["data"], *source.includes]
            declared = syntax.declarations(parse_program(source.text).data)
            columns = input_columns(declared, model["inputs"], own) | design_columns(
                request, own, model
            )
            rows |= missing_rows(own, columns)
        except HeldoutError:
            files += [model["stan"], model["data"]]  # that model's own job reports its fault
    return rows, files


def _check_size(sampler: Mapping[str, Any], points: int) -> None:
    each = math.ceil(sampler["iter_sampling"] / sampler["thin"])
    if each < limits.MIN_DRAWS_A_CHAIN:
        raise HeldoutError(
            f"{each} draws a chain are too few; raise `iter_sampling` to "
            f"{limits.MIN_DRAWS_A_CHAIN} or more."
        )
    draws = sampler["chains"] * each
    if draws * points > limits.MAX_DRAWS_TIMES_POINTS:
        raise HeldoutError(
            f"{draws:,} draws × {points:,} points is past the limit of "
            f"{limits.MAX_DRAWS_TIMES_POINTS:,}. Lower `iter_sampling`, or raise `thin`."
        )


def _fold_program(
    reading: Reading, source: ProgramText, cv: Mapping[str, Any], toolchain: Toolchain
) -> tuple[str, bool]:
    """The fold program, and whether it can divide log_lik out."""
    roles, error = reading.roles, ""
    for divides in (False,) if reading.is_random else (True, False):
        text = str(derive_fold_program(reading.original, roles, source.distributions, divides))
        if refused := rejection(toolchain.stanc, text):
            error = refused
        elif divides or roles.weights or cv["refit"] == "none":
            return text, divides
        else:
            raise HeldoutError(
                f"`{roles.log_lik}` cannot be computed in the model block, which refits need; it "
                "may pass a parameter to a `data` argument. stanc says: "
                f"{error.splitlines()[-1]}\nHave the program weight its likelihood and set "
                "`weights: NAME`, or set `cv: {refit: none}`."
            )
    raise HeldoutError(f"no fold program could be derived, which is a fault in heldout:\n{error}")


def _fit_files(patterns: list[str]) -> list[str]:
    found = []
    for pattern in patterns:
        matches = [pattern] if os.path.isfile(pattern) else sorted(glob.glob(pattern))
        if os.path.isdir(pattern):
            matches = sorted(map(str, Path(pattern).glob("*.csv")))
        if not matches:
            raise HeldoutError(f"`fit`: no file matches {pattern}.")
        found += matches
    return found
