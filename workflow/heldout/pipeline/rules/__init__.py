"""The Snakemake rules, and the Python that they need while the graph is built."""
