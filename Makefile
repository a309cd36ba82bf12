PYTHON ?= python3
VENV := .venv

.PHONY: run test test-install lint bench

run: $(VENV)/.run
	$(VENV)/bin/graphdbg $(ARGS)

test: $(VENV)/.dev
	$(VENV)/bin/pytest -q -n auto $(ARGS)

test-install: $(VENV)/.dev
	$(VENV)/bin/pytest -q -m install tests/test_install.py

lint: $(VENV)/.dev
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

bench: $(VENV)/.bench
	$(VENV)/bin/python benchmarks/run.py $(ARGS)

$(VENV)/bin/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.run: pyproject.toml | $(VENV)/bin/pip
	$(VENV)/bin/pip install -q -e .
	touch $@

$(VENV)/.dev: pyproject.toml | $(VENV)/bin/pip
	$(VENV)/bin/pip install -q -e '.[dev]'
	touch $@ $(VENV)/.run

$(VENV)/.bench: pyproject.toml | $(VENV)/bin/pip
	$(VENV)/bin/pip install -q -e '.[bench]'
	touch $@ $(VENV)/.run
