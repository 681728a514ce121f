// Stand-ins for another library's kernels. Neither lets a neighbour start early.

// What runs before and after a timed call.
extern "C" __global__ void tiny(unsigned* word) { *word += 1; }

// The simplest fast copy, which under 64 MiB beats the driver's memcpy.
extern "C" __global__ void elementwise(const uint4* src, uint4* dst, unsigned long long vectors) {
  const unsigned long long vector = 1ull * blockIdx.x * blockDim.x + threadIdx.x;
  if (vector < vectors) dst[vector] = src[vector];
}
