# Sourced by examples/quickstart.sh and test/run.sh, with $root set to the checkout.

# Installs the Debian packages that are missing, or names them if it may not.
install_packages() {
  local missing=() as_root=() package
  for package in "$@"; do
    dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  echo "Installing ${missing[*]}" >&2
  [ "$(id -u)" = 0 ] || as_root=(sudo)
  [ "$(id -u)" = 0 ] || [ -t 0 ] || as_root+=(-n)
  if ! { "${as_root[@]}" apt-get -qq update &&
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq install -y --no-install-recommends "${missing[@]}"; } >&2; then
    echo "Could not install them. Ask for: apt-get install ${missing[*]}" >&2
    return 1
  fi
}

# Configures build/. Packages are installed only if CMake cannot find what it needs, so modules and
# other prefixes work too.
configure() {
  local command=(cmake -S "$root" --preset default "$@")
  PATH=$PATH:/usr/local/cuda/bin
  "${command[@]}" 2>/dev/null | grep '^-- stapler' >&2 && return
  install_packages make zlib1g-dev libeigen3-dev libcli11-dev nlohmann-json3-dev catch2
  rm -f "$root/build/CMakeCache.txt"
  "${command[@]}" >&2
}

build() {
  cmake --build "$root/build" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" "$@" >&2
}
