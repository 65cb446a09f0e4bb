# This workflow has never been run, and neither has the project on macOS or Windows.
name: test
on:
  push: {branches: [main]}
  pull_request:
permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-latest
    container: python:3.11-bookworm
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with: {node-version: 22}
      - run: .ci/run

  # The tests that need PostgreSQL, Redis, rclone or Chromium skip themselves here.
  others:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: astral-sh/setup-uv@v6
        with: {python-version: "3.13"}
      - run: uv venv --allow-existing
      - run: uv pip install --constraints constraints.txt --editable ".[hosted,otel,skeleton]" --group dev
      - run: uv run --no-sync pytest -n 3
