PYTHON ?= python3
VENV ?= .venv
NEWEST ?= 3.15
BIN := $(CURDIR)/$(VENV)/bin
export PATH := $(BIN):$(PATH)

.PHONY: example test lint test-slow test-newest test-cluster bench clean

example: $(VENV)/installed
	"$(BIN)/heldout" run --cores all

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	"$(BIN)/python" -m pip install --quiet --editable ".[test,slurm]"
	touch $@

lint: $(VENV)/installed
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/snakefmt" --check Snakefile workflow/heldout/pipeline/rules examples
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"

test: lint
	"$(BIN)/pytest" -n 2 --dist loadfile

.venv-r/installed: | $(VENV)/installed
	"$(BIN)/python" tests/support/conda_forge.py .venv-r r-brms r-cmdstanr r-jsonlite r-loo
	touch $@

.venv-python/installed: pyproject.toml | $(VENV)/installed
	"$(BIN)/python" tests/support/conda_forge.py .venv-python "python $(NEWEST).*"
	$(MAKE) PYTHON=.venv-python/bin/python VENV=.venv-newest .venv-newest/installed
	touch $@

# These need Chromium, chromedriver, Firefox, geckodriver and pdflatex with booktabs on the PATH.
test-slow: $(VENV)/installed .venv-r/installed .venv-python/installed
	"$(BIN)/pytest" -n 2 -m slow
	$(MAKE) test-newest

test-newest: .venv-python/installed
	.venv-newest/bin/pytest -n 2 --dist loadfile

test-cluster: $(VENV)/installed
	"$(BIN)/pytest" -m cluster

bench: $(VENV)/installed
	"$(BIN)/python" benchmarks/run.py $(if $(CASES),--cases "$(CASES)") $(if $(COSTS),--costs "$(COSTS)") $(STUDIES)

clean:
	rm -rf results/* logs .snakemake
