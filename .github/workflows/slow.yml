name: Slow tests

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  slow:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      # The runner has Java and Maven. The tests fetch Prometheus and Kubernetes with micromamba.
      - uses: mamba-org/setup-micromamba@v2
      # GitHub sets CI=true, so a test that lacks a program fails instead of skipping.
      - run: make test-slow
