name: Tests

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    name: ${{ matrix.os }}, Python ${{ matrix.python }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11", "3.13"]
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
          cache: pip
          cache-dependency-path: constraints.txt

      - name: Linters and tests
        if: runner.os == 'Linux'
        run: make test test-slow PYTHON=python

      - name: Tests, under Seatbelt
        if: runner.os == 'macOS'
        run: make quick-tests test-slow PYTHON=python

      # These runners have no Linux containers, so the tests of Docker mode are skipped.
      - name: Servers and workers
        if: runner.os == 'Windows'
        run: |
          python -m venv .venv
          .venv/Scripts/python -m pip install -q -c constraints.txt -e '.[dev]'
          .venv/Scripts/python -m pytest -v tests/windows/on_windows.py
