name: Wheels

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheels:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      # Only mypy needs this link, and Git on Windows may check it out as a plain file.
      - run: rm stream_perceptron/connectors
        shell: bash
      # The Python versions follow from requires-python in pyproject.toml.
      - uses: pypa/cibuildwheel@v3.2.1
        env:
          CIBW_BUILD: "cp*"
          CIBW_ARCHS: auto64
          # Neither musl nor free-threaded Python is supported.
          CIBW_SKIP: "*-musllinux_* cp3??t-*"
          CIBW_TEST_COMMAND: >-
            python -c "import stream_perceptron, stream_perceptron.connectors"
            && stream-perceptron --help
      - uses: actions/upload-artifact@v4
        with:
          name: wheels-${{ matrix.os }}
          path: wheelhouse/*.whl
          if-no-files-found: error
