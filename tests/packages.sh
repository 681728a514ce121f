#!/usr/bin/env bash
# Installs what .ci/release has made, and the last commit by its git URL, each outside the checkout,
# and runs a copy with it. It needs cargo, a C compiler, pkg-config, and DLPack's header in the prefix that
# is its argument.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd) dlpack=$(realpath "$1") folder=$(mktemp -d)
dist=$checkout/target/dist python=$checkout/target/release-tools/bin/python
trap 'rm -rf "$folder"' EXIT
cd "$folder"
export CARGO_TARGET_DIR=$checkout/target/release-builds

step() { printf '\n== %s (at %d s)\n' "$1" $SECONDS; }

# Installs a requirement in a new environment, with only these programs on the path.
with_python() {
  "$python" -m venv --clear environment
  PATH=$folder/environment/bin:$2 pip install --quiet --no-cache-dir "$1"
  environment/bin/python -c 'import restride
assert restride.roll(b"abc", shifts=1, axes=0).tobytes() == b"cab"'
}

# Runs the README's program in a new crate, which gets restride by these lines of its manifest.
with_rust() {
  rm -rf user
  cargo new --quiet --vcs none user
  printf '%s\n' "$@" >>user/Cargo.toml
  sed -n '/^```rust/,/^```/{/```/!p}' "$checkout/README.md" >user/src/main.rs
  cargo run --quiet --manifest-path user/Cargo.toml
}

step "the wheel, without Rust"
with_python "$dist"/restride-*x86_64.whl /nonexistent
ls environment/lib/*/site-packages/restride/kernels | wc -l

step "the C library"
tar -xzf "$dist"/restride-c-*.tar.gz
PKG_CONFIG_PATH=$(echo "$folder"/restride-c-*/lib/pkgconfig)
export PKG_CONFIG_PATH
cc "$checkout/engine/c/tests/program.c" -I "$dlpack/include" $(pkg-config --cflags --libs restride) -o from_c
LD_LIBRARY_PATH=$(pkg-config --variable libdir restride) ./from_c

step "the crates"
patches=()
for crate in restride restride-layout restride-kernels; do
  mkdir "$crate"
  tar -xzf "$dist/$crate"-[0-9]*.crate --strip-components 1 -C "$crate"
  patches+=("$crate = { path = \"../$crate\" }")
done
with_rust 'restride = "*"' '[patch.crates-io]' "${patches[@]}"

step "the source archive"
with_python "$dist"/restride-[0-9]*.tar.gz "$PATH"

step "the git URL"
with_rust "restride = { git = \"file://$checkout\" }"
with_python "git+file://$checkout#subdirectory=engine/python" "$PATH"
step passed
