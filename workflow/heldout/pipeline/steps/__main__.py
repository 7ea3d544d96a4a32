"""`python -m heldout.pipeline.steps STEPS RESULTS RECEIPT LOG THREADS [MODEL [ARGUMENT...]]`.

Steps that always follow each other are joined by `+`, so that they pay for their imports once.
"""

import contextlib
import gc
import importlib
import os
import sys
from pathlib import Path

from heldout.cmdstan.process import RunError
from heldout.core import progress
from heldout.core.errors import HeldoutError
from heldout.core.notices import ERROR_MARK, LOG_HEADING, NOTICE_MARK, tell
from heldout.core.records import save_record
from heldout.core.scratch import exit_on_termination
from heldout.core.sealed import damage_report
from heldout.pipeline.paths import Paths
from heldout.pipeline.receipts import REFINEMENT
from heldout.pipeline.steps import Job

_THREAD_VARIABLES = (
    *("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"),
)
_STAGES = {
    "toolchain": "installing CmdStan",
    "stan_data": "reading the program and data",
    "check": "checking the models",
    "compile": "compiling",
    "sample": "full fit",
    "psis": "PSIS",
    "posterior": "writing posterior.nc",
    "maximum_likelihood": "maximum likelihood",
    "first_answer": "first answer",
    "plan_folds": "tuning the refits",
    "refine": REFINEMENT,
}


def main(steps: str, results: str, receipt: str, log: str, threads: str, *arguments: str) -> int:
    exit_on_termination()
    # A job's threads are for CmdStan. NumPy's would only spin, and make sums depend on --cores.
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, "1"))
    gc.set_threshold(100_000)  # or a fifth of every import goes to collections that free nothing
    job = Job(Paths(results), int(threads), "".join(arguments[:1]), arguments[1:])
    subject, step, messages, fault = "", steps, [], None
    Path(log).write_text(LOG_HEADING)
    with (
        open(log, "a", encoding="utf-8", buffering=1) as stream,
        contextlib.redirect_stdout(stream),
        contextlib.redirect_stderr(stream),
    ):
        try:
            subject = f"Model '{job.model.stamp.content.name}': " if job.folder else ""
            stages = (job.model.paths if job.folder else job.project).stages
            with progress.reporting(stages / Path(receipt).name, subject):
                for step in steps.split("+"):
                    progress.begin(_STAGES.get(step, step))
                    module = importlib.import_module(f"heldout.pipeline.steps.{step}")
                    messages.append(module.run(job))
            save_record(Path(receipt), job.receipt)
        except (HeldoutError, RunError) as error:
            fault = str(error)
        except (OSError, MemoryError) as error:
            cause = "there is not enough memory" if isinstance(error, MemoryError) else error
            fault = f"{cause}. Finished work is kept: mend this and run again."
        except Exception as error:
            import traceback

            traceback.print_exc()
            fault = (
                f"heldout itself failed in step '{step}' ({error!r}). Please report it with {log}."
            )
    for notice in filter(None, [*damage_report(), *messages]):
        tell(log, NOTICE_MARK, subject + notice)
    if fault is not None:
        tell(log, ERROR_MARK, subject + fault)
    return int(fault is not None)


if __name__ == "__main__":
    try:
        # All is written and closed; tearing down NumPy and pandas would only take time.
        os._exit(main(*sys.argv[1:]))
    except OSError as error:
        sys.exit(f"{ERROR_MARK}a job's log cannot be written: {error}")
