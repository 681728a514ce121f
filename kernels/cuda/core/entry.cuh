// The entry point of every module. `Kernel` is the instance that the Rust side asked for. Its
// `Operands` are bound for each run, and its `Params` are a part of the plan. It calls
// `await_previous_grid` before it touches any global memory but its own table.
//
// Only a grid that `is_followed` by another of its plan lets the next one start early. A kernel of
// another library may read before its own wait, and would find this one's stores missing.
//
// What a kernel needs first comes first. Each further 64 bytes of arguments that it reads before
// its loads delay it by 0.02 to 0.1 us.
ENTRY(Kernel::MAX_THREADS, RESIDENT_BLOCKS<Kernel>)
void entry(u32 is_followed, BY_VALUE Kernel::Operands operands, BY_VALUE Kernel::Params params) {
  if (is_followed) {
    // The next grid may count on this wait in place of its own.
    begin_in_order(params);
    release_next_grid();
  }
  Kernel::run(operands, params);
}
