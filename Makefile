# make report [TARGETS="robust mine.py"]   the main job
# make test                                the tests, and every claim of the built-in derivations
# make lint                                ruff, mypy and import-linter
# make gallery                             the pictures of docs/gallery.md; needs pdftoppm
PYTHON ?= python3
BIN := .venv/bin

.PHONY: report gallery test lint benchmarks

report: .venv/installed
	$(BIN)/rmtsym report $(TARGETS)

# Each picture is the first figure of its section.
gallery: .venv/installed
	$(BIN)/rmtsym report gallery --out build/gallery
	mkdir -p docs/gallery
	for file in derivations/gallery/[a-z]*.py; do \
	  name=$$(basename $$file .py); \
	  figure=$$(grep -om1 'figures/[^}]*\.pdf' build/gallery/sections/gallery-$$(echo $$name | tr _ -).tex); \
	  pdftoppm -png -r 72 -singlefile build/gallery/$$figure docs/gallery/$$name || exit 1; \
	done

# Each core has a process, so more BLAS threads would only compete. Without bytecode each process would compile again.
# Under pytest every worker would derive every built-in file, to learn the names of its claims.
test: export OMP_NUM_THREADS = 1
test: .venv/installed-dev
	$(BIN)/python -m compileall -q rmtsym derivations
	$(BIN)/pytest --numprocesses auto --dist loadfile tests
	$(BIN)/rmtsym verify --effort quick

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
