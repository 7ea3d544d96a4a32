"""What can be taken from the page: its tables as files, and the data behind its dots."""

import base64
import hashlib
import html
import io
import json
import re
import subprocess

import numpy as np
import pandas as pd
import pytest

from heldout.report.exports import write_latex
from heldout.results.tables import read_table
from pages import edit, page_of, prose
from synthetic_results import AWKWARD_NAMES, write_results


def saved(page, suffix):
    links = re.findall(rf'download="([^"]*)\.{suffix}" href="[^,]*,([^"]*)"', page)
    return {name: base64.b64decode(content).decode() for name, content in links}


def test_every_table_and_figure_can_be_saved(tmp_path):
    page = page_of(write_results(tmp_path, ["=a()", "b", "c"], 8, nested=True))
    assert {len(saved(page, suffix)) for suffix in ("csv", "tex", "md")} == {page.count("<table>")}
    files = {path.stem: path.read_text("utf-8") for path in (tmp_path / "figures").iterdir()}
    assert saved(page, "svg") == files and len(files) == page.count("<figure")
    assert all(re.search(r"[>“ ](=a\(\)|b|c)[”<]", svg) for svg in files.values())
    table = pd.read_csv(io.StringIO(saved(page, "csv")["log-predictive-density-in-nats"]))
    expected = pd.read_csv(tmp_path / "criteria.csv").set_index("model").loc[table["Model"]]
    assert "'=a()" in expected.index and table["PSIS (approximate) doubtful"].all()
    found = table[["Exact CV (held out)", "Exact CV (held out) SE"]]
    np.testing.assert_allclose(found, expected[["elpd_exact", "se_exact"]], rtol=1e-12)


def test_the_page_carries_what_the_browser_tests_exercise(tmp_path):
    page = page_of(write_results(tmp_path, ["a"], 4))
    script = re.search(r"<script>(.*)</script>", page, re.DOTALL)[1]
    allowed = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    assert f"script-src 'sha256-{allowed}'" in html.unescape(page)
    assert all(f'id="{name}"' in page for name in re.findall(r'getElementById\("(\w+)"', script))
    assert re.search(r"tr > :first-child {[^}]*position: sticky", page)
    assert "prefers-color-scheme: dark" in page
    assert re.search(r"\.small[^{]*{ break-inside: avoid", page) and 'class="table small"' in page
    for table in re.findall(r"<table>.*?</table>", page, re.DOTALL):  # a block would split a paste
        assert not re.search(r"<(br|div|p)\b", table)


def test_each_dot_has_the_data_of_its_own_row(tmp_path):
    page = page_of(write_results(tmp_path, n=8, scheme="group"))
    known = json.loads(re.search(r'type="application/json">(.*?)</script>', page)[1])
    figure = page.partition('id="figure-predictions-1"')[2].partition("</svg>")[0]
    heights, weights = [], []
    for path, numbers in re.findall(r'<path d="([^"]*)"[^>]*data-points="([^"]*)"', figure):
        heights += [float(y) for y in re.findall(r"M[\d.]+ ([\d.]+)", path)]
        weights += [float(dict(known["data"])["weight"][int(i)]) for i in numbers.split()]
    assert sorted(weights) == sorted(read_table(tmp_path / "observations.csv")["weight"])
    assert np.corrcoef(heights, weights)[0, 1] < -0.99999
    assert "group site 7, row 24" in known["names"]


def test_every_high_k_is_listed_and_a_shared_program_is_given_once(tmp_path):
    write_results(tmp_path, list("abcdefg"), 250)
    edit(tmp_path, "pointwise.csv", lambda t: t.assign(pareto_k=2 - t["unit"] / 1000))
    text = prose(page_of(tmp_path))
    listed = re.search(r"g: every row with a high Pareto k \(250\).*?first:(.*?) Pred", text)[1]
    assert re.findall(r"(?<![(.\d])\d+", listed) == [str(row) for row in range(1, 251)]
    assert text.count("real<lower=0> sigma;") == 1


@pytest.mark.slow
def test_ten_thousand_points_with_wide_data_fit_in_three_megabytes(tmp_path):
    write_results(tmp_path, [f"m{i}" for i in range(20)], 10_000, scheme="group", nested=True)
    rng = np.random.default_rng(0)
    edit(tmp_path, "pointwise.csv", lambda t: t.assign(pareto_k=rng.normal(0.6, 0.3, len(t))))
    edit(
        tmp_path,
        "observations.csv",
        lambda t: t.assign(**{f"x{k}": rng.normal(size=len(t)) for k in range(30)}),
    )
    assert len(page_of(tmp_path).encode()) < 3e6


@pytest.mark.slow
def test_every_latex_table_compiles(tmp_path):
    latin = [name for name in AWKWARD_NAMES if name < "\u3000"]
    write_results(tmp_path, [*latin, "[σ] *", "*a--b\nc"], troubled=True, nested=True)
    write_latex(tmp_path / "comparison.tex", read_table(tmp_path / "comparison.csv"))
    body = "\n\n".join([r"\input{comparison}", *saved(page_of(tmp_path), "tex").values()])
    preamble = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "paper.tex").write_text(f"{preamble}\n{body}\n\\end{{document}}\n", "utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0 and body.count(r"\toprule") > 15, done.stdout[-2000:]
