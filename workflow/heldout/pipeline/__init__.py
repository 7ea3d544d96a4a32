"""The Snakemake rules, and the thin steps that they run."""
