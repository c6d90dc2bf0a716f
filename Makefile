PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# The demo needs only the product; the other targets also need the development tools.
PRODUCT := $(VENV)/.product
WORKSHOP := $(VENV)/.workshop
export MCP_CLIENTS_DIR ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/toolkiln-test-clients
NPM := PATH="$(MCP_CLIENTS_DIR)/node/bin:$$PATH" npm --prefix view --loglevel=error
# Without bytecode, each of the many interpreters that the tests start would compile Toolkiln again.
unexport PYTHONDONTWRITEBYTECODE
INSTALL := $(BIN)/python -m pip install -q --no-compile -c constraints.txt
# pip would compile on one core, and the libraries' own tests too. Like pip, this ignores files that fail.
COMPILE := $(BIN)/python -m compileall -qq -j0 -x 'site-packages.*/tests/' $(VENV)/lib src || true

.PHONY: demo install test quick-tests lint test-slow test-live test-clients test-wheel test-windows bundle view clients

demo: $(PRODUCT)
	$(BIN)/toolkiln demo

install: $(WORKSHOP)

test: lint quick-tests

quick-tests: $(WORKSHOP)
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile

lint: $(WORKSHOP)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-logo
	$(BIN)/mypy

test-slow: $(WORKSHOP)
	$(BIN)/pytest -q -n 2 --dist loadfile -m slow

test-live: $(WORKSHOP)
	$(BIN)/toolkiln setup
	$(BIN)/pytest -q -m live

test-clients: clients
	$(NPM) run check
	$(BIN)/pytest -q -n 3 --dist loadfile -m clients tests/clients

view: clients
	$(NPM) run format
	$(NPM) run build

# Node, the MCP clients and the view's build tools.
clients: $(WORKSHOP)
	sh tests/clients/install.sh $(BIN)/python
	$(NPM) install --no-audit --no-fund --ignore-scripts

test-wheel: $(WORKSHOP)
	bash .ci/installed.sh "$(abspath $(BIN))/python"

test-windows: $(WORKSHOP)
	bash tests/windows/run.sh "$(abspath $(BIN))/python"

bundle: $(WORKSHOP)
	$(BIN)/python bundle/build.py

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Toolkiln needs Python 3.11 or later. Name one with: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

$(PRODUCT): pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e .
	$(COMPILE)
	@touch $@

$(WORKSHOP): pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e '.[dev,cluster,postgresql]'
	$(COMPILE)
	@touch $@ $(PRODUCT)
