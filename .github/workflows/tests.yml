name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11", "3.14"]
        extras: [test]
        include:
          # Only on macOS do the OpenMP libraries of PyTorch and LightGBM clash.
          - {os: macos-latest, python: "3.13", extras: "test,neural,xgboost"}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - if: runner.os == 'macOS'
        run: brew install libomp
      - run: python -m pip install --editable ".[${{ matrix.extras }}]"
      - run: surefit demo
      - run: python -m pytest --numprocesses auto --dist worksteal -q
