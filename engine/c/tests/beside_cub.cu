// On the CUDA runtime's own memory and streams, restride gives what cuda::copy and CUB do. It also
// prints what a call costs the host, to set beside `cargo bench --bench call_cost`.
//
// It needs the headers of CCCL 3.6 or newer, which the wheel cuda-cccl has:
//
//     nvcc -I CCCL beside_cub.cu $(pkg-config --cflags --libs restride) && ./a.out
#include <restride.h>
#include <thrust/device_vector.h>
#include <thrust/tabulate.h>

#include <chrono>
#include <cstdio>
#include <cub/cub.cuh>
#include <cuda/mdspan>
#include <cuda/stream>

constexpr int SIDE = 2048, LENGTH = SIDE * SIDE;
using Items = thrust::device_vector<int>;

static void require(bool holds, const char* what) {
  if (holds) return;
  std::printf("%s failed: %s\n", what, restride_last_error());
  std::exit(1);
}

template <class T>
static T* start(thrust::device_vector<T>& items) {
  return items.data().get();
}

template <class T>
static DLTensor tensor(thrust::device_vector<T>& items, int rank, int64_t* shape,
                       int64_t* strides = nullptr) {
  return {start(items), {kDLCUDA, 0}, rank, {kDLInt, 8 * sizeof(T), 1}, shape, strides, 0};
}

struct Runs {
  __host__ __device__ int operator()(int k) const { return (unsigned(k) * 2654435761u >> 29) / 3; }
};

int main() {
  cudaStream_t stream;
  require(cudaStreamCreate(&stream) == cudaSuccess, "a stream");
  Items input(LENGTH), ours(LENGTH), theirs(LENGTH), our_lengths(LENGTH), their_lengths(LENGTH);
  thrust::device_vector<int64_t> our_count(1), their_count(1);
  thrust::device_vector<char> scratch(16 << 20);
  size_t room = scratch.size();
  thrust::tabulate(input.begin(), input.end(), Runs{});

  int64_t length[] = {LENGTH}, one[] = {1}, square[] = {SIDE, SIDE}, by_columns[] = {1, SIDE};
  const DLTensor src = tensor(input, 1, length), dst = tensor(ours, 1, length);
  const DLTensor lengths = tensor(our_lengths, 1, length), count = tensor(our_count, 1, one);
  const auto agree = [&](const char* what, RestrideStatus status, cudaError_t peer) {
    require(status == RESTRIDE_STATUS_OK && peer == cudaSuccess, what);
    require(cudaStreamSynchronize(stream) == cudaSuccess, what);
    require(ours == theirs && our_lengths == their_lengths && our_count == their_count, what);
  };

  const DLTensor columns = tensor(input, 2, square, by_columns), rows = tensor(ours, 2, square);
  using Extents = cuda::std::dextents<int, 2>;
  const auto matrix = [](Items& items, int down, int across) {
    using Matrix = cuda::device_mdspan<int, Extents, cuda::layout_stride_relaxed>;
    return Matrix(start(items), {Extents(SIDE, SIDE), cuda::dstrides<int, 2>(down, across)});
  };
  cuda::copy(matrix(input, 1, SIDE), matrix(theirs, SIDE, 1), cuda::stream_ref{stream});
  agree("copy", restride_copy(&columns, &rows, nullptr, stream), cudaGetLastError());
  agree("scan", restride_scan(&src, &dst, nullptr, stream),
        cub::DeviceScan::InclusiveSum(start(scratch), room, start(input), start(theirs), LENGTH,
                                      stream));
  agree("unique", restride_unique(&src, &dst, &count, stream),
        cub::DeviceSelect::Unique(start(scratch), room, start(input), start(theirs),
                                  start(their_count), LENGTH, stream));
  agree(
      "encode", restride_run_length_encode(&src, &dst, &lengths, &count, stream),
      cub::DeviceRunLengthEncode::Encode(start(scratch), room, start(input), start(theirs),
                                         start(their_lengths), start(their_count), LENGTH, stream));

  constexpr int CALLS = 500;
  int64_t few[] = {1024};
  const DLTensor from = tensor(input, 1, few), to = tensor(ours, 1, few);
  require(restride_copy(&from, &to, nullptr, stream) == RESTRIDE_STATUS_OK, "a small copy");
  const auto begin = std::chrono::steady_clock::now();
  for (int k = 0; k < CALLS; k++) restride_copy(&from, &to, nullptr, stream);
  const std::chrono::duration<double, std::micro> spent = std::chrono::steady_clock::now() - begin;
  std::printf("all agree; a contiguous copy takes %.2f us a call\n", spent.count() / CALLS);
  return cudaStreamSynchronize(stream);
}
