"""Install CmdStan and its compiler from conda-forge, in the builds that were tested."""

import asyncio
import shutil
import sys
from pathlib import Path

import rattler
from rattler.exceptions import SolverError

from heldout.cmdstan import mirrors
from heldout.core.errors import HeldoutError

PINS = Path(__file__).with_name("pins")  # for each platform, lines of name, version and build


def install_packages(prefix: Path, cmdstan_version: str, clang_version: str) -> None:
    wanted = [f"cmdstan =={cmdstan_version}"]
    wanted += [f"clangxx {clang_version}.*"] * (sys.platform == "linux")
    # Beside the prefix, since rattler would leave a second copy under the home folder.
    downloads = prefix.with_name(f"{prefix.name}.downloads")
    settings, source = mirrors.conda_settings(), mirrors.CHANNEL
    shutil.rmtree(prefix, ignore_errors=True)
    try:
        source = mirrors.channel(settings)
        asyncio.run(_install(source, mirrors.network_config(settings), wanted, prefix, downloads))
    except Exception as error:  # rattler's exceptions share no narrower base
        fault = f"CmdStan {cmdstan_version} could not be installed from {source}: {error}"
        raise HeldoutError(
            f"{mirrors.without_secrets(fault)}\nCheck the network, and that {prefix.parent} has "
            "room for 2 GB. Set HELDOUT_CHANNEL to use a mirror of conda-forge, HTTPS_PROXY to use "
            "a proxy, or CMDSTAN to use a CmdStan of your own."
        ) from None
    finally:
        shutil.rmtree(downloads, ignore_errors=True)


def pinned_packages() -> list[str]:
    """Empty on a platform on which no build has been tested."""
    pins = PINS / f"{rattler.Subdir.current()}.txt"
    return pins.read_text().splitlines() if pins.exists() else []


async def _install(
    source: str, config: rattler.Config, wanted: list[str], prefix: Path, downloads: Path
) -> None:
    gateway = rattler.Gateway.from_config(config, cache_dir=downloads / "index")
    machine = rattler.VirtualPackage.detect()

    async def solve(pins: list[str]) -> list[rattler.RepoDataRecord]:
        return await rattler.solve(
            [source], wanted, gateway, virtual_packages=machine, constraints=pins
        )

    try:
        packages = await solve([pin.replace(" ", " ==", 1) for pin in pinned_packages()])
    except SolverError:  # builds are withdrawn at times, and a mirror may hold only the latest
        packages = await solve([])
        print("The channel lacks a tested build, so its latest builds are installed instead.")
    await rattler.install(packages, prefix, downloads / "pkgs", show_progress=False, config=config)
