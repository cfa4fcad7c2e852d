#!/usr/bin/env bash
# Usage: examples/quickstart.sh [GAUGE_FILE [PION_FLAGS...]]
# Builds what it needs and goes from a gauge field to the HISQ pion, on a small new field if no file
# is given.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
source "$root/cmake/setup.sh"
programs=$root/build/examples

if [ $# -gt 0 ] && [ ! -f "$1" ]; then
  echo "quickstart: $1 is not a file. Usage: $0 [GAUGE_FILE [PION_FLAGS...]]" >&2
  exit 2
fi
configure

if [ $# -gt 0 ]; then
  build --target pion
else
  build --target pion generate
  set -- "$root/build/quickstart.ildg" --mass 0.1
  echo "== A quenched 8^3 x 16 field at beta = 6, written to build/quickstart.ildg"
  "$programs/generate" --dim 8 8 8 16 --beta 6 --sweeps 10 --out "$1"
  echo
fi

case " $* " in
  *" --plot"*) ;;
  *) set -- "$@" --plot "$root/build/pion.svg" ;;
esac
echo "== HISQ links, the propagator and the pion" >&2
"$programs/pion" --gauge "$@"
[ "${*: -1}" != "$root/build/pion.svg" ] || echo "The plot is build/pion.svg" >&2
