PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: run test lint benchmark

run: $(VENV)/.app
	$(BIN)/segmentation $(ARGS)

test: $(VENV)/.test
	$(BIN)/pytest --numprocesses auto --dist loadgroup $(ARGS)

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: $(VENV)/.benchmark
	$(BIN)/python -m benchmarks $(ARGS)

$(VENV)/.app: requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 15) and "Python 3.15 or later is needed: make PYTHON=...")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

# One stamp for each set of extras in pyproject.toml.
$(VENV)/.%: $(VENV)/.app
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@
