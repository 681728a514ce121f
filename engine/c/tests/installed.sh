#!/usr/bin/env bash
# Installs the library outside the checkout, and builds and runs the programs here against it.
# It needs CMake, pkg-config, and DLPack's header in the prefix that is its argument.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd) dlpack=$1 folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"

cmake -S "$here/.." -B library -DRESTRIDE_PROFILE=dev -DRESTRIDE_TARGET_DIR="${CARGO_TARGET_DIR:-$here/../../../target}"
cmake --build library
cmake --install library --prefix installed

cmake -S "$here" -B user -DCMAKE_PREFIX_PATH="$folder/installed;$dlpack"
cmake --build user
user/from_c
user/from_cpp

PKG_CONFIG_PATH=$(echo installed/lib*/pkgconfig)
export PKG_CONFIG_PATH
cc "$here/program.c" -I "$dlpack/include" $(pkg-config --cflags --libs restride) -o by_pkg_config
LD_LIBRARY_PATH=$(pkg-config --variable libdir restride) ./by_pkg_config

# The last release's programs, compiled against today's header and against their own.
released=$here/../../../tests/release/0.2.0
for headers in "$(pkg-config --cflags restride)" "-I$released"; do
  cc "$released/program.c" -I "$dlpack/include" $headers $(pkg-config --libs restride) -o released_c
  c++ "$released/page.cpp" -I "$dlpack/include" $headers $(pkg-config --libs restride) -o released_cpp
  for program in released_c released_cpp; do
    LD_LIBRARY_PATH=$(pkg-config --variable libdir restride) "./$program"
  done
done
