PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test reproduce bench

demo: .venv/installed
	$(BIN)/python -m experiments.demo

test: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -n 2 --dist loadfile

reproduce: .venv/installed
	$(BIN)/python -m experiments.li_hu
	$(BIN)/python -m experiments.liu_li_liu

bench: .venv/installed-bench
	$(BIN)/python -m experiments.benchmark

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --editable .
	touch $@

.venv/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --editable '.[$*]'
	touch $@
