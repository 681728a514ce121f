// The vocabulary of all kernels.
#pragma once

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using i8 = signed char;
using i16 = short;
using i32 = int;
using usize = unsigned long long;
using isize = long long;
using i64 = long long;
using u128 = unsigned __int128;
using i128 = __int128;
using f32 = float;
using f64 = double;

// A byte address in global memory. Offsets that may be negative are added modulo 2^64.
using Address = u64;
// A byte address in shared memory, or an offset between two.
using Shared = u32;

// The widest access that a thread can make.
constexpr u32 VECTOR = 16;
// The unit in which L2 is written. A sector written in part must first be read from DRAM.
constexpr u32 SECTOR = 32;

// A line of the caches, and a row of shared memory's banks.
constexpr u32 LINE = 128;
// The threads that run in lockstep.
constexpr u32 WARP = 32;

struct alignas(VECTOR) Vector {
  u32 word[4];
};

// The operands of a copy kernel.
struct Ends {
  Address src, dst;
};

template <class A, class B>
constexpr bool IS_SAME = false;
template <class A>
constexpr bool IS_SAME<A, A> = true;

template <bool CONDITION, class A, class B>
struct Choose {
  using Type = A;
};
template <class A, class B>
struct Choose<false, A, B> {
  using Type = B;
};
template <bool CONDITION, class A, class B>
using Either = typename Choose<CONDITION, A, B>::Type;

// The widest word that divides BYTES.
template <u32 BYTES>
using WordOf = Either<
    BYTES % 2 != 0, u8,
    Either<BYTES % 4 != 0, u16, Either<BYTES % 8 != 0, u32, Either<BYTES % 16 != 0, u64, Vector>>>>;

template <class T, u32 COUNT>
struct Array {
  T at[COUNT];
};

// An item that is only moved.
template <u32 BYTES>
using Bits = Array<WordOf<BYTES>, BYTES / sizeof(WordOf<BYTES>)>;

// The blocks for which a multiprocessor's registers must suffice, if a kernel says so. 0 leaves
// that to the compiler.
template <class Kernel, class = void>
constexpr u32 RESIDENT_BLOCKS = 0;
template <class Kernel>
constexpr u32 RESIDENT_BLOCKS<Kernel, decltype(void(Kernel::RESIDENT))> = Kernel::RESIDENT;
