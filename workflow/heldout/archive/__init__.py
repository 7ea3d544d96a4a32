"""A study as one file for a paper's supplement, and the check that it can be run again."""
