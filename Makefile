PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --disable-pip-version-check

.PHONY: run test lint bench lock

run: .venv/installed
	$(BIN)/whyqueued serve $(ARGS)

test: .venv/installed-dev
	$(BIN)/pytest -n auto --dist loadfile --no-loadscope-reorder $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-dev
	$(BIN)/python -m benchmarks $(ARGS)

lock: .venv/installed-dev
	$(BIN)/uv pip compile -q --universal --python-version 3.15 --custom-compile-command "make lock" \
		pyproject.toml -o requirements.txt
	$(BIN)/uv pip compile -q --universal --python-version 3.15 --custom-compile-command "make lock" \
		pyproject.toml --extra dev -c requirements.txt --no-annotate -o requirements-dev.txt

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 15) and \
		"whyqueued needs Python 3.15 or later: try make PYTHON=python3.15")'
	$(PYTHON) -m venv .venv

.venv/installed: requirements.txt pyproject.toml | $(BIN)/pip
	$(PIP) -r requirements.txt
	$(PIP) --no-deps --editable .
	@$(BIN)/python -m compileall -q jobs jobsite
	@touch $@

.venv/installed-dev: requirements-dev.txt .venv/installed
	$(PIP) -r requirements-dev.txt
	@touch $@
