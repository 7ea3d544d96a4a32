import json

import numpy as np
import pytest

from heldout.core.sealed import damage_report
from heldout.store.entries import Store
from heldout.store.fits import load_fit
from heldout.store.migration import adopt_fit

KEY = "0" * 16


def released_fit(results, values):
    folder = results / "models" / "a" / "draws" / f"fit-{KEY}"
    folder.mkdir(parents=True)
    np.save(folder / "values.npy", values)
    columns = [f"x.{i}" for i in range(len(values))]
    description = {"columns": columns, "seconds_per_iteration": 0.1}
    (folder / "columns.json").write_text(json.dumps(description))
    (folder / "messages.txt").touch()
    return Store(results)


def draws_with_many_true_zeros():
    rng, shape = np.random.default_rng(1), (4, 1000)
    counts = [rng.poisson(rate, shape) for rate in (0, 0.001, 0.02, 0.7, 5)]
    return np.array([rng.normal(size=shape), *counts], dtype=float)


def test_a_released_fit_moves_unchanged(tmp_path):
    store = released_fit(tmp_path, values := draws_with_many_true_zeros())
    assert adopt_fit(store, store.fit(KEY)) and not store.released()
    assert np.array_equal(load_fit(store.fit(KEY)).values, values)


@pytest.mark.parametrize("column", [0, 5])
def test_a_released_fit_with_a_block_of_zeros_is_not_used(tmp_path, column):
    values = draws_with_many_true_zeros()
    values[column, 2, 100:612] = 0
    store = released_fit(tmp_path, values)
    assert not adopt_fit(store, store.fit(KEY))
    assert KEY in damage_report()[0]
