"""The version of what is stored under `results/`. docs/results.md says what each one changed."""

FORMAT_VERSION = 4
