#!/usr/bin/env bash
# Usage: test/package/check.sh [CMAKE_OPTIONS...]
# After a build: packs it, and builds the README's program outside the checkout, from the unpacked
# tarball and from the repository's HEAD. Both must give the installed driver's pion.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

cpack --config "$root/build/CPackConfig.cmake" -B packages >/dev/null
dpkg-deb --fsys-tarfile packages/*.deb | tar -t ./usr/bin/stapler-pion ./usr/include/stapler/stapler.hpp
mkdir moved
tar -xzf packages/*.tar.gz -C moved --strip-components 1
if grep -r "$root" moved/share/cmake; then exit 1; fi

moved/bin/stapler-generate --dim 4 4 4 4 --sweeps 1 --out field >/dev/null
moved/bin/stapler-pion --gauge field --mass 0.01 | awk '$1 ~ /^[0-9]+$/ { print $2 }' >expected

mkdir user
cp "$root"/test/package/{CMakeLists.txt,from_*} "$root/examples/first_program.cpp" user
check() {
  cmake -Wno-unused-cli -S user -B "$@" >/dev/null
  cmake --build "$1" --parallel "$(nproc)" >/dev/null
  "$1/first_program" field | paste - expected |
    awk '{ print } !($2 > 0 && ($1 / $2 - 1)^2 < 1e-16) { wrong = 1 } END { exit wrong || NR != 4 }'
}
check installed "-DCMAKE_PREFIX_PATH=$work/moved" -DWITH_CUDA=ON "$@"
installed/cpp_first >one
installed/cu_first | cmp - one

# smear.hpp lacks the GPU's sums, so smearing must do without.
nvcc -std=c++17 -Imoved/include -ptx --fdevice-syntax-only -o smear.ptx -x cu - <<'END'
#include <stapler/smear.hpp>
void smear(const stapler::GaugeField<stapler::Cuda>& gauge, stapler::LinkArray<double> array) {
  hisq_links(gauge);
  hisq_links(gauge.lattice(), stapler::ImprovedArrays{array, array}, array);
  improved_links(gauge.lattice(), stapler::ImprovedArrays{array, array}, array, {});
}
END

check fetched "-DSTAPLER_URL=file://$root" "-DSTAPLER_TAG=$(git -C "$root" rev-parse HEAD)" "$@"
test ! -e fetched/_deps/stapler-build/examples
test ! -e fetched/_deps/stapler-build/test
echo "the packages work"
