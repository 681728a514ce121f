#!/usr/bin/env bash
# The tests that need a GPU. `tests/gpu.sh` builds and runs them. Where the GPU's machine has no
# cargo, run `tests/gpu.sh build FOLDER` elsewhere, and `tests/gpu.sh run FOLDER` there.
set -euo pipefail
cd "$(dirname "$0")/.."
folder=${2:-target/gpu}

build() {
  mkdir -p "$folder"
  local messages
  messages=$(cargo build --release --message-format json-render-diagnostics \
    --workspace --bins --tests --examples --bench call_cost)
  keep() { strip -o "$folder/$1" "$(grep -oP "\"executable\":\"\K[^\"]*/$2(?=\")" <<<"$messages")"; }
  keep suite 'suite-\w+'
  keep call_cost 'call_cost-\w+'
  keep cli-tests 'layout_planner-\w+'
  keep kv_cache kv_cache
  keep layout-planner layout-planner
}

step() { printf '\n== %s (at %d s)\n' "$1" $SECONDS; }
suite() { "$folder/suite" --ignored --quiet "$@"; }
sanitize() {
  RESTRIDE_CASES=$2 compute-sanitizer --tool "$1" --error-exitcode 1 \
    "$folder/suite" --ignored --quiet --test-threads 1 --exact "${@:3}"
}

run() {
  RESTRIDE_CACHE=$(mktemp -d)
  export RESTRIDE_CACHE
  trap 'rm -rf "$RESTRIDE_CACHE"' EXIT

  step "16 threads from a cold cache"
  suite sixteen_threads
  step "100,000 random layouts"
  RESTRIDE_CASES=100000 suite random_layouts_on_the_gpu
  step "graphs, streams and memory, each in a process of its own"
  for test in $(suite --list gpu:: --skip sixteen_threads | grep -oP '.*(?=: test)'); do
    suite --exact "$test" --nocapture
  done
  step "the rest"
  suite gpu --skip gpu:: --skip random_layouts_on_the_gpu
  "$folder/cli-tests" --ignored --quiet
  "$folder/layout-planner" bench --device cuda --cases tests/cases/*.jsonl
  "$folder/kv_cache"
  for tool in memcheck racecheck; do
    step "compute-sanitizer $tool"
    sanitize $tool 1500 copy::random_layouts_on_the_gpu
    sanitize $tool 100 select::{runs_of_any_type,values_of_any_size,decoding}::gpu \
      scan::{an_operator_that_does_not_commute,bytes_by_wider_keys}::gpu batch::{buffers,pages}::gpu
  done
}

case ${1:-} in
  build) build ;;
  run) run ;;
  "") build && run ;;
  *) echo "usage: $0 [build FOLDER | run FOLDER]" >&2 && exit 2 ;;
esac
