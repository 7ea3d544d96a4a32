"""`heldout install`: fill the cache while there is a network, and see that the toolchain works."""

import contextlib
import io
import os
import subprocess
from argparse import Namespace
from pathlib import Path

from heldout.cmdstan.compile import compile_program
from heldout.cmdstan.packages import pinned_packages
from heldout.cmdstan.toolchain import Toolchain, cache_folder, ensure_toolchain
from heldout.core.errors import HeldoutError
from heldout.core.scratch import Scratch

_PROGRAM = "parameters { real a; } model { a ~ normal(0, 1); }"


def main(_: Namespace) -> int:
    print("Preparing the toolchain. The first time, this takes a few minutes.", flush=True)
    toolchain = ensure_toolchain()
    print(f"CmdStan:  {toolchain.version} in {toolchain.home} ({_origin(toolchain)})")
    print(f"Compiler: {toolchain.compiler_version()}", flush=True)
    with contextlib.redirect_stdout(io.StringIO()):  # the commands, which are meant for a log
        executable = compile_program(toolchain, _PROGRAM)
    with Scratch() as scratch:
        done = subprocess.run([executable, "sample"], cwd=scratch, capture_output=True, text=True)
    if done.returncode:
        raise HeldoutError(f"a test program compiled, but does not run:\n{done.stderr[-800:]}")
    print(f"Cache:    {cache_folder()} ({_size(cache_folder()) / 1e9:.1f} GB)")
    print("A test program compiled and sampled. From here on, heldout needs no network.")
    return 0


def _origin(toolchain: Toolchain) -> str:
    if os.environ.get("CMDSTAN"):
        return "your own, from CMDSTAN"
    installed = {f"{name} {build}" for name, build in toolchain.packages().items()}
    tested = installed <= set(pinned_packages())
    return f"from conda-forge, {'in' if tested else 'not in'} the tested builds"


def _size(folder: Path) -> int:
    size = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(FileNotFoundError):  # another run's file in progress
                size += os.lstat(os.path.join(parent, name)).st_size
    return size
