PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test reproduce study bench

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

study: .venv/installed
	$(BIN)/python -m experiments.controllers
	$(BIN)/python -m experiments.guarantees
	$(BIN)/python -m experiments.psr_learners

# That peer pins an old NumPy, which it does not need.
bench: .venv/installed-bench
	$(BIN)/python -m pip install --quiet --no-deps statisticalrl-learners
	$(BIN)/python -m experiments.benchmark

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@
