"""`conda_forge.py FOLDER PACKAGE...` installs the Python, R and CmdStan of `make test-slow`."""

import asyncio
import os
import sys

import rattler

from heldout.cmdstan import mirrors


def install(folder, *wanted):
    settings = mirrors.conda_settings()
    config, machine = mirrors.network_config(settings), rattler.VirtualPackage.detect()

    async def solve_and_install():
        sources, gateway = [mirrors.channel(settings)], rattler.Gateway.from_config(config)
        packages = await rattler.solve(sources, wanted, gateway, virtual_packages=machine)
        await rattler.install(packages, os.path.abspath(folder), show_progress=False, config=config)

    asyncio.run(solve_and_install())


if __name__ == "__main__":
    install(*sys.argv[1:])
