"""The Snakemake rules, and the thin steps that they run."""

from heldout.core.platforms import require_posix

require_posix()  # a Snakefile comes here first
