#!/usr/bin/env bash
# VNN-COMP: prepare_instance.sh v1 BENCHMARK ONNX VNNLIB. Analyses nothing, as the rules demand.
set -euo pipefail

if [[ $# -ne 4 || $1 != v1 ]]; then
    echo "usage: $0 v1 BENCHMARK ONNX VNNLIB" >&2
    exit 1
fi
files=("$4")
# For several networks, ONNX is a list such as [('f', 'a.onnx'), ('g', 'b.onnx')].
[[ $3 == \[* ]] || files+=("$3")
for file in "${files[@]}"; do
    if [[ ! -r $file ]]; then
        echo "$file: cannot be read" >&2
        exit 1
    fi
done
# Brings the program into the page cache, and fails here if it is not installed.
PATH=$(dirname "$0")/.venv/bin:$(dirname "$0")/../.venv/bin:$PATH
eran --help >/dev/null
