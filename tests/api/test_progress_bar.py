from heldout.api.progress import ProgressBar
from heldout.core.records import save_record
from heldout.pipeline.monitor import Activity, RunProgress
from heldout.pipeline.paths import Paths


def test_it_shows_the_runs_record_and_never_goes_back(tmp_path, capsys):
    activities = [Activity("a", "done", 1), Activity("b", "refits", 0.25)]
    with ProgressBar(tmp_path, "out", shown=True) as bar:
        for left in (59, 500):
            save_record(tmp_path / Paths("out").progress, RunProgress(activities, 20, 10, left))
            bar.refresh()
    _, _, first, second, last = capsys.readouterr().err.split("\r")
    assert first.startswith(" 25%") and "b: refits 25%; about 10 s to 59 s left" in first
    assert second.startswith(" 25%") and last.startswith("100%")


def test_it_can_be_turned_off(tmp_path, capsys):
    with ProgressBar(tmp_path, "results", shown=False) as bar:
        bar.say("heldout: a notice\n")
        bar.refresh()
    assert capsys.readouterr().err == ""


def test_it_moves_with_the_full_fits_before_any_time_is_known(tmp_path):
    shares = []
    with ProgressBar(tmp_path, "out", shown=True) as bar:
        for stages in (
            [("full fit", 0.5), ("waiting",)],
            [("waiting",), ("full fit", 0.5)],
        ):
            activities = [Activity(name, *stage) for name, stage in zip("ab", stages, strict=True)]
            save_record(tmp_path / Paths("out").progress, RunProgress(activities, 20))
            bar.refresh()
            shares.append(bar.bar.n)
    assert 0 < 2 * shares[0] == shares[1] < 0.5
