// Everything that the kernels ask of the hardware. The emulator replaces this file alone.
//
// Addresses are integers, so these functions are a kernel's only way to memory.
#pragma once
#include "core/types.cuh"

#define DEVICE __device__ __forceinline__
#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")
#define ENTRY(threads, blocks) extern "C" __global__ __launch_bounds__(threads, blocks)
#define BY_VALUE const __grid_constant__

DEVICE u32 thread_index() { return threadIdx.x; }
DEVICE u32 thread_count() { return blockDim.x; }
DEVICE u32 block_index() { return blockIdx.x; }
DEVICE u32 block_count() { return gridDim.x; }
DEVICE void sync_block() { __syncthreads(); }

// A grid may start before the one ahead of it in the stream has ended. This waits for that end.
DEVICE void await_previous_grid() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

// Stands for that wait where the grid ahead has made it, and writes nothing that is used before
// this grid's own. It takes no instruction, and only the emulator needs to be told.
DEVICE void inherit_wait() {}

// Lets the next grid start, which hides the 2 us between two launches. See entry.cuh.
DEVICE void release_next_grid() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

#define COLD __device__ __noinline__

// Prints both texts to the host's standard error, and ends the CUDA context.
DEVICE void fail_assertion(const char* cause, const char* remedy) {
  __assertfail(remedy, "restride", 0, cause, 1);
}

[[noreturn]] DEVICE void end_thread() {
  asm volatile("exit;");
  __builtin_unreachable();
}

DEVICE u32 multiply_high(u32 a, u32 b) { return __umulhi(a, b); }
DEVICE u64 multiply_high(u64 a, u64 b) { return __umul64hi(a, b); }
// The low word of high:low, shifted right by `bits` modulo 32.
DEVICE u32 funnel_shift(u32 low, u32 high, u32 bits) { return __funnelshift_r(low, high, bits); }

// The first bytes of `from` as a `To`, with zeros after them if it is longer.
template <class To, class From>
DEVICE To reinterpret(const From& from) {
  // The compiler would send a 128-bit integer that is written in parts through local memory.
  if constexpr (IS_SAME<To, u128> || IS_SAME<To, i128>) {
    const auto halves = reinterpret<Array<u64, 2>>(from);
    return u128(halves.at[1]) << 64 | halves.at[0];
  } else {
    To to = {};
    memcpy(&to, &from, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
    return to;
  }
}

// Through a pointer made from an integer, the compiler would look up the address space at each
// access. `__cvta_global_to_generic` spares that too, but NVRTC 13.0 never ends on some of its
// uses.
template <class T>
DEVICE T load(Address at) {
  u32 w[4] = {};
  if constexpr (sizeof(T) == 1) asm volatile("ld.global.u8 %0, [%1];" : "=r"(w[0]) : "l"(at));
  if constexpr (sizeof(T) == 2) asm volatile("ld.global.u16 %0, [%1];" : "=r"(w[0]) : "l"(at));
  if constexpr (sizeof(T) == 4) asm volatile("ld.global.u32 %0, [%1];" : "=r"(w[0]) : "l"(at));
  if constexpr (sizeof(T) == 8)
    asm volatile("ld.global.v2.u32 {%0, %1}, [%2];" : "=r"(w[0]), "=r"(w[1]) : "l"(at));
  if constexpr (sizeof(T) == VECTOR)
    asm volatile("ld.global.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(w[0]), "=r"(w[1]), "=r"(w[2]), "=r"(w[3])
                 : "l"(at));
  return reinterpret<T>(w);
}

// For a vector that nothing will read again soon. The caches let go of it first.
DEVICE Vector load_once(Address at) {
  Vector v;
  asm volatile("ld.global.L1::no_allocate.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(v.word[0]), "=r"(v.word[1]), "=r"(v.word[2]), "=r"(v.word[3])
               : "l"(at));
  return v;
}

template <class T>
DEVICE void store(Address at, T value) {
  const auto [a, b, c, d] = reinterpret<Vector>(value).word;
  if constexpr (sizeof(T) == 1) asm volatile("st.global.u8 [%0], %1;" ::"l"(at), "r"(a));
  if constexpr (sizeof(T) == 2) asm volatile("st.global.u16 [%0], %1;" ::"l"(at), "r"(a));
  if constexpr (sizeof(T) == 4) asm volatile("st.global.u32 [%0], %1;" ::"l"(at), "r"(a));
  if constexpr (sizeof(T) == 8)
    asm volatile("st.global.v2.u32 [%0], {%1, %2};" ::"l"(at), "r"(a), "r"(b));
  if constexpr (sizeof(T) == VECTOR)
    asm volatile("st.global.v4.u32 [%0], {%1, %2, %3, %4};" ::"l"(at), "r"(a), "r"(b), "r"(c),
                 "r"(d));
}

DEVICE void prefetch_to_l2(Address at) { asm volatile("prefetch.global.L2 [%0];" ::"l"(at)); }

// Whole vectors, by one instruction. Older GPUs go without.
DEVICE void prefetch_vectors_to_l2(Address at, u32 bytes) {
#if __CUDA_ARCH__ >= 900
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(at), "r"(bytes));
#endif
}

