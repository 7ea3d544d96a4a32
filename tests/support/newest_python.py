"""`newest_python.py VERSION FOLDER` installs a Python from conda-forge, for `make test-newest`."""

import asyncio
import os
import sys

import rattler


async def install(version, folder):
    machine = rattler.VirtualPackage.detect()
    packages = await rattler.solve(
        ["conda-forge"], [f"python {version}.*"], virtual_packages=machine
    )
    await rattler.install(packages, os.path.abspath(folder), show_progress=False)


if __name__ == "__main__":
    asyncio.run(install(*sys.argv[1:]))
