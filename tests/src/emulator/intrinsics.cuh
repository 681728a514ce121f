// The emulator's replacement for the kernels' intrinsics.cuh, which documents these functions.
#pragma once
#include "core/types.cuh"

#define __device__
#define DEVICE inline
#define UNROLL
#define NO_UNROLL
#define ENTRY(threads, blocks) inline
#define BY_VALUE const

// The twin of `Hardware` in thread.rs.
struct Hardware {
  u32 (*position)(u32 which);
  void* (*global)(Address at, u32 bytes, bool is_store);
  void* (*shared)(Shared at, u32 bytes);
  void (*copy_to_shared)(Shared to, Address from);
  void (*await_copies)();
  void (*sync_block)();
  const u64* (*exchange)(u64 value);
  void (*give_way)();
  void (*await_previous_grid)();
  void (*fail_assertion)(const char* cause, const char* remedy);
};
static const Hardware* hardware;

DEVICE u32 thread_index() { return hardware->position(0); }
DEVICE u32 thread_count() { return hardware->position(1); }
DEVICE u32 block_index() { return hardware->position(2); }
DEVICE u32 block_count() { return hardware->position(3); }
DEVICE void sync_block() { hardware->sync_block(); }
DEVICE void await_previous_grid() { hardware->await_previous_grid(); }
DEVICE void inherit_wait() { hardware->await_previous_grid(); }
// Grids run one after the other here.
DEVICE void release_next_grid() {}

#define COLD inline

DEVICE void fail_assertion(const char* cause, const char* remedy) {
  hardware->fail_assertion(cause, remedy);
}

// It only ever follows an assertion, from which no thread is resumed.
[[noreturn]] DEVICE void end_thread() { __builtin_trap(); }

DEVICE u32 multiply_high(u32 a, u32 b) { return u64(a) * b >> 32; }
DEVICE u64 multiply_high(u64 a, u64 b) { return __uint128_t(a) * b >> 64; }
DEVICE u32 funnel_shift(u32 low, u32 high, u32 bits) {
  return (u64(high) << 32 | low) >> bits % 32;
}

template <class T>
DEVICE T load(Address at) {
  return *static_cast<T*>(hardware->global(at, sizeof(T), false));
}

DEVICE Vector load_once(Address at) { return load<Vector>(at); }

template <class T>
DEVICE void store(Address at, T value) {
  *static_cast<T*>(hardware->global(at, sizeof(T), true)) = value;
}

DEVICE void prefetch_to_l2(Address at) { hardware->global(at, 1, false); }

DEVICE void prefetch_vectors_to_l2(Address at, u32 bytes) {
  load<Vector>(at), load<Vector>(at + bytes - VECTOR);
}

// Not 0, so that a kernel which forgets it faults.
DEVICE Shared shared_start() { return 1 << 20; }

template <class T>
DEVICE T load_shared(Shared at) {
  return *static_cast<T*>(hardware->shared(at - shared_start(), sizeof(T)));
}

template <class T>
DEVICE void store_shared(Shared at, T value) {
  *static_cast<T*>(hardware->shared(at - shared_start(), sizeof(T))) = value;
}

template <bool AROUND = false>
DEVICE void copy_to_shared(Shared to, Address from) {
  hardware->copy_to_shared(to - shared_start(), from);
}
DEVICE void await_copies() { hardware->await_copies(); }

DEVICE void copy_range_to_shared(Shared to, Address from, u32 vectors, Shared signal) {
  if (thread_index() != 0) return;
  store_shared<u64>(signal, signal);
  for (u32 k = 0; k < vectors; k++) copy_to_shared(to + k * VECTOR, from + k * VECTOR);
}

// A signal that was never started, or was overwritten, would hang a GPU.
DEVICE void await_range(Shared signal) {
  while (thread_index() == 0 && load_shared<u64>(signal) != signal) hardware->give_way();
  await_copies();
}

DEVICE u64 load_relaxed(Address at) { return load<u64>(at); }

// Others may see a value of several words half written.
DEVICE void store_relaxed(Address at, u64 word) {
  hardware->give_way();
  store(at, word);
}

DEVICE u64 add_relaxed(Address at, u64 amount) {
  hardware->give_way();
  const u64 word = load<u64>(at);
  store(at, word + amount);
  return word;
}