extern __shared__ __align__(128) u8 shared_memory[];

// Where the block's shared memory starts, which is on a line. Hopper computes that from a special
// register. Hidden from the compiler, it is not read and added again at each access.
DEVICE Shared shared_start() {
  Shared start;
  asm("mov.u32 %0, %1;" : "=r"(start) : "r"(Shared(__cvta_generic_to_shared(shared_memory))));
  return start;
}

template <class T>
DEVICE T load_shared(Shared at) {
  return *static_cast<const T*>(__cvta_shared_to_generic(at));
}

template <class T>
DEVICE void store_shared(Shared at, T value) {
  *static_cast<T*>(__cvta_shared_to_generic(at)) = value;
}

// Starts to copy one vector. It has arrived, for this thread, after `await_copies`. If AROUND, L2
// fetches the 256 bytes around it, so that DRAM serves short rows in longer bursts.
template <bool AROUND = false>
DEVICE void copy_to_shared(Shared to, Address from) {
#if __CUDA_ARCH__ >= 800
  if constexpr (AROUND)
    asm volatile("cp.async.cg.shared.global.L2::256B [%0], [%1], 16;" ::"r"(to), "l"(from));
  else
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to), "l"(from));
#else
  store_shared(to, load<Vector>(from));
#endif
}

DEVICE void await_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

// The block's own shared memory, as the target of a bulk copy. Compilers before CUDA 12.8 know only
// the cluster's form. On sm_120 that is a system call, for which the driver reserves gigabytes.
#if __CUDA_ARCH__ >= 1000
#define OWN_SHARED "shared::cta"
#else
#define OWN_SHARED "shared::cluster"
#endif

// Starts to copy a range of vectors, as a whole block. They have arrived after `await_range` and a
// barrier. Where a copy engine can do it, loads in flight take no room in L1 and hold up no other
// access; `signal` is the 8 bytes through which it reports.
DEVICE void copy_range_to_shared(Shared to, Address from, u32 vectors, Shared signal) {
#if __CUDA_ARCH__ >= 900
  if (thread_index() != 0) return;
  const u32 bytes = vectors * VECTOR;
  asm volatile(
      "mbarrier.init.shared::cta.b64 [%0], 1;"
      "fence.proxy.async.shared::cta;"
      "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(signal),
      "r"(bytes)
      : "memory");
  if (vectors == 0) return;
  asm volatile("cp.async.bulk." OWN_SHARED
               ".global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(to),
               "l"(from), "r"(bytes), "r"(signal)
               : "memory");
#else
  for (u32 k = thread_index(); k < vectors; k += thread_count())
    copy_to_shared<true>(to + k * VECTOR, from + k * VECTOR);
#endif
}

