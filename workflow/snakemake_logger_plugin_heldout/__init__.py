"""`--logger heldout`: the jobs' own messages, in place of Snakemake's job log.

Snakemake finds a logger by this package's name, and imports it on every start.
"""

import logging
import re
import sys
from pathlib import Path
from typing import Any

from snakemake_interface_logger_plugins.base import LogHandlerBase
from snakemake_interface_logger_plugins.common import LogEvent

from heldout.core.notices import ERROR_MARK, NOTICE_MARK

# What Snakemake adds to a failure that has already been explained.
_NOISE = re.compile(
    "CalledProcessError|At least one job did not|Exiting because a job|Removing output files"
    "|Will exit after|Job failed, going on|^Error in rule|missing provenance|missing metadata"
    "|no backup found"
)
# What an executor adds to its scheduler's own words.
_SUBMISSION_DETAIL = re.compile(r"\s*(sbatch call:|For further error details).*", re.DOTALL)
_MARKS = re.compile(f"^({ERROR_MARK}|{NOTICE_MARK})", re.MULTILINE)


class LogHandler(LogHandlerBase):
    writes_to_stream = has_filter = has_formatter = True
    writes_to_file = needs_rulegraph = False

    def __post_init__(self) -> None:
        self.jobs: dict[int, Any] = {}
        self.messages: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        facts, event = vars(record), getattr(record, "event", None)
        if event == LogEvent.JOB_INFO:
            self.jobs[facts["jobid"]] = facts
        elif event == LogEvent.JOB_FINISHED:
            self._say(_message(self.jobs.pop(facts["job_id"], {}).get("log", [])))
        elif event == LogEvent.JOB_ERROR:
            self._say(_message(facts["log"]) or _failure(facts))
        elif "Trying to restart" in record.getMessage():
            self._say(f"{NOTICE_MARK}a job that failed is tried again, with more memory and time.")
        elif record.levelno >= logging.WARNING or "Nothing to be done" in record.getMessage():
            self._say("" if _NOISE.search(record.getMessage()) else record.getMessage())

    def _say(self, text: str) -> None:
        if text and text not in self.messages:
            self.messages.add(text)
            print(text, file=sys.stderr)


def _failure(facts: dict[str, Any]) -> str:
    """For a job that left no message."""
    reason = _SUBMISSION_DETAIL.sub("", facts["rule_msg"] or "").strip()
    reason = reason or "It may have been killed, or have run out of memory or disk."
    written = [log for log in facts["log"] if Path(log).is_file() and Path(log).stat().st_size]
    where = f" See {' and '.join(written)}." if written else ""
    return f"{ERROR_MARK}a job of rule '{facts['rule_name']}' failed. {reason}{where}"


def _message(logs: list[str]) -> str:
    """What a job left for the user at the end of its log."""
    for log in map(Path, logs[:1]):
        text = log.read_text("utf-8", errors="replace") if log.is_file() else ""
        if found := _MARKS.search(text):
            return text[found.start() :].rstrip()
    return ""
