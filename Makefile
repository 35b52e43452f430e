# Every target does its own set-up, in .venv. Only Python 3.11 or later and make are needed.
SYSTEM_PYTHON ?= python3
PYTHON := .venv/bin/python
UV := .venv/bin/uv
INSTALL := $(UV) pip install --quiet --compile-bytecode --python $(PYTHON)

.DEFAULT_GOAL := help
.PHONY: help setup demo test lint fuzz sweep parity generate bench test-wheel

help:
	@grep -h '^[a-z-]*:.*## ' $(MAKEFILE_LIST) | sed 's/:.*## /\t/' | expand -t 16

$(UV):
	$(SYSTEM_PYTHON) -m venv .venv
	$(PYTHON) -m pip install --quiet --disable-pip-version-check uv

.venv/.demo: pyproject.toml | $(UV)
	$(INSTALL) --editable '.[reference]'
	@touch $@

.venv/.development: pyproject.toml | $(UV)
	$(INSTALL) --editable '.[bigquery,reference,notebook,model,sqlalchemy]' --group dev
	@touch $@

setup: .venv/.development ## Install the project, its extras and the development tools

demo: .venv/.demo ## Transpile a query, run it, check its parity and show a refusal
	@.venv/bin/duckbq demo

test: setup ## Run the tests
	$(PYTHON) -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: setup ## Run ruff, strict mypy and the import linter
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/lint-imports

test-wheel: setup ## Install the project in clean environments, with old and new dependencies, and use it
	$(PYTHON) -m pytest -m wheel tests/test_installation.py

QUERIES ?= 20000
fuzz: setup ## Compare both engines on generated queries, as many as QUERIES
	$(PYTHON) -m tests.fuzzing $(QUERIES)
	$(PYTHON) -m tests.fuzzing.bounds
	$(PYTHON) -m tests.fuzzing.splits

sweep: setup ## Compare both engines on every function and cast, over awkward values
	$(PYTHON) -m tests.fuzzing.functions

parity: .venv/.demo ## Sweep the parity fixtures, with evidence in logs/
	$(PYTHON) -m parity_fixtures build/parity_tables
	.venv/bin/duckbq parity parity_fixtures/cases --on build/parity_tables --policy research

generate: setup ## Write the list of supported SQL and the Substrait extension from the function table
	$(PYTHON) -m transpiler.manual docs/supported-sql.md transpiler/plan/extensions.yaml

BENCHMARKS ?= transpile tpch days embedded sessions streaming graph dictionary quality diff extractors
bench: setup ## Time every feature beside its peer
	$(INSTALL) --group bench
	@for name in $(BENCHMARKS); do $(PYTHON) -m benchmarks.$$name || exit; done

include $(wildcard make/*.mk)
