"""A config in its place."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from heldout.config.request import request_for
from heldout.config.validation import validate
from heldout.core.names import folder
from heldout.pipeline.paths import Paths


class Project:
    def __init__(self, content: Mapping[str, Any], base: Path) -> None:
        """`base` is the folder of the config."""
        self.config, self.in_force = validate(content)
        # Relative where it can be, so that a project may be moved.
        if base.absolute().is_relative_to(Path.cwd()):
            base = Path(os.path.relpath(base))
        self.paths = Paths(self.config.results)
        self.requests = {  # by the model's folder
            folder(name): request_for(self.config, name, base) for name in self.config.models
        }
