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
