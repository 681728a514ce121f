#!/usr/bin/env bash
# Builds the fake driver, NVRTC and NCCL into a folder, under the names that programs look for.
set -euo pipefail
sources=$(dirname "$0")
c++ -std=c++17 -shared -fPIC "$sources/cuda.cpp" -o "$1/libcuda.so.1" -Wl,-soname,libcuda.so.1
c++ -std=c++17 -shared -fPIC "$sources/nvrtc.cpp" -o "$1/libnvrtc.so.12"
ln -sf libcuda.so.1 "$1/libcuda.so"
c++ -std=c++17 -shared -fPIC "$sources/nccl.cpp" "$1/libcuda.so" -o "$1/libnccl.so"
