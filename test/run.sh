#!/usr/bin/env bash
# Usage: test/run.sh [CMAKE_OPTIONS...]
# Builds everything and runs the tests: on the CPU, and on the GPU if there is one.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
source "$root/cmake/setup.sh"

if [ -n "${STAPLER_REFERENCE_DATA:-}" ]; then
  STAPLER_REFERENCE_DATA=$(realpath -e "$STAPLER_REFERENCE_DATA")
fi
if ! command -v mpirun >/dev/null || ! command -v mpicxx >/dev/null; then
  install_packages libopenmpi-dev openmpi-bin || echo "Going on without MPI: its tests will be skipped." >&2
fi
configure -DSTAPLER_BUILD_TESTS=ON "$@"
build
ctest --test-dir "$root/build" --output-on-failure
