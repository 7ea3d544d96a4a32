"""Another Snakefile imports the rules, and feeds them a table of its own making."""

import re
from pathlib import Path

from projects import Project
from workflows import RESULTS, jobs_of, logged, small, snakemake, tables

GUIDE = (Path(__file__).parents[2] / "docs" / "workflow.md").read_text("utf-8")
SNAKEFILE = re.search(r"```python\n(.*?module .*?)```", GUIDE, re.DOTALL)[1]


def importing(folder, snakefile=SNAKEFILE):
    """The guide's Snakefile, on the small project."""
    project = small(folder)
    (folder / "data.csv").rename(folder / "raw.csv")
    own = project.config | {"data": "tidy.csv", "results": "results/cv"}
    (folder / "config.yaml").write_text(f"{{heldout: {own}, other_key: 1}}")
    (folder / "Snakefile").write_text(snakefile)
    project.results = folder / "results" / "cv"
    return project


def test_the_guides_module_runs_once_and_follows_its_table(finished, tmp_path):
    project = importing(tmp_path)
    done = snakemake(project, "--cores", "2")
    assert done.returncode == 0, done.stdout
    assert tables(project) == tables(finished)
    ran = {job.partition("/")[2].removeprefix("models/") for job in logged(project)}
    assert ran == jobs_of("a") | RESULTS | {"toolchain"}
    assert "Nothing to be done" in snakemake(project, "--cores", "2").stdout

    assert "uses all" in project.heldout("clean").stdout

    raw = tmp_path / "raw.csv"
    raw.write_text(raw.read_text().replace("4.9", "1.9"))
    assert snakemake(project, "--cores", "2").returncode == 0
    assert project.criteria("a")["elpd_exact"] > finished.criteria("a")["elpd_exact"] + 1


def test_a_prefix_is_refused(tmp_path):
    importing(
        tmp_path, SNAKEFILE.replace("    config:\n", '    prefix:\n        "x"\n    config:\n')
    )
    assert "Set `results`" in Project(tmp_path).refusal()
