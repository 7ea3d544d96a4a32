"""Put the examples and profiles in the wheel, for `heldout init` and `heldout run`."""

from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

SHIPPED = ("Snakefile", "config.yaml", "stan", "data", "profiles", "examples")
NOT_SOURCE = {"results", "logs", ".snakemake", "__pycache__", "heldout-project"}


class ShipExamples(BuildHookInterface):
    def initialize(self, version: str, build_data: dict) -> None:
        if version == "editable":  # it reads them from the checkout
            return
        root = Path(self.root)
        for name in SHIPPED:
            for path in (root / name, *(root / name).rglob("*")):
                relative = path.relative_to(root)
                if path.is_file() and NOT_SOURCE.isdisjoint(relative.parts):
                    build_data["force_include"][str(path)] = f"heldout/shipped/{relative}"
