import numpy as np
import pytest

from heldout.cmdstan.draws import read_last_columns, read_stan_csv


@pytest.mark.parametrize("odd", [0.0, 1e22, np.nan, -np.inf])
def test_every_double_reads_back_exactly(tmp_path, odd):
    bits = np.random.default_rng(1).integers(0, 2**63, (70, 1000))
    values = np.nan_to_num(bits.view(float), nan=3.0) * np.resize([1, -1], 1000)
    values[40, -1] = odd
    header = "# a comment\n" + ",".join(f"x.{i}" for i in range(1000))
    np.savetxt(path := tmp_path / "x.csv", values, "%.17g", ",", header=header, comments="")
    np.testing.assert_array_equal(read_stan_csv(path).values, values)
    read_last_columns(path, last := np.empty((3, 70)))
    np.testing.assert_array_equal(last, values[:, -3:].T)


@pytest.mark.parametrize("text", ["a,b\n1,2\n3", "a,b\n1,2\n3,", "a,b\n1\n3\n"])
def test_a_file_that_is_cut_short_is_refused(tmp_path, text):
    (path := tmp_path / "x.csv").write_text(text)
    with pytest.raises(ValueError):
        read_stan_csv(path)
    with pytest.raises(ValueError):
        read_last_columns(path, np.empty((2, 2)))
