// Everything that the kernels ask of the hardware. The emulator replaces this file alone.
//
// Addresses are integers, so these functions are a kernel's only way to memory.
#pragma once
#include "types.cuh"

#define DEVICE __device__ __forceinline__
#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")
#define ENTRY(threads) extern "C" __global__ __launch_bounds__(threads)
#define BY_VALUE const __grid_constant__

DEVICE u32 thread_index() { return threadIdx.x; }
DEVICE u32 thread_count() { return blockDim.x; }
DEVICE u32 block_index() { return blockIdx.x; }
DEVICE u32 block_count() { return gridDim.x; }
DEVICE void sync_block() { __syncthreads(); }

DEVICE u32 multiply_high(u32 a, u32 b) { return __umulhi(a, b); }
DEVICE u64 multiply_high(u64 a, u64 b) { return __umul64hi(a, b); }
// The low word of high:low, shifted right by `bits` modulo 32.
DEVICE u32 funnel_shift(u32 low, u32 high, u32 bits) { return __funnelshift_r(low, high, bits); }

template <class T>
DEVICE const T* global_pointer(Address at) {
  const T* pointer = reinterpret_cast<const T*>(at);
  __builtin_assume(__isGlobal(pointer));
  return pointer;
}

template <class T>
DEVICE T load(Address at) {
  return *global_pointer<T>(at);
}

template <class T>
DEVICE void store(Address at, T value) {
  *const_cast<T*>(global_pointer<T>(at)) = value;
}

DEVICE void prefetch_to_l2(Address at) { asm volatile("prefetch.global.L2 [%0];" ::"l"(at)); }

extern __shared__ __align__(128) u8 shared_memory[];

template <class T>
DEVICE T load_shared(Shared at) {
  return *reinterpret_cast<const T*>(shared_memory + at);
}

template <class T>
DEVICE void store_shared(Shared at, T value) {
  *reinterpret_cast<T*>(shared_memory + at) = value;
}

// Starts to copy one vector. It has arrived, for this thread, after `await_copies`.
DEVICE void copy_to_shared(Shared to, Address from) {
#if __CUDA_ARCH__ >= 800
  const u32 window = __cvta_generic_to_shared(shared_memory);
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(window + to), "l"(from));
#else
  store_shared(to, load<Vector>(from));
#endif
}

DEVICE void await_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}
