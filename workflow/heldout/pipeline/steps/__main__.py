"""`python -m heldout.pipeline.steps STEP RESULTS LOG THREADS [MODEL_FOLDER [ARGUMENT]]`."""

import gc
import importlib
import os
import sys

from heldout.core.errors import HeldoutError
from heldout.pipeline.paths import Paths
from heldout.pipeline.steps import Job
from heldout.refit.runner import ERROR_MARK, NOTICE_MARK, RunError, exit_on_termination, tell

_THREAD_VARIABLES = (
    *("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"),
)


def main(step: str, results: str, log: str, threads: str, *arguments: str) -> int:
    exit_on_termination()
    # A job's threads are for CmdStan. NumPy's would only spin, and make sums depend on --cores.
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, "1"))
    gc.set_threshold(100_000)  # or a fifth of every import goes to collections that free nothing
    terminal = sys.stderr
    job = Job(Paths(results), int(threads), *arguments)
    mark, message = NOTICE_MARK, None
    with open(log, "a", encoding="utf-8", buffering=1) as stream:
        stream.truncate(0)
        sys.stdout = sys.stderr = stream
        try:
            message = importlib.import_module(f"heldout.pipeline.steps.{step}").run(job)
        except (HeldoutError, RunError) as error:
            mark, message = ERROR_MARK, job.about(str(error))
        except (OSError, MemoryError) as error:
            cause = "there is not enough memory" if isinstance(error, MemoryError) else error
            advice = "Finished work is kept: mend this and run again."
            mark, message = ERROR_MARK, job.about(f"{cause}. {advice}")
        except Exception as error:
            import traceback

            traceback.print_exc()
            fault = (
                f"heldout itself failed in step '{step}' ({error!r}). Please report it with {log}."
            )
            mark, message = ERROR_MARK, job.about(fault)
        finally:
            sys.stdout = sys.stderr = terminal
    if message:
        tell(log, mark, message)
    return int(mark == ERROR_MARK)


if __name__ == "__main__":
    try:
        # All is written and closed; tearing down NumPy and pandas would only take time.
        os._exit(main(*sys.argv[1:]))
    except OSError as error:
        sys.exit(f"{ERROR_MARK}a job's log cannot be written: {error}")
