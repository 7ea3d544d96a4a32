"""The page in a real browser."""

from xml.etree import ElementTree

import pandas as pd
import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from browser import WIDTHS, assert_page_is_sound, chromium, firefox, visit
from heldout.report.page import write_report
from heldout.report.view import RunView
from synthetic_results import AWKWARD_NAMES, write_results

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "settings",
    [
        {"names": ["alone"], "n": 8, "refit": "none", "replicates": False},
        {"n": 18, "scheme": "group"},
        {
            "names": [*AWKWARD_NAMES, *"abcdefghijklmn"],
            "n": 10_000,
            "troubled": True,
            "nested": True,
        },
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
    for fault in ("request", "console", "overflow"):
        assert f"{fault}: " in str(failure.value)
    assert "oops" in str(failure.value)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = write_results(tmp_path_factory.mktemp("run"), ["a", "b", "c"], 30, nested=True)
    write_report(RunView(path), path / "report.html", path / "figures")
    return path


@pytest.fixture(scope="module", params=[chromium, firefox])
def opened(request, tmp_path_factory):
    """A browser, and where it saves files."""
    downloads = tmp_path_factory.mktemp("downloads")
    with request.param(downloads) as browser:
        yield browser, downloads


@pytest.fixture
def browser(opened, folder):
    visit(opened[0], folder / "report.html", WIDTHS["phone"])
    return opened[0]


def find(browser, selector):
    element = browser.find_element(By.CSS_SELECTOR, selector)
    browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", element)
    return element


def test_the_names_stay_in_view_as_a_table_scrolls(browser):
    frame, name, figure = (
        find(browser, f"#comparison .scroll{s}") for s in ("", " tbody th", " td")
    )
    left = "return arguments[0].getBoundingClientRect().left"
    before = [browser.execute_script(left, cell) for cell in (name, figure)]
    browser.execute_script("arguments[0].scrollLeft = 150", frame)
    after = [browser.execute_script(left, cell) for cell in (name, figure)]
    assert after == pytest.approx([before[0], before[1] - 150], abs=1)
    on_top = """const box = arguments[0].getBoundingClientRect();
        return arguments[0].contains(document.elementFromPoint(box.right - 2, box.top + 9))"""
    assert browser.execute_script(on_top, name)


def test_a_table_and_a_figure_are_saved(browser, opened, folder):
    def saved(selector):
        link = find(browser, selector)
        link.click()
        path = opened[1] / link.get_attribute("download")
        WebDriverWait(browser, 30).until(lambda _: path.exists() and path.stat().st_size)
        return path

    expected = pd.read_csv(folder / "comparison.csv").query("method == 'exact'")
    table = pd.read_csv(saved("#comparison [download$='.csv']"))
    assert list(table["elpd"]) == pytest.approx(list(expected["elpd"]), rel=1e-12)
    assert "\\toprule" in saved("#comparison [download$='.tex']").read_text("utf-8")
    assert "| Model " in saved("#comparison [download$='.md']").read_text("utf-8")
    figure = saved("#figure-pointwise-2 [download]")
    assert figure.read_bytes() == (folder / "figures" / figure.name).read_bytes()
    assert "“a” against “b”" in ElementTree.parse(figure).getroot().itertext()


def assert_shows(browser, folder, row):
    weight = pd.read_csv(folder / "observations.csv").set_index("row")["weight"][row]
    scores = pd.read_csv(folder / "pointwise.csv").set_index(["model", "unit"])["elpd_exact"]
    text = browser.find_element(By.ID, "lookup").text
    assert f"row {row}\n" in text.lower() and f"weight = {weight:g};" in text
    assert f"b elpd −{-scores['b', row]:.2f}," in text


def test_a_dot_leads_to_its_row_by_keyboard_and_by_pointer(browser, folder):
    scores = pd.read_csv(folder / "pointwise.csv").pivot(index="unit", columns="model")
    highest = (scores["elpd_exact", "a"] - scores["elpd_exact", "b"]).idxmax()
    figure = find(browser, "#figure-pointwise-2 svg")
    browser.execute_script("arguments[0].focus()", figure)
    for keys, row in ((Keys.RIGHT * 3, 3), (Keys.LEFT, 2), (Keys.PAGE_UP, highest)):
        ActionChains(browser).send_keys(keys).perform()
        assert_shows(browser, folder, row)
    ring = browser.execute_script("return document.querySelector('.ring').getBoundingClientRect()")
    ActionChains(browser).send_keys(Keys.ESCAPE).perform()
    assert browser.find_element(By.ID, "lookup").text == ""
    pointer = ActionChains(browser)
    centre = (round(ring[at] + ring["width"] / 2) for at in "xy")
    pointer.w3c_actions.pointer_action.move_to_location(*centre)
    pointer.perform()
    assert_shows(browser, folder, highest)


def test_a_row_in_a_table_leads_to_its_data(browser, folder):
    label = find(browser, "#influence tbody button")
    label.send_keys(Keys.ENTER)
    assert_shows(browser, folder, int(label.text))


def test_every_table_pastes_with_its_values_under_their_headings(browser):
    copied = browser.execute_script(
        """document.querySelectorAll('details').forEach(d => d.open = true);
        return [...document.querySelectorAll('table')].map(table => {
            getSelection().selectAllChildren(table);
            const cells = [...table.rows].map(row => [...row.cells].map(c => c.textContent));
            return [getSelection().toString(), cells];
        })"""
    )
    assert len(copied) > 15
    for text, cells in copied:
        lines = text.strip().splitlines()
        assert [[cell.strip() for cell in line.split("\t")] for line in lines] == cells


def test_the_page_follows_dark_mode_but_prints_light(folder):
    colours = """return [document.body, document.querySelector('svg text')]
        .map(getComputedStyle).map((style, i) => i ? style.fill : style.backgroundColor)"""
    with chromium() as browser:
        visit(browser, folder / "report.html", WIDTHS["desktop"])
        for media, is_dark in (("screen", True), ("print", False)):
            features = [{"name": "prefers-color-scheme", "value": "dark"}]
            emulated = {"media": media, "features": features}
            browser.execute_cdp_cmd("Emulation.setEmulatedMedia", emulated)
            paper, ink = (int(c[4:].split(",")[0]) for c in browser.execute_script(colours))
            assert (paper < 50 and ink > 200) if is_dark else (paper == 255 and ink < 50)
