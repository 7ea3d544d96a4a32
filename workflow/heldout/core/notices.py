"""How a job's words reach the user: through its log, and the terminal unless the log is shown."""

import os
import sys

ERROR_MARK = "heldout error: "
NOTICE_MARK = "heldout: "
PROGRESS_MARK = "heldout progress: "
QUIET_VARIABLE = "HELDOUT_MESSAGES_FROM_LOGS"
LOG_HEADING = "# A log of heldout, which replaces it whenever the job runs.\n"


def tell(log: str, mark: str, message: str) -> None:
    if not os.environ.get(QUIET_VARIABLE):
        print(f"\n{mark}{message}\n", file=sys.stderr, flush=True)
    with open(log, "a", encoding="utf-8") as stream:
        stream.write(f"{mark}{message}\n")
