"""Show a run's progress: as bars on a terminal, and elsewhere as a line now and then."""

import sys

from heldout.core.notices import PROGRESS_MARK
from heldout.core.progress import duration, next_line_at
from heldout.pipeline.monitor import RunProgress

_MAX_BARS = 12  # so that they fit on a screen
_BAR_COLUMNS = 24


class Lines:
    def __init__(self) -> None:
        self.due = next_line_at(0)

    def show(self, progress: RunProgress) -> None:
        if progress.seconds >= self.due:
            self.due = next_line_at(progress.seconds)
            print(f"{PROGRESS_MARK}{progress}", file=sys.stderr, flush=True)

    def close(self) -> None:
        pass


class Bars:
    def __init__(self) -> None:
        from rich.console import Console
        from rich.live import Live

        # Messages that are printed meanwhile appear above the bars, and are not wrapped.
        console = Console(stderr=True, soft_wrap=True)
        self.live = Live(console=console, transient=True, auto_refresh=False)
        self.live.start()

    def show(self, progress: RunProgress) -> None:
        from rich.console import Group
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        table = Table.grid(padding=(0, 2))
        at_work_first = sorted(progress.activities, key=lambda a: a.stage in ("waiting", "done"))
        for activity in at_work_first[:_MAX_BARS]:
            unknown = activity.share is None and activity.stage != "waiting"
            bar = ProgressBar(1, activity.share or 0, _BAR_COLUMNS, pulse=unknown)
            table.add_row(bar, Text(str(activity)))
        times = filter(None, [f"{duration(progress.seconds)} so far", progress.time_left])
        self.live.update(Group(table, Text(", ".join(times))), refresh=True)

    def close(self) -> None:
        self.live.stop()


def display() -> Lines | Bars:
    return Bars() if sys.stderr.isatty() else Lines()
