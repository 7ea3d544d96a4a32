"""Prepare and audit a model in this process, compiling its fold program only."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from heldout.audit.auditor import audit
from heldout.cmdstan.compile import compile_program
from heldout.cmdstan.draws import Draws
from heldout.cmdstan.evaluator import Evaluator
from heldout.core.files import to_json
from heldout.core.scratch import Scratch
from heldout.design.plan import Plan
from heldout.fit.fitted import FittedModel
from heldout.fit.maximum_likelihood import find_maximum
from heldout.language.roles import control_data, ordering_data
from heldout.pipeline.prepare import prepare
from heldout.pipeline.project import Project
from unoptimised import compile_unoptimised


@dataclass
class Sampled:
    plan: Plan
    data: dict
    draws: Draws
    executable: str


class Bench:
    """`folder` is the current one."""

    def __init__(self, toolchain, folder):
        self.toolchain, self.folder = toolchain, folder

    def prepare(self, program, columns, *, name="m", cv=None, as_json=False, top=None, **model):
        """`program` is a path or a text; `model` and `top` hold keys of the config."""
        if not isinstance(program, Path):
            Path(f"{name}.stan").write_text(program)
            program = f"{name}.stan"
        data = Path(f"{name}.json" if as_json else f"{name}.csv")
        if as_json:
            data.write_text(json.dumps(columns, default=lambda array: array.tolist()))
        else:
            pd.DataFrame(columns).to_csv(data, index=False)
        models = {name: {"stan": str(program), "data": str(data), **model}}
        config = {"cv": cv or {}, "models": models, **(top or {})}
        (request,) = Project(config, Path()).requests.values()
        return prepare(request, self.toolchain)

    def sample(self, prepared, fold_program=None, init="2"):
        """The fold program, with nothing held out, stands in for the user's."""
        plan, prefix = prepared.plan, prepared.plan.roles.prefix
        build = compile_unoptimised if fold_program else compile_program
        self.executable = str(build(self.toolchain, fold_program or plan.fold_program))
        data = json.loads(to_json(prepared.data))
        shown = ordering_data(prefix, range(plan.entries), [])
        shown |= control_data(prefix, (0, 0, 0, 0, 0, plan.entries, 0, 0))
        with Scratch() as scratch:
            evaluator = Evaluator(self.executable, data, plan.roles, plan.request.seed, scratch)
            csv = evaluator.run(["sample", "num_warmup=300"], shown, f"init={init}")
        assert csv is not None, evaluator.console[-2000:]
        columns, values = csv.columns, csv.values.T[:, None]
        columns = [c.replace(f"{prefix}log_lik.", f"{plan.roles.log_lik}.") for c in columns]
        return Sampled(
            plan, data, Draws(columns, np.ascontiguousarray(values), 0.0), self.executable
        )

    def audit(self, model, messages=""):
        draws = replace(model.draws, messages=messages)
        findings = audit(model.plan, model.data, draws, model.executable)
        return FittedModel(model.plan, model.data, findings, draws)

    def maximum(self, model):
        """Of the model that was sampled last."""
        with Scratch() as scratch:
            return find_maximum(model, model.evaluator(self.executable, scratch))
