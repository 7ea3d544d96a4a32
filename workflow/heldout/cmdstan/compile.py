"""Executables, cached by the program's text and the toolchain."""

import os
import re
import subprocess
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from heldout.cmdstan.options import NO_OPTIONS, BuildOptions
from heldout.cmdstan.toolchain import Toolchain, apple_sdk, cache_folder
from heldout.core.errors import HeldoutError
from heldout.core.files import digest, file_digest, replacing, write_text
from heldout.core.scratch import Scratch
from heldout.core.sealed import PARTIAL_PREFIX, discarded

_HEADER = "stan/model/model_header.hpp"
# Do the headers' own templates once. A copied cache has new file times, and must still work.
_CLANG_HEADER_FLAGS = ["-fpch-instantiate-templates", "-Xclang", "-fno-pch-timestamp"]
# By default Clang calls a constructor for each element of a vector, and samples a third slower.
_CLANG_FLAGS = ["-mllvm", "-inline-threshold=1000"]


def _build_folder(toolchain: Toolchain) -> Path:
    return cache_folder() / "builds" / digest(asdict(toolchain))


def _with_flags(toolchain: Toolchain, flags: tuple[str, ...]) -> Toolchain:
    """A flag may change how objects are laid out, so CmdStan's main is built with it too."""
    if not flags:
        return toolchain
    compile, libraries = [*toolchain.compile, *flags], [*toolchain.libraries, *flags]
    return replace(toolchain, compile=compile, libraries=libraries, main_object="")


def executable_path(toolchain: Toolchain, program: str, options: BuildOptions = NO_OPTIONS) -> Path:
    folder = _build_folder(_with_flags(toolchain, options.compiler))
    return folder / digest(program, *options.key_parts) / "model"


def compile_program(toolchain: Toolchain, program: str, options: BuildOptions = NO_OPTIONS) -> Path:
    path = executable_path(toolchain, program, options)
    toolchain = _with_flags(toolchain, options.compiler)

    def build(target: Path) -> None:
        with Scratch() as scratch:
            shared = _compile_command(toolchain, scratch)
            source, cpp, code = (Path(scratch, f"model.{end}") for end in ("stan", "hpp", "o"))
            source.write_text(program, encoding="utf-8")
            stanc = [toolchain.stanc, *toolchain.stanc_flags, *options.stanc]
            if options.header:
                (header := Path(scratch, "user_header.hpp")).write_text(options.header, "utf-8")
                shared += ["-include", str(header)]
                stanc += ["--allow-undefined"] * ("--allow-undefined" not in stanc)
            _run(toolchain, [*stanc, "--filename-in-msg=program", f"--o={cpp}", source], scratch)
            _run(toolchain, [*shared, "-x", "c++", cpp, "-o", code], scratch)
            objects = [code, _main_object(toolchain), *toolchain.libraries]
            _run(toolchain, [*toolchain.link, *objects, "-o", target], scratch)

    checksum = path.with_name("sha256")
    if path.exists() and checksum.exists() and checksum.read_bytes() != _sha256(path):
        discarded.append(str(path))
        checksum.unlink(missing_ok=True)
        path.unlink(missing_ok=True)
    if not (path.exists() and checksum.exists()):
        checksum.unlink(missing_ok=True)
        write_text(checksum, _sha256(_once(path, build)).decode())
    return path


def _sha256(path: Path) -> bytes:
    return (file_digest(path) or "").encode()


def _compile_command(toolchain: Toolchain, scratch: str) -> list[str]:
    """With a precompiled header, which halves a compile. GCC and Clang both find X.gch beside X."""
    # Clang refuses a header that another version built, so an upgraded compiler gets its own.
    compiler = _run(toolchain, [toolchain.compile[0], "--version"], scratch)
    is_clang = "clang" in compiler
    command = toolchain.compile + _CLANG_FLAGS * is_clang
    header = _build_folder(toolchain) / f"header-{digest(compiler)}" / "stan.hpp"
    compiled = header.with_name("stan.hpp.gch")

    def build(target: Path) -> None:
        header.write_text(f"#include <{_HEADER}>\n")
        flags = _CLANG_HEADER_FLAGS * is_clang
        _run(toolchain, [*command, *flags, "-x", "c++-header", header, "-o", target], scratch)

    with suppress(HeldoutError):  # it takes up to 1 GB; where there is no room, do without
        _once(compiled, build)
    return command + ["-include", str(header)] * compiled.exists()


def _main_object(toolchain: Toolchain) -> Path:
    def build(target: Path) -> None:
        with Scratch() as scratch:
            _run(toolchain, [*toolchain.compile, "src/cmdstan/main.cpp", "-o", target], scratch)

    built = Path(toolchain.home, toolchain.main_object)
    return built if built.is_file() else _once(_build_folder(toolchain) / "main" / "main.o", build)


def _once(path: Path, build: Callable[[Path], None]) -> Path:
    """Build a file of the cache unless it is there, or another process is building it."""
    if path.exists():
        return path
    from filelock import FileLock

    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name("lock")):
        if not path.exists():
            for left_by_a_kill in path.parent.glob(f"{PARTIAL_PREFIX}*"):
                left_by_a_kill.unlink()
            with replacing(path) as partial:
                build(partial)
    return path


def _run(toolchain: Toolchain, command: list[Any], scratch: str) -> str:
    environment = {**os.environ, **apple_sdk(), "TMPDIR": scratch}
    try:
        done = subprocess.run(
            command, cwd=toolchain.home, env=environment, capture_output=True, errors="replace"
        )
    except FileNotFoundError:
        raise HeldoutError(
            f"{command[0]}, which the CmdStan in {toolchain.home} builds with, was not found. "
            "Install it or load its module, or unset CMDSTAN to have a toolchain installed."
        ) from None
    print(*command, done.stdout, done.stderr)
    if done.returncode:
        raise HeldoutError(_failure(done.stderr, killed=done.returncode < 0))
    return done.stdout


def _failure(said: str, killed: bool) -> str:
    errors = [line[:400] for line in said.splitlines() if re.search("(?i)error|undefined", line)]
    if re.search("No space left|[Qq]uota exceeded", said):
        cause = f"The disk is full: it needs room in {cache_folder()} and in TMPDIR."
    elif killed or re.search("Killed|out of memory|memory exhausted|bad_alloc", said):
        cause = "The compiler was stopped, most likely for want of memory. It needs 3 GB."
    elif "user_header.hpp" in said or re.search("undeclared|not declared|[Uu]ndefined", said):
        cause = "Check the program's external C++, which belongs in `build: {header: FILE}`."
    else:
        cause = "Check any options under `build`. `heldout install` tests the toolchain itself."
    messages = "\n".join(errors[:4]) or said[-800:]
    return f"compiling failed:\n{messages}\n{cause}"
