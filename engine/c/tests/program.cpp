// From C++: NHWC images of bytes become NCHW floats, each channel with a scale of its own.
#include <restride.h>

#include <cstdio>
#include <numeric>
#include <vector>

int main() {
  std::vector<uint8_t> pixels(2 * 4 * 5 * 3);
  std::iota(pixels.begin(), pixels.end(), 0);
  std::vector<float> planes(pixels.size()), scales = {1, 0.5, 0.25};
  int64_t shape[] = {2, 3, 4, 5}, strides[] = {60, 1, 15, 3}, per_channel[] = {3, 1, 1};
  const DLDevice cpu = {kDLCPU, 0};
  const DLTensor src = {pixels.data(), cpu, 4, {kDLUInt, 8, 1}, shape, strides, 0};
  const DLTensor dst = {planes.data(), cpu, 4, {kDLFloat, 32, 1}, shape, nullptr, 0};
  const DLTensor scale = {scales.data(), cpu, 3, {kDLFloat, 32, 1}, per_channel, nullptr, 0};

  RestrideConvertOptions options = {};
  options.size = sizeof options;
  options.scale.tensor = &scale;
  if (restride_copy(&src, &dst, &options, nullptr) != RESTRIDE_STATUS_OK) {
    std::puts(restride_last_error());
    return 1;
  }
  for (size_t k = 0; k < planes.size(); k++) {
    const size_t image = k / 60, channel = k / 20 % 3, place = k % 20;
    if (planes[k] != pixels[60 * image + 3 * place + channel] * scales[channel]) return 1;
  }
}
