"""The user's CmdStan, or a pinned one with its compiler from conda-forge."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from heldout.core.errors import HeldoutError
from heldout.core.files import digest, file_digest
from heldout.core.records import find_record, save_record

PINNED_VERSION = "2.39.0"
# Clang builds a Stan program in under half of GCC's time. On macOS, CmdStan brings its own.
_CLANG_VERSION = "20"
OLDEST_VERSION = (2, 37)  # cmdstanpy 2 runs nothing older
_MAKE_VARIABLES = (
    *("COMPILE.cpp", "CXXFLAGS_PROGRAM", "LINK.cpp", "LDLIBS", "CMDSTAN_MAIN_O"),
    *("SUNDIALS_TARGETS", "MPI_TARGETS", "TBB_TARGETS", "STANCFLAGS"),
)
_NUMERICAL_FLAG = re.compile(
    r"-Ofast|-f(fast|unsafe|finite)-math.*|-ffp-contract=(fast|on)|-m(arch=|cpu=|avx|fma).*"
)


def cache_folder() -> Path:
    chosen = os.environ.get("HELDOUT_CACHE") or platformdirs.user_cache_dir("heldout")
    return Path(chosen).expanduser().absolute()


def _prefix() -> Path:
    return cache_folder() / f"cmdstan-{PINNED_VERSION}-clang{_CLANG_VERSION}"


def cmdstan_home() -> Path:
    own = os.environ.get("CMDSTAN")
    return Path(own).expanduser().absolute() if own else _prefix() / "bin" / "cmdstan"


def cmdstan_version(home: Path) -> str | None:
    makefile = home / "makefile"
    text = makefile.read_bytes() if makefile.is_file() else b""
    found = re.search(rb"^CMDSTAN_VERSION := (\S+)", text, re.MULTILINE)
    return found[1].decode() if found else None


@dataclass(frozen=True)
class Toolchain:
    """CmdStan's own build commands, read once so that nothing is ever written to its folder."""

    home: str
    version: str
    compile: list[str]
    link: list[str]
    main_object: str  # empty if CmdStan's was built with other flags than these
    libraries: list[str]
    stanc_flags: list[str]

    @property
    def stanc(self) -> Path:
        return Path(self.home, "bin", "stanc")

    @property
    def numerical_flags(self) -> list[str]:
        """Those of the user's `make/local` that change the arithmetic. By default there is none."""
        moving = [flag for flag in self.stanc_flags if flag.startswith(("--O", "-f", "--use-"))]
        return moving + list(filter(_NUMERICAL_FLAG.fullmatch, self.compile))

    def compiler_version(self) -> str:
        """Such as `clang 20.1.8`."""
        try:
            said = subprocess.run(
                [self.compile[0], "--version"], cwd=self.home, capture_output=True, text=True
            ).stdout
        except OSError:  # finished draws need no compiler
            said = ""
        number = re.search(r"\s(\d+\.\d+\.\d+)(\s|$|-)", said)
        return f"{'clang' if 'clang' in said else 'gcc'} {number[1]}" if number else "unknown"

    def packages(self) -> dict[str, str]:
        """The version and build of each package of conda's that a program is built with."""
        prefix = _conda_prefix_of(Path(self.home))
        records = sorted(prefix.glob("conda-meta/*.json")) if prefix else []
        names = (record.stem.rsplit("-", 2) for record in records)
        return {name: f"{version} {build}" for name, version, build in names}

    def is_current(self) -> bool:
        home = cmdstan_home()
        return self.home == str(home) and self.version == cmdstan_version(home)


def ensure_toolchain() -> Toolchain:
    home = cmdstan_home()
    if os.environ.get("CMDSTAN"):
        return _describe(home, _conda_prefix_of(home))
    from filelock import FileLock

    prefix = _prefix()
    prefix.parent.mkdir(parents=True, exist_ok=True)
    record = prefix.with_name(f"{prefix.name}.installed")
    with FileLock(prefix.with_name(f"{prefix.name}.lock")):
        if not (record.exists() and home.exists()):
            record.unlink(missing_ok=True)
            from heldout.cmdstan.packages import install_packages

            install_packages(prefix, PINNED_VERSION, _CLANG_VERSION)
            record.touch()
    # Asking make takes a twentieth of a small run, and this installation is never changed.
    key = digest(str(home), file_digest(__file__), file_digest(home / "make" / "local"))
    described = prefix.with_name(f"{prefix.name}.{key}")
    if (toolchain := find_record(described, Toolchain)) is None:
        save_record(described, toolchain := _describe(home, prefix))
    return toolchain


