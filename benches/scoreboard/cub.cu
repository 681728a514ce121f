// CUB's counterparts of the other operations. Each entry point makes `calls` calls, so that
// Python's cost is no part of their time. Without scratch it only says how much it needs.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cub/cub.cuh>
#include <cuda/iterator>

template <class T>
struct alignas(2 * sizeof(T)) Pair {
  T first, second;

  __host__ __device__ bool operator==(Pair b) const {
    return first == b.first && second == b.second;
  }
  __host__ __device__ Pair operator+(Pair b) const { return {first + b.first, second + b.second}; }
};

using i8 = int8_t;
using i16 = int16_t;
using i32 = int32_t;
using i64 = int64_t;
using i128 = __int128;
using f16 = __half;
using bf16 = __nv_bfloat16;
using f32 = float;
using f64 = double;
using f32x2 = Pair<f32>;
using f64x2 = Pair<f64>;

template <class T>
struct Under {
  T limit;

  __device__ bool operator()(T item) const { return item < limit; }
};

struct Bit {
  const uint8_t* mask;

  __host__ __device__ bool operator()(int k) const { return mask[k >> 3] >> (k & 7) & 1; }
};

// Makes a function of each index into a range.
template <class Function>
auto tabulate(Function function) {
  return cuda::make_transform_iterator(cuda::counting_iterator<int>(0), function);
}

// The way that CUB's manual gives, after the scan that it needs.
template <class T>
int decode(void* scratch, size_t& room, T* keys, i32* lengths, i32* offsets, T* items, int count,
           cudaStream_t stream) {
  const auto from =
      tabulate([=] __host__ __device__(int k) { return cuda::constant_iterator(keys[k]); });
  const auto to = tabulate([=] __host__ __device__(int k) { return items + offsets[k]; });
  size_t scan_room = room;
  int status = cub::DeviceScan::ExclusiveSum(scratch, scan_room, lengths, offsets, count, stream);
  if (!status) status = cub::DeviceCopy::Batched(scratch, room, from, to, lengths, count, stream);
  room = std::max(room, scan_room);
  return status;
}

// The buffers of a call, in the order in which CUB takes them. A predicate's limit stands in
// the place of the flags.
#define AT(k, Type) static_cast<Type*>(buffers[k])
#define CALLS(name, call)                                                                \
  extern "C" int name(void* scratch, size_t& room, void** buffers, int count, int calls, \
                      cudaStream_t stream) {                                             \
    int status = 0;                                                                      \
    while (calls-- && !status) status = call;                                            \
    return status;                                                                       \
  }
#define ENTRY(name, function, ...) \
  CALLS(name, cub::function(scratch, room, __VA_ARGS__, count, stream))

#define UNIQUE(T) ENTRY(unique_##T, DeviceSelect::Unique, AT(0, T), AT(1, T), AT(2, i64))
#define INTEGER(T)                                                                                \
  UNIQUE(T)                                                                                       \
  CALLS(if_##T, cub::DeviceSelect::If(scratch, room, AT(0, T), AT(2, T), AT(3, i64), count,       \
                                      Under<T>{T(size_t(buffers[1]))}, stream))                   \
  ENTRY(flagged_##T, DeviceSelect::Flagged, AT(0, T), AT(1, bool), AT(2, T), AT(3, i64))          \
  ENTRY(masked_##T, DeviceSelect::Flagged, AT(0, T), tabulate(Bit{AT(1, uint8_t)}), AT(2, T),     \
        AT(3, i64))                                                                               \
  ENTRY(unique_by_key_##T, DeviceSelect::UniqueByKey, AT(0, i32), AT(1, T), AT(2, i32), AT(3, T), \
        AT(4, i64))                                                                               \
  CALLS(decode_##T,                                                                               \
        decode(scratch, room, AT(0, T), AT(1, i32), AT(2, i32), AT(3, T), count, stream))
#define BY_KEY(T, K)                                                                            \
  CALLS(inclusive_##T##_##K, cub::DeviceScan::InclusiveScanByKey(                               \
                                 scratch, room, AT(0, K), AT(1, T), AT(2, T),                   \
                                 cuda::std::plus<T>{}, count, cuda::std::equal_to<>{}, stream)) \
  CALLS(exclusive_##T##_##K,                                                                    \
        cub::DeviceScan::ExclusiveScanByKey(scratch, room, AT(0, K), AT(1, T), AT(2, T),        \
                                            cuda::std::plus<T>{}, T{}, count,                   \
                                            cuda::std::equal_to<>{}, stream))
#define SCAN(T)                                                                                 \
  ENTRY(inclusive_##T, DeviceScan::InclusiveSum, AT(0, T), AT(1, T))                            \
  ENTRY(exclusive_##T, DeviceScan::ExclusiveScan, AT(0, T), AT(1, T), cuda::std::plus<>{}, T{}) \
  BY_KEY(T, i32)
#define RUNS(T)                                                                                   \
  ENTRY(encode_##T, DeviceRunLengthEncode::Encode, AT(0, T), AT(1, T), AT(2, i32), AT(3, i32))    \
  ENTRY(non_trivial_##T, DeviceRunLengthEncode::NonTrivialRuns, AT(0, T), AT(1, i32), AT(2, i32), \
        AT(3, i32))
#define REDUCE(T)                                                                          \
  ENTRY(reduce_##T, DeviceReduce::ReduceByKey, AT(0, i32), AT(2, i32), AT(1, T), AT(3, T), \
        AT(4, i32), cuda::std::plus<T>{})
#define OTHER_TYPE(T) SCAN(T) BY_KEY(i32, T)

// clang-format off
INTEGER(i8) INTEGER(i16) INTEGER(i32) INTEGER(i64) INTEGER(i128) UNIQUE(f32) UNIQUE(f64)
SCAN(i32) OTHER_TYPE(i8) OTHER_TYPE(i16) OTHER_TYPE(i64) OTHER_TYPE(i128)
OTHER_TYPE(f16) OTHER_TYPE(bf16) OTHER_TYPE(f32) OTHER_TYPE(f64) OTHER_TYPE(f32x2) OTHER_TYPE(f64x2)
RUNS(i8) RUNS(i32) RUNS(i64) RUNS(f32x2) RUNS(f64x2)
REDUCE(i32) REDUCE(i64) REDUCE(f32) REDUCE(f64)
ENTRY(batched, DeviceMemcpy::Batched, AT(0, void*), AT(1, void*), AT(2, uint32_t))
