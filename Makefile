# make report [TARGETS="robust mine.py"]   the main job
# make test                                the tests, and every claim of the built-in derivations
# make lint                                ruff, mypy and import-linter
PYTHON ?= python3
BIN := .venv/bin

.PHONY: report test lint benchmarks

report: .venv/installed
	$(BIN)/rmtsym report $(TARGETS)

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses auto --dist loadfile

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: .venv/installed-benchmarks
	$(BIN)/python benchmarks/run.py $(TOPICS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	@echo "Installing rmtsym into .venv"
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

.venv/installed-%: pyproject.toml | $(BIN)/python
	@echo "Installing rmtsym[$*] into .venv"
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	@touch .venv/installed $@
