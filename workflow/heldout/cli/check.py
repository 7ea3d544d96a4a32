import contextlib
import math
from argparse import Namespace
from pathlib import Path

from heldout.cmdstan.toolchain import ensure_toolchain
from heldout.config.reading import read_yaml
from heldout.core.errors import HeldoutError
from heldout.core.files import read_json_if_whole
from heldout.design.schemes import describe_task
from heldout.pipeline.paths import folder
from heldout.pipeline.prepare import Prepared, prepare
from heldout.pipeline.project import Project
from heldout.pipeline.steps.check import require_comparable
from heldout.refit.jobs import duration, folds_per_job, seconds_a_fold


def main(arguments: Namespace) -> int:
    config = Path(arguments.configfile or Path(arguments.directory, "config.yaml")).absolute()
    with contextlib.chdir(arguments.directory):
        project = Project(read_yaml(config), config.parent)
        toolchain = ensure_toolchain()
        models = []
        for name in project.config.models:
            try:
                models.append(prepare(project.request(name), toolchain))
            except HeldoutError as error:
                raise HeldoutError(f"Model '{name}': {error}") from None
        require_comparable([model.plan for model in models])
        plan = models[0].plan
        print(f"Task: {describe_task(plan.cv, plan.request['model']['units']).description}.")
        if plan.dropped_rows:
            print(f"{len(plan.dropped_rows)} rows with missing values are dropped for every model.")
        for model in models:
            print(_describe(model, project))
    print("The config, programs and data are valid. Each log_lik is audited after its full fit.")
    return 0


def _describe(model: Prepared, project: Project) -> str:
    plan, folds = model.plan, len(model.scheme.folds)
    line = (
        f"{plan.name}: predicts {plan.outcome['expression']} in {len(plan.design['number'])} rows; "
    )
    if plan.cv["refit"] == "none":
        return line + "no refits"
    jobs = math.ceil(folds / folds_per_job(plan.cv["folds_per_job"], folds))
    line += f"{'up to ' * (plan.cv['refit'] == 'unreliable')}{folds} folds in {jobs} refit jobs"
    fit = read_json_if_whole(project.paths.model(folder(plan.name)).fit)
    if fit.get("key") == plan.keys["fit"]:
        seconds = folds * seconds_a_fold(fit["seconds_per_iteration"], folds)
        line += f", about {duration(seconds)} of CPU"
    return line
