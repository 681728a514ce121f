// Checks a copy where it ran, by plain division. The host's twin is in check.rs.
using u8 = unsigned char;
using u64 = unsigned long long;

#define FOR_EACH(i, count) \
  for (u64 i = u64(blockIdx.x) * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)

struct Axis {
  u64 extent, src, dst;
};

__device__ u64 noise(u64 seed, u64 word) {
  u64 x = (word + seed) * 0x9e3779b97f4a7c15;
  x = (x ^ x >> 32) * 0xd6e8feb86659fd93;
  return x ^ x >> 32;
}

extern "C" __global__ void fill(u64* words, u64 count, u64 seed) {
  FOR_EACH(i, count) words[i] = noise(seed, i);
}

extern "C" __global__ void compare_fill(const u64* words, u64 count, u64 seed, u8* wrong) {
  FOR_EACH(i, count) if (words[i] != noise(seed, i))* wrong = 1;
}

// axes[0] holds the count of bytes and the origins; the rest are innermost first.
extern "C" __global__ void compare_and_restore(const u8* src, u8* dst, const Axis* axes, u64 length,
                                               u64 seed, u8* wrong) {
  FOR_EACH(i, axes[0].extent) {
    u64 from = axes[0].src, to = axes[0].dst, rest = i;
    for (u64 k = 1; k < length; k++) {
      from += rest % axes[k].extent * axes[k].src;
      to += rest % axes[k].extent * axes[k].dst;
      rest /= axes[k].extent;
    }
    if (dst[to] != src[from]) *wrong = 1;
    dst[to] = noise(seed, to / 8) >> to % 8 * 8;
  }
}

// `team` threads share each buffer.
extern "C" __global__ void compare_buffers(const u8* src, const u8* dst, const unsigned* from,
                                           const unsigned* to, const unsigned* lengths, u64 count,
                                           u64 element, u64 team, u8* wrong) {
  FOR_EACH(i, count * team) {
    const u64 k = i / team;
    for (u64 byte = i % team; byte < lengths[k] * element; byte += team) {
      if (dst[to[k] * element + byte] != src[from[k] * element + byte]) *wrong = 1;
    }
  }
}
