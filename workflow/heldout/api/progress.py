"""Show how far a run has come, as a line of text that needs no widget in a notebook."""

import sys
from pathlib import Path

from tqdm import tqdm

from heldout.pipeline.monitor import RunProgress, read_progress
from heldout.pipeline.paths import Paths

_FORMAT = "{percentage:3.0f}% |{bar:20}| {elapsed} {desc}"
_MAX_NAMED = 2  # of the models at work, so that the line fits


class ProgressBar:
    def __init__(self, project: Path, results: str, shown: bool) -> None:
        self.shown, self.paths = shown, Paths(results)
        self.paths.progress = project / self.paths.progress  # the run works in another folder
        self.bar = tqdm(desc="starting", total=1, bar_format=_FORMAT, disable=not shown)

    def __enter__(self) -> "ProgressBar":
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self.bar.n, self.bar.desc = (self.bar.n, "stopped") if failure else (1, "done")
        self.bar.close()

    def say(self, text: str) -> None:
        if self.shown:
            self.bar.write(text, file=sys.stderr, end="")

    def refresh(self) -> None:
        if self.shown and (progress := read_progress(self.paths)):
            self.bar.n, self.bar.desc = max(self.bar.n, _share(progress)), _doing(progress)
        self.bar.refresh()


def _share(progress: RunProgress) -> float:
    """Of the time, by the longer forecast. There is none before the refits begin."""
    if progress.most_left is None:
        return 0
    return progress.seconds / (progress.seconds + progress.most_left + 1)


def _doing(progress: RunProgress) -> str:
    at_work = [str(each) for each in progress.activities if each.stage not in ("waiting", "done")]
    return "; ".join(filter(None, [*at_work[:_MAX_NAMED], progress.time_left])) or "short steps"