DEVICE void await_range(Shared signal) {
#if __CUDA_ARCH__ >= 900
  for (u32 is_done = thread_index(); !is_done;) {
    asm volatile(
        "{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], 0; selp.u32 %0, 1, 0, "
        "p; }"
        : "=r"(is_done)
        : "r"(signal)
        : "memory");
  }
#else
  await_copies();
#endif
}

// Accesses by which running blocks see each other's words. They order nothing else.
DEVICE u64 load_relaxed(Address at) {
  u64 word;
  asm volatile("ld.relaxed.gpu.global.u64 %0, [%1];" : "=l"(word) : "l"(at) : "memory");
  return word;
}

DEVICE void store_relaxed(Address at, u64 word) {
  asm volatile("st.relaxed.gpu.global.u64 [%0], %1;" ::"l"(at), "l"(word) : "memory");
}

// Gives the word as it was.
DEVICE u64 add_relaxed(Address at, u64 amount) {
  return atomicAdd(reinterpret_cast<u64*>(at), amount);
}

// These give the word as it was too.
DEVICE u32 or_relaxed(Address at, u32 bits) { return atomicOr(reinterpret_cast<u32*>(at), bits); }
DEVICE u32 max_relaxed(Address at, u32 word) { return atomicMax(reinterpret_cast<u32*>(at), word); }

// Stores `word` only in place of a zero.
DEVICE u32 claim_relaxed(Address at, u32 word) {
  return atomicCAS(reinterpret_cast<u32*>(at), 0, word);
}

DEVICE u32 max_shared(Shared at, u32 word) {
  return atomicMax(static_cast<u32*>(__cvta_shared_to_generic(at)), word);
}

DEVICE u32 add_shared(Shared at, u32 amount) {
  return atomicAdd(static_cast<u32*>(__cvta_shared_to_generic(at)), amount);
}

DEVICE u32 claim_shared(Shared at, u32 word) {
  return atomicCAS(static_cast<u32*>(__cvta_shared_to_generic(at)), 0, word);
}

// Orders this thread's accesses before it and after it, as the whole GPU sees them.
DEVICE void fence() { __threadfence(); }

DEVICE void pause(u32 nanoseconds) { __nanosleep(nanoseconds); }

// Every thread of a warp takes part in these. A lane counts modulo 32.
DEVICE u32 shuffle_word(u32 word, u32 lane) { return __shfl_sync(~0u, word, lane); }
DEVICE u32 vote(bool yes) { return __ballot_sync(~0u, yes); }

#if __CUDA_ARCH__ >= 800
#define HAS_WARP_REDUCTIONS

DEVICE u32 sum_of_warp(u32 word) { return __reduce_add_sync(~0u, word); }
DEVICE u32 greatest_of_warp(u32 word) { return __reduce_max_sync(~0u, word); }
#endif

// The greater of each half of two words, as unsigned integers.
DEVICE u32 greater_halves(u32 a, u32 b) { return __vmaxu2(a, b); }

DEVICE u32 count_ones(u32 bits) { return __popc(bits); }
// The place of the highest bit that is set, and -1 if none is.
DEVICE i32 highest_one(u32 bits) { return 31 - __clz(bits); }

DEVICE f32 widen_half(u16 half) {
  f32 value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(half));
  return value;
}

DEVICE u16 round_to_half(f32 value) {
  u16 half;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(value));
  return half;
}

// A NaN gives some NaN.
DEVICE u16 round_to_bfloat(f32 value) {
#if __CUDA_ARCH__ >= 800
  u16 bfloat;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bfloat) : "f"(value));
  return bfloat;
#else
  const u32 wide = reinterpret<u32>(value);
  return value != value ? 0x7fff : (wide + 0x7fff + (wide >> 16 & 1)) >> 16;
#endif
}

