#!/usr/bin/env bash
# VNN-COMP: install_tool.sh v1. Needs Python 3.11 or later (PYTHON names it) and a C compiler.
set -euo pipefail

if [[ ${1-} != v1 ]]; then
    echo "usage: $0 v1" >&2
    exit 1
fi
root=$(cd "$(dirname "$0")/.." && pwd)
"${PYTHON:-python3}" -m venv "$root/vnncomp/.venv"
"$root/vnncomp/.venv/bin/python" -m pip install "$root"
