import sys
import tracemalloc

import pytest

from heldout.cmdstan.process import RunError, call


def test_a_program_that_prints_without_end_is_not_held_in_memory(tmp_path):
    script = "print('Exception: early')\nfor _ in range(50_000): print('x' * 1000)\nprint('last')"
    tracemalloc.start()
    code, console = call(sys.executable, ["-c", script], str(tmp_path))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert code == 0 and b"Exception: early" in console and console.endswith(b"last\n")
    assert peak < 1_000_000


def test_a_full_disk_is_called_that(tmp_path):
    script = "import sys; sys.exit('basic_ios::clear: iostream error')"
    with pytest.raises(RunError, match="Check the free space"):
        call(sys.executable, ["-c", script], str(tmp_path))
