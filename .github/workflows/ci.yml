name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  checks:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      # parity/run installs R with micromamba.
      - uses: mamba-org/setup-micromamba@v3
        with:
          init-shell: none
      - run: .ci/run
      - uses: actions/upload-artifact@v7
        with:
          name: documentation
          path: docs/_build/html
