"""Throwaway projects, run through the real command, Snakemake and CmdStan."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import yaml

from heldout.results.tables import read_table

PROGRAMS = Path(__file__).parents[1] / "programs"


class Project:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.results = self.folder / "results"

    def write(self, columns=None, **config):
        """Write data.csv and config.yaml, and copy in the programs that tests/programs has."""
        if columns is not None:
            pd.DataFrame(columns).to_csv(self.folder / "data.csv", index=False)
        self.config = {"data": "data.csv"} | config
        for model in self.config["models"].values():
            source, target = PROGRAMS / model["stan"], self.folder / model["stan"]
            if source.exists() and not target.exists():
                target.parent.mkdir(exist_ok=True)
                shutil.copyfile(source, target)
        text = yaml.safe_dump(self.config, sort_keys=False, allow_unicode=True)
        (self.folder / "config.yaml").write_text(text, encoding="utf-8")
        return self

    def update(self, **config):
        return self.write(**self.config | config)

    def heldout(self, *arguments, **options):
        """The finished process; `stdout` holds both streams."""
        return subprocess.run(
            [sys.executable, "-m", "heldout", *map(str, arguments)],
            cwd=self.folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            **options,
        )

    def run(self, *flags):
        done = self.heldout("run", *(flags if "--cores" in flags else (*flags, "--cores", "2")))
        assert done.returncode == 0, done.stdout
        return done.stdout

    def refusal(self, command="run"):
        """The one message of a command that must fail cleanly."""
        done = self.heldout(command)
        assert done.returncode != 0, done.stdout
        assert "Traceback" not in done.stdout and "heldout itself failed" not in done.stdout
        assert not (self.results / "criteria.csv").exists()
        return done.stdout

    def table(self, name):
        return read_table(self.results / f"{name}.csv")

    def criteria(self, model):
        return self.table("criteria").set_index("model").loc[model]

    def pointwise(self, model):
        table = self.table("pointwise")
        return table[table["model"] == model].reset_index(drop=True)

    def record(self, model):
        return json.loads((self.results / "run.json").read_bytes())["models"][model]
