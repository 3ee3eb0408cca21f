PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
ARGS ?=

.DEFAULT_GOAL := help
.PHONY: help test lint demo bench simulate binaries browser

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "make %-10s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

test: lint binaries browser ## Run every check and test; ARGS go to pytest
	$(BIN)/pytest -n 3 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: $(VENV)/.installed ## Check style, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

demo: $(VENV)/.installed ## Show gcd at work on a throwaway control plane
	$(BIN)/gcd demo $(ARGS)

bench: $(VENV)/.installed ## Measure gcd beside the built-in collector
	$(BIN)/python -m bench $(ARGS)

simulate: $(VENV)/.installed ## Run the simulator
	$(BIN)/python -m tests.simulator $(ARGS)

# Fetched here because pytest would hide the progress bar.
binaries: $(VENV)/.installed ## Fetch etcd and Kubernetes into the user's cache
	$(BIN)/python -m gcd.sandbox.binaries

browser: $(VENV)/.installed ## Find or install Chromium, for the status page's tests
	$(BIN)/python -m tests.support.browser

$(VENV)/.installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("gcd needs Python 3.11 or later; try: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
