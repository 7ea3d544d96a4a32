"""Measure heldout and its peers, and write the tables into docs/performance.md.

Usage: run.py [--cases FOLDER] [--costs FOLDER] [STUDY...]. The first holds the projects roaches,
radon, wells and effect_per_row, each with an expected.json of true values. The second holds any
hard projects to measure in fits. Their data are not part of this repository.
"""

import argparse
import contextlib
import io
import re
import tempfile
from pathlib import Path

import arrays
import costs
import derived
import honesty
import projects
import refits
import scale
from measure import HERE, table

PAGE = HERE.parent / "docs" / "performance.md"


def classic(cases: Path, scratch: Path) -> str:
    plan = {
        "roaches": {"loop": None, "tuned": None},
        "radon": {"loop": 8, "tuned": 40},
        "wells": {"loop": 5, "tuned": 25},
    }
    rows, overheads = [], []
    for name, sampled in plan.items():
        found, ours = refits.against_loops(
            name, projects.copy(cases / name, scratch / name), sampled
        )
        rows += found
        # What is compared is measured close in time, since a machine's speed drifts.
        if name == "roaches":
            overheads.append(refits.through_snakemake(cases / name, scratch, ours))
            rows += refits.against_reloo(cases / name, scratch)
        if name == "radon":
            overheads += refits.on_one_core(cases / name, scratch)
    overheads += scale.start_up(scratch / "roaches", scratch)
    return table(refits.HEADER, rows) + "\n" + table("Overhead | Measured | Ratio", overheads)


def others(scratch: Path) -> str:
    folders = {"An ODE, 48 rows": projects.growth, "An ordinal model, 250 rows": projects.ordinal}
    sampled: dict[str, int | None] = {"loop": 6, "tuned": 24}
    rows = [
        refits.against_loops(work, make(scratch / make.__name__), sampled)[0]
        for work, make in folders.items()
    ]
    return table(refits.HEADER, [row for found in rows for row in found])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=Path)
    parser.add_argument("--costs", type=Path)
    parser.add_argument("studies", nargs="*")
    arguments = parser.parse_args()
    hard = [path.parent for path in sorted(Path(arguments.costs or HERE).glob("*/config.yaml"))]
    if arguments.cases and (arguments.cases / "effect_per_row").exists():
        hard.insert(0, arguments.cases / "effect_per_row")
    studies = {
        "classic": lambda scratch: classic(arguments.cases.absolute(), scratch),
        "others": others,
        "costs": lambda scratch: costs.study(hard, scratch),
        "derived": derived.study,
        "first": refits.first_run,
        "arrays": lambda _: arrays.study(),
        "honesty": honesty.study,
        "sizes": scale.sizes,
        "schemes": scale.schemes,
        "parts": scale.parts,
    }
    for name in arguments.studies or studies:
        if name == "classic" and not arguments.cases:
            print("Skipping roaches, radon and wells: name their folder with CASES=FOLDER.")
            continue
        with tempfile.TemporaryDirectory() as scratch, contextlib.redirect_stdout(io.StringIO()):
            text = studies[name](Path(scratch))
        print(text, flush=True)
        between = re.compile(f"(?<=<!-- {name} -->\n).*?(?=<!-- end -->)", re.DOTALL)
        PAGE.write_text(between.sub(lambda _, text=text: f"\n{text}\n", PAGE.read_text(), count=1))


if __name__ == "__main__":
    main()