def apple_sdk() -> dict[str, str]:
    """The variable by which conda-forge's Clang finds the system's headers. Only macOS needs it."""
    if sys.platform != "darwin":
        return {}
    if not (sdk := os.environ.get("SDKROOT")):
        asked = subprocess.run(["xcrun", "--show-sdk-path"], capture_output=True, text=True)
        sdk = asked.stdout.strip()
    if not os.path.isdir(sdk):
        raise HeldoutError(
            "compiling on a Mac needs Apple's command line tools, which were not found. Run "
            "`xcode-select --install`, and then this command again. If SDKROOT is set, unset it."
        )
    return {"SDKROOT": sdk}


def _conda_prefix_of(home: Path) -> Path | None:
    prefix = home.parent.parent
    return prefix if (prefix / "conda-meta").is_dir() else None


def _describe(home: Path, conda_prefix: Path | None) -> Toolchain:
    version = cmdstan_version(home)
    fix = "Unset CMDSTAN to have one installed."
    if version is None or not (home / "bin" / "stanc").exists():
        raise HeldoutError(f"{home} is not a built CmdStan: run `make build` there. {fix}")
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < OLDEST_VERSION:
        oldest = ".".join(map(str, OLDEST_VERSION))
        raise HeldoutError(f"CmdStan {version} in {home} is older than {oldest}. {fix}")
    given = _make_variables(home, conda_prefix)
    # An executable may run on a cluster's node with another CPU than this one.
    words = {name: [w for w in each if not w.endswith("=native")] for name, each in given.items()}
    libraries = words["SUNDIALS_TARGETS"] + words["MPI_TARGETS"] + words["TBB_TARGETS"]
    if not all((home / library).exists() for library in libraries):
        raise HeldoutError(f"CmdStan in {home} lacks its libraries: run `make build` there. {fix}")
    link = words["LINK.cpp"] + ([f"-Wl,-rpath,{conda_prefix}/lib"] if conda_prefix else [])
    return Toolchain(
        home=str(home),
        version=version,
        compile=words["COMPILE.cpp"] + words["CXXFLAGS_PROGRAM"],
        link=[word for word in link if word != "-Wl,-rpath,../../lib"],
        # Eigen aligns its memory by the CPU's features, and both objects must agree on that.
        main_object=words["CMDSTAN_MAIN_O"][0] if words == given else "",
        libraries=words["LDLIBS"] + libraries,
        stanc_flags=words["STANCFLAGS"],
    )


def _make_variables(home: Path, conda_prefix: Path | None) -> dict[str, list[str]]:
    environment, command = dict(os.environ), ["make", "PRECOMPILED_HEADERS=false"]
    for name in ("MAKEFLAGS", "MFLAGS"):
        environment.pop(name, None)
    if conda_prefix:
        # Relative paths, because make cannot carry a space in the cache's path.
        command += ["TBB_INC=../../include", "TBB_LIB=../../lib"]
        for pattern in ("*-conda-*-c++", "clang++"):
            command += [f"CXX=../{found.name}" for found in conda_prefix.glob(f"bin/{pattern}")]
        kept = ("PATH", "HOME")
        environment = {name: environment[name] for name in kept if name in environment}
        environment["PATH"] = f"{conda_prefix}/bin{os.pathsep}{environment.get('PATH', '')}"
    if not shutil.which("make", path=environment.get("PATH")):
        raise HeldoutError(f"the CmdStan in {home} needs `make`, which is not installed.")
    recipe = "heldout:\n\t@:" + "".join(f"$(info >$({name}))" for name in _MAKE_VARIABLES)
    done = subprocess.run(
        [*command, "-f", "makefile", "-f", "-", "heldout"],
        input=recipe,
        cwd=home,
        env=environment | apple_sdk(),
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise HeldoutError(f"CmdStan's makefile in {home} failed:\n{done.stderr}")
    lines = [line[1:] for line in done.stdout.splitlines() if line.startswith(">")]
    return dict(zip(_MAKE_VARIABLES, map(shlex.split, lines), strict=True))
