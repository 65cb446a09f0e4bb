#!/usr/bin/env bash
# Rewrites constraints.txt, which CI and the image install from. Pass --upgrade to move to the newest releases.
set -euo pipefail
cd "$(dirname "$0")/.."
uv pip compile --quiet --universal --python-version 3.11 --no-annotate --custom-compile-command scripts/pin.sh \
    --all-extras --group dev --output-file constraints.txt "$@" pyproject.toml
