"""The keys under which a model's draws and records are kept."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from heldout.cmdstan.options import BuildOptions
from heldout.cmdstan.toolchain import Toolchain
from heldout.config.settings import Refitting
from heldout.core.files import digest
from heldout.core.records import encode
from heldout.design.lengths import longest_length
from heldout.design.plan import Keys, Plan
from heldout.design.schemes import Scheme
from heldout.language import syntax
from heldout.language.flow import has_unordered_random_data

# Users' draws are stored under `fit` and `posteriors`. What goes into them must stay as it is,
# unless the draws themselves have to change.
_DRAWS_VERSION = 1
_ROLES = ("response", "log_lik", "predictive", "weights", "prefix")


def keys_for(
    plan: Plan,
    program: syntax.Program,
    data: Mapping[str, Any],
    scheme: Scheme,
    toolchain: Toolchain,
    build: BuildOptions,
    code: str,
) -> Keys:
    model, cv, seed = plan.request.model, plan.request.cv, plan.request.seed
    sampler = {key: value for key, value in vars(model.sampler).items() if key != "parallel_chains"}
    supplied = [plan.sources[path] for path in plan.fit_files]
    compiler = toolchain.compile[:1] if has_unordered_random_data(program) else []
    fit = digest(
        _DRAWS_VERSION,
        plan.user_program,
        data,
        sampler,
        seed,
        toolchain.version,
        supplied,
        *compiler,
        *toolchain.numerical_flags,
        *build.key_parts,
    )
    roles = {name: getattr(plan.roles, name) for name in _ROLES}
    horizon = cv.scheme_keys.get("horizon")
    posteriors = digest(_DRAWS_VERSION, fit, roles, scheme.order, scheme.folds, horizon)
    refits = digest(posteriors, plan.fold_program)
    # All the rest of the plan, so that a new field cannot be forgotten.
    rest = vars(plan) | {
        "request": replace(model, stan="", data="", table="", cv=Refitting()),
        "sources": None,
    }
    findings = hashlib.sha256(encode(rest | {"column_digests": None})).hexdigest()
    # The audit asks more of a model that is refitted, and less if weights free every unit.
    asked = cv.refit if plan.roles.weights else cv.refits
    audit = digest(
        code, refits, cv.scheme, cv.scheme_keys, asked, longest_length(plan.request), findings
    )
    return Keys(fit, posteriors, refits, audit, digest(audit, cv.refit, cv.mcse, cv.budget))
