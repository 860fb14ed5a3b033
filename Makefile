PYTHON ?= python3
BIN := .venv/bin
INSTALL := @echo "Installing into .venv, which takes a minute or two." && \
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test lint

demo: .venv/.base
	$(BIN)/learn configs/curriculum/CartPole.yaml --run-id demo --force

test: .venv/.test
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal

lint: .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	@touch $@

.venv/.test: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[test]"
	@touch $@

.venv/.lint: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[test,lint]"
	@touch $@
