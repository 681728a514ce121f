// The program of the C page of release 0.2.0, on the host. It is frozen.
#include <restride.h>

#include <cstdio>
#include <vector>

int main() {
  std::vector<uint8_t> pixels(1080 * 1920);
  std::vector<float> results(pixels.size());
  uint8_t* bytes = pixels.data();
  float* floats = results.data();
  CUstream_st* stream = nullptr;
  bytes[1] = 7;

  int64_t shape[] = {1080, 1920}, by_columns[] = {1, 1080};
  const DLTensor src = {bytes, {kDLCPU, 0}, 2, {kDLUInt, 8, 1}, shape, by_columns, 0};
  const DLTensor dst = {floats, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape, nullptr, 0};
  if (restride_copy(&src, &dst, nullptr, stream) != RESTRIDE_STATUS_OK) puts(restride_last_error());

  return floats[1920] != 7;
}
