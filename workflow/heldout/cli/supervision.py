"""What `heldout run` does beside Snakemake: show progress, and stop all jobs when it is stopped."""

import logging
import os
import signal
import sys
import threading
import time
from contextlib import suppress

from heldout.cli.display import display
from heldout.core.notices import NOTICE_MARK
from heldout.core.records import save_record
from heldout.pipeline import adapter, slurm
from heldout.pipeline.monitor import Monitor

HOW_TO_RESUME = (
    "Finished work is kept. Run the same command to go on from here, or `heldout report` to see "
    "the results so far."
)
_LOOK_SECONDS = 1
_FIRST_QUEUE_SECONDS, _QUEUE_SECONDS = 5, 60  # between questions to SLURM; they grow to the second
_GRACE_SECONDS = 5  # for a job to remove its scratch files
_STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Supervisor:
    def __init__(self, shown: bool) -> None:
        """Unless progress is `shown`, Snakemake's own output is what was asked for."""
        self.ended = threading.Event()
        self.watcher = threading.Thread(target=self._watch if shown else None, daemon=True)

    def __enter__(self) -> "Supervisor":
        # A signal that is ignored, as under nohup, stays so.
        heeded = [stop for stop in _STOPS if signal.getsignal(stop) != signal.SIG_IGN]
        self.handlers = {stop: signal.signal(stop, self.stop) for stop in heeded}
        self.watcher.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.ended.set()
        self.watcher.join()
        for stop, handler in self.handlers.items():
            signal.signal(stop, handler)

    def stop(self, number: int, _: object) -> None:
        """It does not return to Snakemake, which would wait minutes for its own threads."""
        logging.disable()  # jobs that fail from here on were only interrupted
        for stop in _STOPS:
            signal.signal(stop, signal.SIG_IGN)
        try:
            self.ended.set()
            for opened in adapter.opened[-1:]:
                opened.cancel_submitted()
                _end_local_jobs()
                opened.unlock()
            self.watcher.join(_GRACE_SECONDS)
            os.write(2, f"{NOTICE_MARK}stopped. {HOW_TO_RESUME}\n".encode())
        finally:
            os._exit(128 + number)

    def _watch(self) -> None:
        while not (adapter.opened and adapter.opened[-1].has_started):
            if self.ended.wait(_LOOK_SECONDS / 10):
                return
        opened, shown = adapter.opened[-1], display()
        paths, queue = opened.project.paths, _Queue()
        monitor = Monitor(paths, opened.project.requests)
        try:
            while not self.ended.wait(_LOOK_SECONDS):
                with suppress(OSError):  # a job may be replacing the files
                    shown.show(progress := monitor.look())
                    save_record(paths.progress, progress)
                if opened.slurm_name:
                    queue.tell_of_waits(opened.slurm_name)
        finally:
            shown.close()
            paths.progress.unlink(missing_ok=True)


class _Queue:
    def __init__(self) -> None:
        self.told: set[str] = set()
        self.pause, self.asked = _FIRST_QUEUE_SECONDS, time.monotonic()

    def tell_of_waits(self, run_name: str) -> None:
        if time.monotonic() - self.asked < self.pause:
            return
        self.pause, self.asked = min(2 * self.pause, _QUEUE_SECONDS), time.monotonic()
        for sentence in slurm.why_pending(run_name):
            if sentence not in self.told:
                self.told.add(sentence)
                print(f"{NOTICE_MARK}{sentence}", file=sys.stderr, flush=True)


def _end_local_jobs() -> None:
    """A signal to this process alone does not reach them."""
    import psutil

    jobs = psutil.Process().children(recursive=True)
    for stop in (signal.SIGTERM, signal.SIGKILL):
        for job in jobs:
            with suppress(psutil.Error):
                job.send_signal(stop)
        jobs = psutil.wait_procs(jobs, _GRACE_SECONDS * (stop == signal.SIGTERM))[1]
        jobs += psutil.Process().children(recursive=True)
