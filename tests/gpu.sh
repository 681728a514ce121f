#!/usr/bin/env bash
# The tests that need a GPU, and NCCL as libnccl.so on the loader's path.
# `tests/gpu.sh` builds and runs them. Where the GPU's machine has no
# cargo, run `tests/gpu.sh build FOLDER` elsewhere, and `tests/gpu.sh run FOLDER` there.
set -euo pipefail
cd "$(dirname "$0")/.."
folder=${2:-target/gpu}

build() {
  mkdir -p "$folder"
  local messages
  messages=$(cargo build --release --message-format json-render-diagnostics \
    --bins --tests --examples --bench call_cost --bench gpu)
  keep() { strip -o "$folder/$1" "$(grep -oP "\"executable\":\"\K[^\"]*/$2(?=\")" <<<"$messages")"; }
  keep suite 'suite-\w+'
  keep call_cost 'call_cost-\w+'
  keep criterion 'gpu-\w+'
  keep workload-tests 'restride_workloads-\w+'
  keep kv_cache kv_cache
  keep halo halo
  keep layout-planner layout-planner
}

step() { printf '\n== %s (at %d s)\n' "$1" $SECONDS; }
suite() { "$folder/suite" --ignored --quiet "$@"; }

# The tests that run under compute-sanitizer too, each after its number of cases.
sanitized=(
  "1000 copy::random_layouts_on_the_gpu"
  "60 "{select::{runs_of_any_type,values_of_any_size,decoding},batch::buffers}::gpu
  "60 scan::"{an_operator_that_does_not_commute,bytes_by_wider_keys}::gpu
  "60 "{axes::{narrow_integers,floats_that_are_whole},reduce::halves_are_rounded_once}::gpu
  "100 "{lists::{random_pairs,joins_and_splits},remaps::{fills,pads}}::gpu
  "40 indexed::"{random_indices,random_indices_within,any_layout_of_a_row,columns_and_caps}::gpu
  "60 "{factors::layouts,routes::{reshapes,within_one_buffer}}::gpu
  "40 quantize::"{random_blocks,odd_rows,blocks_in_tiles,nibbles_are_transposed,rows_to_slots,random_codes}::gpu
  "40 routing::"{random_keys,random_sums,ragged_batches,masks_of_any_rank}::gpu
)

# sanitize TOOL CASES TEST
sanitize() {
  RESTRIDE_CASES=$2 compute-sanitizer --tool "$1" --error-exitcode 1 \
    "$folder/suite" --ignored --quiet --exact "$3"
}

# Runs a command, and then prints all of its output at once.
job() {
  local output status=0
  output=$(eval "$1" 2>&1) || status=$?
  printf '\n-- %s: status %d after %d s\n%s\n' "$1" $status $SECONDS "$output"
  return $((status != 0))
}

# Compiling and checking take most of the time, so commands run side by side.
side_by_side() { printf '%s\0' "$@" | xargs -0 -n 1 -P "$(nproc)" bash -c 'job "$0"'; }

run() {
  RESTRIDE_CACHE=$(mktemp -d)
  export RESTRIDE_CACHE folder NCCL_SOCKET_IFNAME=lo NCCL_IB_DISABLE=1
  export -f suite sanitize job
  trap 'rm -rf "$RESTRIDE_CACHE"' EXIT

  step "100,000 random layouts, and every operation"
  side_by_side \
    "RESTRIDE_SEED="{1..5}" RESTRIDE_CASES=20000 suite random_layouts_on_the_gpu" \
    "suite all_values_on_the_gpu" "suite axes:: reduce::" \
    "suite gpu --skip={gpu::,axes::,reduce::,random_layouts_on_the_gpu,all_values}" \
    '"$folder/workload-tests" --ignored --quiet' \
    '"$folder/layout-planner" bench --device cuda --cases tests/cases/*.jsonl' \
    '"$folder/"'{kv_cache,halo}
  step compute-sanitizer
  side_by_side "${sanitized[@]/#/sanitize memcheck }" "${sanitized[@]/#/sanitize racecheck }"
  step "16 threads from a cold cache"
  RESTRIDE_CACHE=$RESTRIDE_CACHE/cold suite sixteen_threads
  step "graphs, streams and memory, each in a process of its own"
  local failed=()
  for test in $(suite --list gpu:: --skip sixteen_threads | grep -oP '.*(?=: test)'); do
    suite --exact "$test" --nocapture || failed+=("$test")
  done
  [ ${#failed[@]} = 0 ] || { echo "failed: ${failed[*]}" >&2 && exit 1; }
  step passed
}

case ${1:-} in
  build) build ;;
  run) run ;;
  "") build && run ;;
  *) echo "usage: $0 [build FOLDER | run FOLDER]" >&2 && exit 2 ;;
esac
