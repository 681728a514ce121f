// The entry point of every module. `Kernel` is the instance that the Rust side asked for. Its
// `Operands` are bound for each run, and its `Params` are a part of the plan. It calls
// `await_previous_grid` before it touches any global memory but its own table.
ENTRY(Kernel::MAX_THREADS, RESIDENT_BLOCKS<Kernel>)
void entry(BY_VALUE Kernel::Operands operands, BY_VALUE Kernel::Params params) {
  Kernel::run(operands, params);
}
