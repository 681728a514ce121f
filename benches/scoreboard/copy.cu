// NVIDIA's cuda::copy. `instances.h` lists the element sizes, ranks and index widths to build.
#include <cuda/mdspan>
#include <cuda/std/bit>
#include <cuda/std/tuple>
#include <cuda/stream>

template <int BYTES>
using Element = cuda::std::tuple_element_t<cuda::std::countr_zero(unsigned(BYTES)),
                                           cuda::std::tuple<char, short, int, long long, int4>>;

// `axes` holds the extents, the source's strides and the destination's.
template <int BYTES, size_t RANK, class Index>
int copy(const int64_t (&axes)[3][RANK], void* src, void* dst, int calls, cudaStream_t stream) try {
  using Extents = cuda::std::dextents<Index, RANK>;
  using Tensor = cuda::device_mdspan<Element<BYTES>, Extents, cuda::layout_stride_relaxed>;
  cuda::std::array<Index, RANK> rows[3];
  for (size_t k = 0; k < 3 * RANK; k++) rows[k / RANK][k % RANK] = axes[k / RANK][k % RANK];
  const auto tensor = [&](void* origin, int side) {
    return Tensor(static_cast<Element<BYTES>*>(origin),
                  {Extents(rows[0]), cuda::dstrides<Index, RANK>(rows[side])});
  };
  while (calls--) cuda::copy(tensor(src, 1), tensor(dst, 2), cuda::stream_ref{stream});
  return cudaGetLastError();
} catch (...) {
  return -1;
}

#define INSTANCE(BYTES, RANK, BITS)                                                          \
  extern "C" int copy_##BYTES##_##RANK##_##BITS(const int64_t (&axes)[3][RANK], void* src,   \
                                                void* dst, int calls, cudaStream_t stream) { \
    return copy<BYTES, RANK, int##BITS##_t>(axes, src, dst, calls, stream);                  \
  }
#include "instances.h"
