#!/usr/bin/env bash
# Usage: examples/quickstart.sh [GAUGE_FILE [FAT_LINKS_FLAGS...]]
# Builds what it needs and computes HISQ links, of a small new field if no file is given.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
source "$root/cmake/setup.sh"
programs=$root/build/examples

if [ $# -gt 0 ] && [ ! -f "$1" ]; then
  echo "quickstart: $1 is not a file. Usage: $0 [GAUGE_FILE [FAT_LINKS_FLAGS...]]" >&2
  exit 2
fi
configure

if [ $# -gt 0 ]; then
  build --target fat_links
  exec "$programs/fat_links" --gauge "$@"
fi

build --target fat_links generate
field=$root/build/quickstart.ildg
echo "== A quenched 8^4 field at beta = 6, written to build/quickstart.ildg"
"$programs/generate" --dim 8 8 8 8 --beta 6 --sweeps 10 --out "$field"
echo
echo "== Its HISQ links, checked against a naive sum over paths"
"$programs/fat_links" --gauge "$field" --verify
