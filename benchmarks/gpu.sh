#!/usr/bin/env bash
# The CUDA tests and benchmarks. Fails, instead of skipping, without a GPU.
set -euo pipefail
cd "$(dirname "$0")/.."
IOUKIT_REQUIRE=cuda python -m pytest -q -n 8 --tb=short -k cuda tests
python benchmarks/run.py gpu "$@"
