from dataclasses import asdict

from heldout.audit.auditor import Auditor
from heldout.audit.completion import with_derived
from heldout.cmdstan.draws import Draws
from heldout.core.files import write_json
from heldout.pipeline.steps import Job
from heldout.pipeline.steps.fitted import Fitted
from heldout.refit.runner import Scratch


def run(job: Job) -> None:
    model = Fitted(job.paths)
    messages = (job.paths.stored_fit(model.plan.keys["fit"]) / "messages.txt").read_text("utf-8")
    with Scratch() as scratch:
        evaluator = model.evaluator(scratch)
        if model.plan.account:
            sampled = Draws.load(job.paths.stored_fit(model.plan.keys["fit"]))
            with_derived(sampled, model.reading, model.data, evaluator).save(
                job.paths.work / "completed"
            )
        findings = Auditor(model.plan, model.reading, model.data, model.draws, evaluator).run(
            messages
        )
    print(f"{evaluator.calls} calls of Stan", *findings.notes, sep="\n")
    write_json(job.paths.audit, {"key": model.plan.keys["audit"], "findings": asdict(findings)})
