// The vocabulary of all kernels.
#pragma once

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long long;

// A byte address in global memory. Offsets that may be negative are added modulo 2^64.
using Address = u64;
// A byte offset into the block's shared memory.
using Shared = u32;

// The widest access that a thread can make.
constexpr u32 VECTOR = 16;
// The unit in which L2 is written. A sector written in part must first be read from DRAM.
constexpr u32 SECTOR = 32;

struct alignas(VECTOR) Vector {
  u32 word[4];
};

// The buffers of a launch. Each kernel says which is which.
struct Buffers {
  Address at[8];
};
