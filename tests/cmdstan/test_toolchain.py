"""A user's own CmdStan, build options, and the platforms that cannot be run here."""

import os
import subprocess
import sys
from dataclasses import asdict, replace
from pathlib import Path

import pytest

import heldout
from heldout import HeldoutError
from heldout.api.arguments import draft_project
from heldout.cli.main import main
from heldout.cmdstan.compile import _main_object, compile_program, executable_path
from heldout.cmdstan.options import BuildOptions
from heldout.cmdstan.stanc import read_source
from heldout.cmdstan.toolchain import apple_sdk, ensure_toolchain
from heldout.core.files import digest
from projects import PROGRAMS
from workflows import COLUMNS, model

EXTERNAL = "functions { real twice(real x); }\n" + (PROGRAMS / "regression.stan").read_text()


def script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return str(path)


@pytest.fixture
def own_cmdstan(toolchain, tmp_path, monkeypatch):
    """The installed CmdStan as a user's own, with these lines added to make/local."""

    def described(lines):
        home = Path(toolchain.home)
        own = tmp_path / "prefix" / home.parent.name / home.name
        (own / "make").mkdir(parents=True)
        (own / "make/local").write_text((home / "make/local").read_text() + lines)
        for source, target in zip(
            *([top / "make", top, *top.parents[:2]] for top in (home, own)), strict=True
        ):
            for name in set(os.listdir(source)) - set(os.listdir(target)):
                (target / name).symlink_to(source / name)
        monkeypatch.setenv("CMDSTAN", str(own))
        return ensure_toolchain()

    return described


def test_an_own_cmdstans_main_is_used_as_it_is(own_cmdstan):
    own = own_cmdstan("")
    assert _main_object(own) == Path(own.home, "src/cmdstan/main.o")
    assert own.numerical_flags == []


def test_a_native_cmdstan_gets_a_portable_main(own_cmdstan, tmp_path, monkeypatch):
    own = own_cmdstan("CXXFLAGS += -march=native -mtune=native\n")
    assert not [word for word in own.compile + own.link if "=native" in word]
    monkeypatch.setenv("HELDOUT_CACHE", str(tmp_path / "cache"))
    compiler = script(tmp_path / "c++", 'for last; do :; done; echo "$@" > "$last"')
    built = _main_object(replace(own, compile=[compiler, *own.compile[1:]]))
    assert built.is_relative_to(tmp_path / "cache") and "main.cpp" in built.read_text()


def test_flags_that_move_numbers_are_in_the_keys(bench, own_cmdstan):
    def key(**build):
        settings = model(build=build)
        return bench.prepare(PROGRAMS / settings.pop("stan"), COLUMNS, **settings).plan.keys.fit

    keys = [key(), key(stanc_options=["--O1"]), key(compiler_options=["-ffast-math"])]
    for text in ("// one", "// two"):
        Path("own.hpp").write_text(text)
        keys.append(key(header="own.hpp"))
    assert key(stanc_options=[]) == keys[0]
    bench.toolchain = own_cmdstan("STANCFLAGS += --O1 --warn-pedantic\nCXXFLAGS += -mfma -g\n")
    assert bench.toolchain.numerical_flags == ["--O1", "-mfma"]
    assert len({*keys, key()}) == 6


def test_a_call_copies_the_header_into_its_project(tmp_path):
    (header := tmp_path / "own.hpp").touch()
    draft = draft_project({"a": EXTERNAL}, {"data": {"N": 1}, "build": {"header": header}})
    assert draft.files[draft.config["build"]["header"]] == header


def test_executables_keep_their_places_unless_options_are_given(toolchain):
    fields = ["home", "version", "compile", "link", "main_object", "libraries", "stanc_flags"]
    folder = digest({name: asdict(toolchain)[name] for name in fields})
    assert executable_path(toolchain, "p").parts[-3:-1] == (folder, digest("p"))
    options = [{}, {"stanc": ("--O1",)}, {"compiler": ("-g",)}, {"header": "x"}]
    assert len({executable_path(toolchain, "p", BuildOptions(**each)) for each in options}) == 4


@pytest.mark.parametrize(
    "build",
    [{"stanc_options": ["--o=x"]}, {"stanc_options": ["O1"]}, {"compiler_options": ["-g -O2"]}],
)
def test_a_wrong_option_is_refused(bench, build):
    with pytest.raises(HeldoutError, match=r"In the config, build\.\w+_options"):
        bench.prepare(EXTERNAL, COLUMNS, build=build)


@pytest.mark.parametrize(
    ("program", "advice"),
    [
        (EXTERNAL, r"external C\+\+.*header"),
        ("parameters { real a; } model { target += pmx_solve_onecpt(a); }", "Torsten.*CMDSTAN"),
    ],
    ids=["external", "torsten"],
)
def test_a_program_that_needs_more_than_stan_says_so(toolchain, tmp_path, program, advice):
    (tmp_path / "m.stan").write_text(program)
    with pytest.raises(HeldoutError, match=advice):
        read_source(toolchain.stanc, tmp_path / "m.stan")


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("kill -9 $$", "memory"),
        ("echo 'error: No space left on device' >&2; exit 1", "disk is full"),
        ("echo 'undefined reference to twice' >&2; exit 1", "external C"),
        ("echo 'error: unknown argument' >&2; exit 1", "options under `build`"),
        (None, "was not found"),
    ],
)
def test_a_failed_compile_names_its_cause(toolchain, tmp_path, monkeypatch, body, cause):
    monkeypatch.setenv("HELDOUT_CACHE", str(tmp_path / "cache"))
    compiler = script(tmp_path / "c++", body) if body else str(tmp_path / "absent")
    with pytest.raises(HeldoutError, match=cause) as raised:
        compile_program(replace(toolchain, compile=[compiler]), "model {}")
    assert ("memory" in str(raised.value)) == (cause == "memory")


def test_a_mac_needs_apples_tools_and_tells_the_compiler_of_them(toolchain, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setenv("HELDOUT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("SDKROOT", raising=False)
    echoing = replace(toolchain, compile=[script(tmp_path / "c++", 'echo "$SDKROOT" >&2; exit 1')])
    script(tmp_path / "xcrun", "echo 'xcrun: error: invalid active developer path' >&2; exit 1")
    with pytest.raises(HeldoutError, match="xcode-select --install"):
        compile_program(echoing, "model {}")
    (tmp_path / "MacOSX.sdk").mkdir()
    script(tmp_path / "xcrun", f"echo '{tmp_path}/MacOSX.sdk'")
    assert apple_sdk() == {"SDKROOT": f"{tmp_path}/MacOSX.sdk"}
    with pytest.raises(HeldoutError, match=r"MacOSX\.sdk"):
        compile_program(echoing, "model {}")


def test_windows_is_sent_to_wsl(monkeypatch):
    # Before any module that Windows lacks is imported.
    code = "import sys; sys.modules['fcntl'] = None; from heldout.cli.main import main; "
    code += "sys.platform = 'win32'; sys.exit(main(['run']))"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 1 and "wsl --install" in done.stderr
    monkeypatch.setattr(sys, "platform", "win32")
    with pytest.raises(HeldoutError, match="WSL"):
        heldout.cross_validate({}, None)


@pytest.mark.slow
def test_install_reports_what_it_has_tested(toolchain, capsys):
    assert main(["install"]) == 0
    said = capsys.readouterr().out
    assert toolchain.home in said and toolchain.compiler_version() in said
    assert "GB" in said and "compiled and sampled" in said
