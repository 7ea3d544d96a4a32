import math
from argparse import Namespace

from heldout.audit.together import check_together
from heldout.cli.project import prepare_all, project_of
from heldout.core.errors import listing
from heldout.core.progress import duration
from heldout.design.plan import Plan, old_syntax_notice
from heldout.language.account import by_role, excerpt
from heldout.pipeline.ownership import check_ownership
from heldout.pipeline.prepare import Prepared
from heldout.refit.jobs import folds_per_job, seconds_a_fold
from heldout.report.text import capitalised
from heldout.store.entries import Store
from heldout.store.fits import fit_speed


def main(arguments: Namespace) -> int:
    with project_of(arguments, arguments.configfile) as project:
        check_ownership(project)
        models = prepare_all(project)
        check_together([model.plan for model in models])
        plan = models[0].plan
        print(f"Task: {models[0].scheme.task.description}.")
        if plan.filtered_rows:
            print(f"The filter leaves {plan.filtered_rows} rows out of every model.")
        if plan.dropped_rows:
            print(f"{len(plan.dropped_rows)} rows with missing values are dropped for every model.")
        if notice := old_syntax_notice([model.plan for model in models]):
            print(notice)
        for model in models:
            print(_describe(model, project.paths.store))
            print(*(f"  {line}" for line in _source(model.plan) + model.plan.notes), sep="\n")
            if bounded := listing(model.plan.roles.bounded):
                print(f"  The response bounds {bounded}. Each fold sets that from its own rows.")
            if arguments.show_stan and model.plan.account:
                print(f"\n{model.plan.account.stan.rstrip()}\n")
    print("The config, programs and data are valid. Each likelihood is audited after its full fit.")
    return 0


def _source(plan: Plan) -> list[str]:
    """Where the likelihood comes from, as lines."""
    if not plan.account:
        return [f"The likelihood is the program's own {plan.roles.log_lik}."]
    lines = ["The likelihood is taken from the model block."]
    for taken_as, terms in by_role(plan.account.terms).items():
        lines.append(f"{capitalised(taken_as)}:")
        lines += [f"  line {term.line}: {excerpt(term.text)}" for term in terms]
    return lines + plan.account.notes


def _describe(model: Prepared, store: Store) -> str:
    plan, cv, folds = model.plan, model.plan.request.cv, len(model.scheme.folds)
    line = f"{plan.name}: predicts {plan.outcome.expression} in {len(plan.rows)} rows; "
    if not cv.refits:
        return line + "no refits"
    jobs = math.ceil(folds / folds_per_job(cv.folds_per_job, folds))
    line += f"{'up to ' * (cv.refit == 'unreliable')}{folds} folds in {jobs} refit jobs"
    if (speed := fit_speed(store.fit(plan.keys.fit))) is not None:
        line += f", about {duration(folds * seconds_a_fold(speed, folds))} of CPU before refinement"
    return line
