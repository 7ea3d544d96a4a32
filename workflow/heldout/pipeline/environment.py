"""What can move a number besides the config, programs and data."""

import platform
import re
from importlib.metadata import version
from pathlib import Path

from heldout.cmdstan.toolchain import Toolchain
from heldout.pipeline.staleness import code_digest

# Those that compute, that read the tables, and that run the jobs.
LIBRARIES = ("numpy", "scipy", "pandas", "pyarrow", "openpyxl", "charset-normalizer", "snakemake")


def versions(toolchain: Toolchain) -> dict[str, str]:
    system = " ".join(filter(None, [platform.system(), platform.machine(), *platform.libc_ver()]))
    return {
        "heldout": version("heldout"),
        "heldout source": code_digest()[:12],  # a version names many commits
        "cmdstan": toolchain.version,
        "compiler": " ".join([toolchain.compiler_version(), *toolchain.numerical_flags]),
        "python": platform.python_version(),
        **{name: version(name) for name in LIBRARIES},
        "platform": system,
        "cpu": _processor(),  # NumPy and the C library choose their routines by it
    }


def _processor() -> str:
    listing = Path("/proc/cpuinfo")
    named = listing.exists() and re.search(r"model name\s*: (.+)", listing.read_text())
    return named[1] if named else platform.processor() or platform.machine()
