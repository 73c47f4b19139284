#!/usr/bin/env bash
# VNN-COMP: run_instance.sh v1 BENCHMARK ONNX VNNLIB RESULTS TIMEOUT.
# ONNX is one path or, for VNN-LIB 2.0, a list of named networks, which --netname reads too.
set -euo pipefail

if [[ $# -ne 6 || $1 != v1 ]]; then
    echo "usage: $0 v1 BENCHMARK ONNX VNNLIB RESULTS TIMEOUT" >&2
    exit 1
fi
PATH=$(dirname "$0")/.venv/bin:$(dirname "$0")/../.venv/bin:$PATH
# Stands if the run is refused or killed, so that no earlier result is taken for this one's.
echo error >"$5"
exec eran --netname "$3" --vnn_lib_spec "$4" --domain refinepoly --complete true \
    --timeout_complete "$6" --results_file "$5"
