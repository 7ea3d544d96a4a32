"""Which runs a job samples itself."""

from types import SimpleNamespace

import pytest

from heldout.refit.dispatch import SECONDS_A_RUN, Deferred, Dispatcher, map_all


class Recorder(list):
    def run(self, order):
        self.append(order.name)


def ask(dispatcher, runner, **iterations):
    missing = [SimpleNamespace(name=name) for name in iterations if name not in runner]
    dispatcher.obtain(runner, iterations, missing, threads=1)


def test_short_work_is_done_at_once_and_long_work_is_left_to_other_jobs():
    dispatcher, runner = Dispatcher(seconds_per_iteration=1, start_seconds=30), Recorder()
    with pytest.raises(Deferred):
        ask(dispatcher, Recorder(["stored"]), stored=5, long=10**9)
    assert [run.order.name for run in dispatcher.waiting] == ["long"]
    assert dispatcher.seconds_asked == pytest.approx(10**9 + 5 + 2 * SECONDS_A_RUN, abs=1e-4)
    ask(Dispatcher(1, 30), runner, short=10)
    assert runner == ["short"]


def test_folds_that_are_refined_apart_share_a_round():
    dispatcher, runner = Dispatcher(start_seconds=0), Recorder()
    with pytest.raises(Deferred):
        map_all(lambda name: ask(dispatcher, runner, **{name: 1}), "abc", threads=1)
    assert [run.order.name for run in dispatcher.waiting] == list("abc") and not runner


def test_a_fault_is_not_hidden_by_a_deferred_fold():
    def fail(error):
        raise error

    with pytest.raises(ZeroDivisionError):
        map_all(fail, [Deferred, ZeroDivisionError], threads=2)
