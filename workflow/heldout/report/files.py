"""The names of the report's figure files. Light, so that any step may ask."""

import re

# A number is a model's place in the ranking, since its name need not be a safe file name.
_FIGURE = re.compile(
    r"(differences|sizes|parameters|psis-error|pareto-k"
    r"|(pointwise|predictions|calibration|rootogram|reliability|shifts)-[1-9][0-9]*)\.svg"
)


def is_figure_name(name: str) -> bool:
    """Whether the report can ever write a figure file of this name."""
    return bool(_FIGURE.fullmatch(name))
