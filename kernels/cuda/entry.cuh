// The entry point of every module. `Kernel` is the instance that the Rust side asked for.
ENTRY(Kernel::MAX_THREADS) void entry(BY_VALUE Buffers buffers, BY_VALUE Kernel::Params params) {
  await_previous_grid();
  Kernel::run(buffers, params);
}
