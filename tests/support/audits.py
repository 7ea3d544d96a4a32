"""Prepare and audit a model in this process, compiling its fold program only."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd

from heldout.audit.auditor import Auditor
from heldout.cmdstan.compile import compile_program
from heldout.cmdstan.draws import Draws
from heldout.core.files import write_json, write_text
from heldout.language.roles import control_data, ordering_data
from heldout.pipeline.prepare import prepare
from heldout.pipeline.project import Project
from heldout.pipeline.steps.fitted import Fitted
from heldout.refit.runner import Scratch


class Bench:
    """`folder` is the current one."""

    def __init__(self, toolchain, folder):
        self.toolchain, self.folder = toolchain, folder

    def prepare(self, program, columns, *, name="m", cv=None, as_json=False, **model):
        """`program` is a path or a text; `model` holds the model's keys of the config."""
        if not isinstance(program, Path):
            Path(f"{name}.stan").write_text(program)
            program = f"{name}.stan"
        data = Path(f"{name}.json" if as_json else f"{name}.csv")
        if as_json:
            data.write_text(json.dumps(columns, default=lambda array: array.tolist()))
        else:
            pd.DataFrame(columns).to_csv(data, index=False)
        models = {name: {"stan": str(program), "data": str(data), **model}}
        self.project = Project({"cv": cv or {}, "models": models}, Path())
        return prepare(self.project.request(name), self.toolchain)

    def sample(self, prepared, fold_program=None, init="2"):
        """The fitted model. Its fold program, with nothing held out, stands in for the user's."""
        plan, paths = prepared.plan, self.project.paths.model(prepared.plan.name)
        executable = compile_program(self.toolchain, fold_program or prepared.programs["fold"])
        plan.save(paths.plan)
        write_json(paths.data, prepared.data)
        write_text(paths.program("user"), prepared.programs["user"])
        write_text(paths.program("scored"), prepared.programs["scored"])
        write_text(paths.executable("fold"), str(executable))
        model, prefix = Fitted(paths), plan.roles.prefix
        shown = ordering_data(prefix, range(plan.entries), [])
        shown |= control_data(prefix, (0, 0, 0, 0, 0, plan.entries, 0, 0))
        with Scratch() as scratch:
            evaluator = model.evaluator(scratch)
            csv = evaluator.run(["sample", "num_warmup=300"], shown, f"init={init}")
        assert csv is not None, evaluator.console[-2000:]
        columns, values = csv.columns, csv.values.T[:, None]
        columns = [c.replace(f"{prefix}log_lik.", f"{plan.roles.log_lik}.") for c in columns]
        model.draws = Draws(columns, np.ascontiguousarray(values), 0.0)
        return model

    def audit(self, model, messages=""):
        with Scratch() as scratch:
            evaluator = model.evaluator(scratch)
            auditor = Auditor(model.plan, model.reading, model.data, model.draws, evaluator)
            findings = auditor.run(messages)
        write_json(model.paths.audit, {"findings": asdict(findings)})
        return model