// Other threads may run before an atomic update, but not within it.
template <class Change>
DEVICE u32 update(void* place, Change change) {
  hardware->give_way();
  u32& word = *static_cast<u32*>(place);
  const u32 old = word;
  word = change(old);
  return old;
}

DEVICE u32 or_relaxed(Address at, u32 bits) {
  return update(hardware->global(at, 4, true), [=](u32 old) { return old | bits; });
}

DEVICE u32 max_relaxed(Address at, u32 word) {
  return update(hardware->global(at, 4, true), [=](u32 old) { return old < word ? word : old; });
}

DEVICE u32 claim_relaxed(Address at, u32 word) {
  return update(hardware->global(at, 4, true), [=](u32 old) { return old ? old : word; });
}

DEVICE u32 max_shared(Shared at, u32 word) {
  return update(hardware->shared(at - shared_start(), 4),
                [=](u32 old) { return old < word ? word : old; });
}

DEVICE u32 add_shared(Shared at, u32 amount) {
  return update(hardware->shared(at - shared_start(), 4), [=](u32 old) { return old + amount; });
}

DEVICE u32 claim_shared(Shared at, u32 word) {
  return update(hardware->shared(at - shared_start(), 4),
                [=](u32 old) { return old ? old : word; });
}

DEVICE void fence() {}

DEVICE void pause(u32) { hardware->give_way(); }

DEVICE u32 shuffle_word(u32 word, u32 lane) { return hardware->exchange(word)[lane % WARP]; }

DEVICE u32 vote(bool yes) {
  const u64* votes = hardware->exchange(yes);
  u32 bits = 0;
  for (u32 lane = 0; lane < WARP; lane++) bits |= votes[lane] << lane;
  return bits;
}

DEVICE u32 greater_halves(u32 a, u32 b) {
  return (a > b ? a : b) >> 16 << 16 | u16(u16(a) > u16(b) ? a : b);
}

DEVICE u32 count_ones(u32 bits) { return __builtin_popcount(bits); }
DEVICE i32 highest_one(u32 bits) { return bits ? 31 - __builtin_clz(bits) : -1; }

template <class To, class From>
DEVICE To reinterpret(const From& from) {
  To to = {};
  __builtin_memcpy(&to, &from, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
  return to;
}

DEVICE f32 widen_half(u16 half) { return reinterpret<_Float16>(half); }
DEVICE u16 round_to_half(f32 value) { return reinterpret<u16>(_Float16(value)); }

DEVICE u16 round_to_bfloat(f32 value) {
  const u32 wide = reinterpret<u32>(value);
  return value != value ? 0x7fff : (wide + 0x7fff + (wide >> 16 & 1)) >> 16;
}

DEVICE f32 magnitude(f32 value) { return __builtin_fabsf(value); }
DEVICE f64 magnitude(f64 value) { return __builtin_fabs(value); }
DEVICE f32 clamp(f32 value, f32 limit) {
  return __builtin_fminf(__builtin_fmaxf(value, -limit), limit);
}
DEVICE f32 round_to_even(f32 value) { return __builtin_rintf(value); }
DEVICE f64 round_to_even(f64 value) { return __builtin_rint(value); }
DEVICE f32 scale_by_power(f32 value, i32 exponent) { return __builtin_ldexpf(value, exponent); }
DEVICE f64 scale_by_power(f64 value, i32 exponent) { return __builtin_ldexp(value, exponent); }

DEVICE i32 exponent_of(f64 value) {
  i32 exponent;
  __builtin_frexp(value, &exponent);
  return exponent;
}

DEVICE f32 fused(f32 a, f32 b, f32 c) { return __builtin_fmaf(a, b, c); }
DEVICE f64 fused(f64 a, f64 b, f64 c) { return __builtin_fma(a, b, c); }

DEVICE f32 round_towards_zero(f64 value) {
  const f32 nearest = value;
  return __builtin_fabs(nearest) > __builtin_fabs(value) ? __builtin_nextafterf(nearest, 0)
                                                         : nearest;
}

template <class Integer, class Float>
DEVICE Integer truncate(Float x) {
  constexpr Integer MOST = ~0ull >> (64 - 8 * sizeof(Integer) + (Integer(-1) < 1)), LEAST = ~MOST;
  // A limit that rounds does so to the first value out of range.
  return x != x ? 99 : x >= Float(MOST) ? MOST : x > Float(LEAST) ? Integer(x) : LEAST;
}
