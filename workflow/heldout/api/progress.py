"""Show how far a run has come, as a line of text that needs no widget in a notebook."""

import sys
from pathlib import Path

from tqdm import tqdm

from heldout.pipeline.monitor import RunProgress, read_progress
from heldout.pipeline.paths import Paths

_FORMAT = "{percentage:3.0f}% |{bar:20}| {elapsed} {desc}"
_MAX_NAMED = 2  # of the models at work, so that the line fits
# Where a model's stages lie on the bar until the time is known. They stop early, so as not to
# promise too much.
_STAGE_SHARES = {
    "compiling": (0.02, 0.02),
    "full fit": (0.05, 0.25),
    "audit": (0.25, 0.25),
    "tuning the refits": (0.3, 0.3),
    "done": (0.3, 0.3),
}


class ProgressBar:
    def __init__(self, project: Path, results: str, shown: bool) -> None:
        self.shown, self.paths = shown, Paths(results)
        self.paths.progress = project / self.paths.progress  # the run works in another folder
        self.reached: dict[str, float] = {}  # by model, since it waits between its stages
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
            self.bar.n = max(self.bar.n, self._by_stage(progress), _by_time(progress))
            self.bar.desc = _doing(progress)
        self.bar.refresh()

    def _by_stage(self, progress: RunProgress) -> float:
        for each in (each for each in progress.activities if each.model):
            start, end = _STAGE_SHARES.get(each.stage, (0, 0))
            share = start + (end - start) * (each.share or 0)
            self.reached[each.model] = max(share, self.reached.get(each.model, 0))
        return sum(self.reached.values()) / max(len(self.reached), 1)


def _by_time(progress: RunProgress) -> float:
    """By the longer forecast. There is none before the refits begin."""
    if progress.most_left is None:
        return 0
    return progress.seconds / (progress.seconds + progress.most_left + 1)


def _doing(progress: RunProgress) -> str:
    at_work = [str(each) for each in progress.activities if each.stage not in ("waiting", "done")]
    return "; ".join(filter(None, [*at_work[:_MAX_NAMED], progress.time_left])) or "short steps"