#if __CUDA_ARCH__ >= 900
#define HAS_PAIRED_HALVES

// Two bf16 or two f16. The hardware makes 0x7fff of every NaN, which as a signed integer is the
// only result above `nan`.
template <bool IS_BFLOAT>
DEVICE u32 round_two(f32 low, f32 high, u16 nan) {
  u32 two;
  if constexpr (IS_BFLOAT)
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(two) : "f"(high), "f"(low));
  else
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(two) : "f"(high), "f"(low));
  asm("min.s16x2 %0, %0, %1;" : "+r"(two) : "r"(nan * 0x10001u));
  return two;
}
#endif

#if __CUDA_ARCH__ >= 890
#define HAS_FP8_INSTRUCTIONS

// These two saturate, and make 0x7f of every NaN.
DEVICE u16 round_to_e4m3(f32 low, f32 high) {
  u16 two;
  asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(two) : "f"(high), "f"(low));
  return two;
}

// One instruction. The compiler would first clear the upper bits of each half.
DEVICE u32 join_halves(u16 low, u16 high) {
  u32 both;
  asm("mov.b32 %0, {%1, %2};" : "=r"(both) : "h"(low), "h"(high));
  return both;
}

DEVICE u8 round_to_e5m2(f32 value) {
  u16 two;
  asm("cvt.rn.satfinite.e5m2x2.f32 %0, %1, %2;" : "=h"(two) : "f"(0.f), "f"(value));
  return two;
}

// To an f16.
DEVICE u16 widen_e4m3(u8 bits) {
  u32 two;
  asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(two) : "h"(u16(bits)));
  return two;
}
#endif

DEVICE f32 magnitude(f32 value) { return fabsf(value); }
DEVICE f64 magnitude(f64 value) { return fabs(value); }

// To lie between -limit and limit. A NaN gives some number.
DEVICE f32 clamp(f32 value, f32 limit) { return fminf(fmaxf(value, -limit), limit); }

DEVICE f32 round_to_even(f32 value) { return rintf(value); }
DEVICE f64 round_to_even(f64 value) { return rint(value); }

// value * 2^exponent, rounded once.
DEVICE f32 scale_by_power(f32 value, i32 exponent) { return ldexpf(value, exponent); }
DEVICE f64 scale_by_power(f64 value, i32 exponent) { return ldexp(value, exponent); }

// The power of two by which a finite number exceeds one of size 0.5 to 1.
DEVICE i32 exponent_of(f32 value) {
  i32 exponent;
  frexpf(value, &exponent);
  return exponent;
}

DEVICE i32 exponent_of(f64 value) {
  i32 exponent;
  frexp(value, &exponent);
  return exponent;
}

// a * b + c, rounded once. The compiler fuses nothing by itself.
DEVICE f32 fused(f32 a, f32 b, f32 c) { return __fmaf_rn(a, b, c); }
DEVICE f64 fused(f64 a, f64 b, f64 c) { return __fma_rn(a, b, c); }

DEVICE f32 round_towards_zero(f64 value) { return __double2float_rz(value); }

// Rounds towards zero, and saturates. `Integer` has 32 or 64 bits. A NaN gives any number.
template <class Integer, class Float>
DEVICE Integer truncate(Float x) {
  constexpr bool IS_SINGLE = IS_SAME<Float, f32>;
  if constexpr (IS_SAME<Integer, i32>) return IS_SINGLE ? __float2int_rz(x) : __double2int_rz(x);
  if constexpr (IS_SAME<Integer, u32>) return IS_SINGLE ? __float2uint_rz(x) : __double2uint_rz(x);
  if constexpr (IS_SAME<Integer, i64>) return IS_SINGLE ? __float2ll_rz(x) : __double2ll_rz(x);
  if constexpr (IS_SAME<Integer, u64>) return IS_SINGLE ? __float2ull_rz(x) : __double2ull_rz(x);
}
