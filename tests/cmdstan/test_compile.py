"""The cache of executables, wherever it is kept."""

import os
import subprocess

import pytest

from heldout.cmdstan.compile import compile_program
from heldout.cmdstan.draws import read_stan_csv
from heldout.cmdstan.toolchain import ensure_toolchain

pytestmark = pytest.mark.slow


def test_a_cache_with_an_awkward_path_and_new_file_times_still_compiles(tmp_path, monkeypatch):
    cache = tmp_path / "my caché"
    monkeypatch.setenv("HELDOUT_CACHE", str(cache))
    monkeypatch.delenv("CMDSTAN", raising=False)
    toolchain = ensure_toolchain()
    for mean in (1, 2):
        program = f"parameters {{ real a; }} model {{ a ~ normal({mean}, 1); }}"
        output = tmp_path / "mode.csv"
        command = [compile_program(toolchain, program), "optimize", "output", f"file={output}"]
        subprocess.run(command, check=True, capture_output=True)
        assert read_stan_csv(output).values[0, -1] == pytest.approx(mean, abs=1e-3)
        (header,) = cache.glob("builds/*/header-*/stan.hpp")
        assert header.with_name("stan.hpp.gch").exists()
        os.utime(header, (1e9, 1e9))
