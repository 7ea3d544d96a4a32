"""`conda_forge.py FOLDER PACKAGE...` installs the Python and the R that `make test-slow` needs."""

import asyncio
import os
import sys

import rattler


async def install(folder, *wanted):
    machine = rattler.VirtualPackage.detect()
    packages = await rattler.solve(["conda-forge"], wanted, virtual_packages=machine)
    await rattler.install(packages, os.path.abspath(folder), show_progress=False)


if __name__ == "__main__":
    asyncio.run(install(*sys.argv[1:]))
