#!/usr/bin/env bash
# Regenerate the Python code from the .proto: uv run proto/generate.sh [OUTPUT_FOLDER]
set -euo pipefail
root=$(cd "$(dirname "$0")" && pwd)
out=${1:-$root}
python -m grpc_tools.protoc --proto_path="$root" \
  --python_out="$out" --mypy_out="quiet:$out" \
  --grpc_python_out="$out" --mypy_grpc_out="quiet:$out" \
  "$root"/unjam_api/v1/*.proto
