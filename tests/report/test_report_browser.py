"""The page in a real browser."""

import pytest

from browser import assert_page_is_sound
from heldout.report.page import write_report
from heldout.report.view import RunView
from synthetic_results import AWKWARD_NAMES, write_results

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "settings",
    [
        {"names": ["alone"], "n": 8, "refit": "none", "replicates": False},
        {"n": 18, "scheme": "group"},
        {"names": [*AWKWARD_NAMES, *"abcdefghijklmn"], "n": 10_000, "troubled": True},
    ],
    ids=["one", "two", "twenty"],
)
def test_the_page_is_sound(tmp_path, settings):
    write_report(
        RunView(write_results(tmp_path, **settings)), tmp_path / "report.html", tmp_path / "figures"
    )
    assert_page_is_sound(tmp_path / "report.html")


def test_the_check_notices_each_fault(tmp_path):
    page = tmp_path / "bad.html"
    page.write_text('<img src="absent.png"><p style="width:500px">wide<script>oops</script>')
    with pytest.raises(AssertionError) as failure:
        assert_page_is_sound(page)
    for fault in ("request", "console", "script", "broken image", "overflow"):
        assert f"{fault}: " in str(failure.value)
