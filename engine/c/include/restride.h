// Copies between any two strided tensors at the speed of memcpy, on NVIDIA GPUs and CPUs.
//
// A call runs on `stream` of the GPU that its tensors are on, and does not wait for it. If none is
// on a GPU it runs on the host, and the stream must be NULL. A call that fails has written nothing.
// Options may be NULL. Otherwise set their `size` to their sizeof, and all else that you do not need
// to zero. A value is the bytes of one element, on the host. A count is one 64-bit integer, where
// the call runs.

#ifndef RESTRIDE_H
#define RESTRIDE_H

// Generated from engine/c/src by its test `header`.

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#ifndef DLPACK_DLPACK_H_
#include <dlpack/dlpack.h>
#endif

// That of cudaStream_t and CUstream.
struct CUstream_st;

// NumPy's mode of padding with a value.
#define RESTRIDE_PAD_CONSTANT 0

// With the nearest element.
#define RESTRIDE_PAD_EDGE 1

// With a mirror image that leaves out the edge.
#define RESTRIDE_PAD_REFLECT 2

// With one that repeats it.
#define RESTRIDE_PAD_SYMMETRIC 3

// With the other end.
#define RESTRIDE_PAD_WRAP 4

// The nibble of a tensor that is not packed.
#define RESTRIDE_NIBBLE_NONE 0

// The float of MXFP4 and NVFP4.
#define RESTRIDE_NIBBLE_E2M1 1

// Integers from -8 to 7.
#define RESTRIDE_NIBBLE_INT4 2

// Integers from 0 to 15.
#define RESTRIDE_NIBBLE_UINT4 3

// The rounding that leaves a scale the nearest of its type, but rounds e8m0 up.
#define RESTRIDE_SCALE_ROUNDING_DEFAULT 0

// To the least power of two that is not below it.
#define RESTRIDE_SCALE_ROUNDING_UP 1

// To a power of two, as the OCP's specification of MX formats says.
#define RESTRIDE_SCALE_ROUNDING_OCP 2

// The operation that adds. Integers wrap.
#define RESTRIDE_SUM 0

// The one that multiplies.
#define RESTRIDE_PRODUCT 1

// The one that keeps the least.
#define RESTRIDE_MIN 2

// The one that keeps the greatest.
#define RESTRIDE_MAX 3

// The comparison `item < value`.
#define RESTRIDE_LESS 0

// `item <= value`
#define RESTRIDE_LESS_OR_EQUAL 1

// `item == value`
#define RESTRIDE_EQUAL 2

// `item != value`
#define RESTRIDE_NOT_EQUAL 3

// `item >= value`
#define RESTRIDE_GREATER_OR_EQUAL 4

// `item > value`
#define RESTRIDE_GREATER 5

// How a call ended. `restride_last_error` says more. Later versions may add values.
typedef enum RestrideStatus {
  // The work is done, or queued.
  RESTRIDE_STATUS_OK,
  // A tensor or an option is wrong, or they do not fit together.
  RESTRIDE_STATUS_INVALID_ARGUMENT,
  // There is too little memory for scratch.
  RESTRIDE_STATUS_OUT_OF_MEMORY,
  // There is no usable driver, GPU or NVRTC.
  RESTRIDE_STATUS_UNAVAILABLE,
  // The driver or the compiler failed.
  RESTRIDE_STATUS_CUDA,
  // restride has a bug.
  RESTRIDE_STATUS_INTERNAL,
} RestrideStatus;

// A step of a conversion. It is left out if both are NULL.
typedef struct RestrideFactor {
  // Numbers that broadcast, and are read where and when the copy runs.
  const DLTensor *tensor;
  // Or else one number.
  const double *number;
} RestrideFactor;

// A conversion computes `(x * scale + offset) / divisor`.
typedef struct RestrideConvertOptions {
  size_t size;
  struct RestrideFactor scale;
  struct RestrideFactor offset;
  struct RestrideFactor divisor;
  // Makes NaN or infinity of what is too large for fp8, and not its largest finite value.
  bool overflow;
} RestrideConvertOptions;

// Which rows are copied. An index has any shape, and integers of 32 or 64 bits. An entry that is
// negative or past the end is bad: the host refuses the call, and a GPU fails a device-side assertion.
typedef struct RestrideIndexOptions {
  size_t size;
  const DLTensor *src_index;
  const DLTensor *dst_index;
  // The leading axes through which an entry counts, if more than one.
  size_t src_axes;
  size_t dst_axes;
  // A count of the pairs with a bad entry, which are then skipped.
  const DLTensor *skipped;
  // The most multiprocessors to take, if not all.
  size_t max_sms;
  // Its tensors broadcast against the sources.
  const struct RestrideConvertOptions *convert;
  // Negative entries are padding: their pairs are skipped, and are not bad.
  bool skip_negative;
  // A promise that no row of a destination is named twice, or is also read. It saves the time of
  // making sure. If it is false, such rows end with unspecified bytes.
  bool disjoint;
} RestrideIndexOptions;

// A tensor of real numbers, or of integers that hold 4-bit numbers along an axis, low nibble first.
typedef struct RestrideCodes {
  const DLTensor *tensor;
  uint32_t nibble;
  size_t axis;
} RestrideCodes;

// How scales are made, and where the results go.
typedef struct RestrideQuantizeOptions {
  size_t size;
  // A second level of scale, as NVFP4 has.
  struct RestrideFactor global_scale;
  // Sends each row with its scales to a slot, as in `restride_copy_indexed`. The source's leading axes
  // broadcast to its shape, and blocks lie within rows.
  const DLTensor *dst_index;
  // A count of the rows with a bad entry, which are then skipped.
  const DLTensor *skipped;
  // The least that a block's largest magnitude is taken to be.
  float floor;
  uint32_t scale_rounding;
  // The scales are a flat array in cuBLAS's tiles of 128 by 4, whose padding is written as zeros.
  bool tiled;
  bool skip_negative;
  bool disjoint;
} RestrideQuantizeOptions;

// Codes are decoded as `(code - zero_point) * (scale * global_scale)`.
typedef struct RestrideDequantizeOptions {
  size_t size;
  // One for each block, or none if the tensor is NULL.
  struct RestrideCodes zero_points;
  struct RestrideFactor global_scale;
  bool tiled;
} RestrideDequantizeOptions;

// What becomes of keys or entries that are negative or past the end. By default they are bad, as for
// `restride_copy_indexed`.
typedef struct RestrideSkipOptions {
  size_t size;
  // A count of the bad ones, which are then skipped.
  const DLTensor *skipped;
  // Negative ones are padding: they are skipped, and are not bad.
  bool skip_negative;
} RestrideSkipOptions;

// Zeros make an inclusive sum along the first axis.
typedef struct RestrideScanOptions {
  size_t size;
  size_t axis;
  // A value of the destination's type, from which each segment starts.
  const void *initial;
  // Each run of equal keys is a segment. They broadcast.
  const DLTensor *keys;
  // Such as `RESTRIDE_SUM`.
  uint32_t operation;
  // Whether an item's result leaves out the item.
  bool exclusive;
  // Whether to go from the last index to the first.
  bool reverse;
} RestrideScanOptions;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// NumPy's `dst[...] = src`. The source broadcasts, numbers convert, and the two may overlap.
enum RestrideStatus restride_copy(const DLTensor *src,
                                  const DLTensor *dst,
                                  const struct RestrideConvertOptions *options,
                                  struct CUstream_st *stream);

// The same between two shapes, whose elements are matched in row-major order.
enum RestrideStatus restride_copy_reshaped(const DLTensor *src,
                                           const DLTensor *dst,
                                           struct CUstream_st *stream);

// Says how `restride_copy` would run, for people. It writes as much as fits `size` bytes, and a zero.
enum RestrideStatus restride_explain(const DLTensor *src,
                                     const DLTensor *dst,
                                     const struct RestrideConvertOptions *options,
                                     char *text,
                                     size_t size,
                                     struct CUstream_st *stream);

// NumPy's `dst[dst_index] = src[src_index]` for `count` pairs, with any change of layout or type.
// A source may be its own destination. Every read comes before every write, and the last entry that
// names a row wins.
enum RestrideStatus restride_copy_indexed(const DLTensor *srcs,
                                          const DLTensor *dsts,
                                          size_t count,
                                          const struct RestrideIndexOptions *options,
                                          struct CUstream_st *stream);

// CUB's batched memcpy between two dense tensors of one dimension. The three lists count elements.
// A buffer that reaches outside is an error, which on a GPU is a device-side assertion. If `skipped` is
// not NULL, such buffers are skipped and counted there.
enum RestrideStatus restride_copy_buffers(const DLTensor *src,
                                          const DLTensor *dst,
                                          const DLTensor *src_offsets,
                                          const DLTensor *dst_offsets,
                                          const DLTensor *lengths,
                                          const DLTensor *skipped,
                                          struct CUstream_st *stream);

// Makes `count` copies, each with its own shape, strides and types. Small ones share a kernel launch.
enum RestrideStatus restride_copy_many(const DLTensor *srcs,
                                       const DLTensor *dsts,
                                       size_t count,
                                       struct CUstream_st *stream);

// The same with factors. `options` points to `option_count` pointers: none, one for all pieces, or one
// for each.
enum RestrideStatus restride_copy_many_with(const DLTensor *srcs,
                                            const DLTensor *dsts,
                                            size_t count,
                                            const struct RestrideConvertOptions *const *options,
                                            size_t option_count,
                                            struct CUstream_st *stream);

// Joins `count` sources along an axis.
enum RestrideStatus restride_concat(const DLTensor *srcs,
                                    size_t count,
                                    const DLTensor *dst,
                                    size_t axis,
                                    struct CUstream_st *stream);

// The same with the options of `restride_copy_many_with`. The factors of a piece broadcast against that
// piece, and those that all share against the whole.
enum RestrideStatus restride_concat_with(const DLTensor *srcs,
                                         size_t count,
                                         const DLTensor *dst,
                                         size_t axis,
                                         const struct RestrideConvertOptions *const *options,
                                         size_t option_count,
                                         struct CUstream_st *stream);

// Cuts a source along an axis into `count` destinations.
enum RestrideStatus restride_split(const DLTensor *src,
                                   const DLTensor *dsts,
                                   size_t count,
                                   size_t axis,
                                   struct CUstream_st *stream);

// The same with the options of `restride_concat_with`.
enum RestrideStatus restride_split_with(const DLTensor *src,
                                        const DLTensor *dsts,
                                        size_t count,
                                        size_t axis,
                                        const struct RestrideConvertOptions *const *options,
                                        size_t option_count,
                                        struct CUstream_st *stream);

// Sets each element to a value.
enum RestrideStatus restride_fill(const DLTensor *dst,
                                  const void *value,
                                  struct CUstream_st *stream);

// NumPy's `pad`. `before` has a width for each axis, and the destination's shape gives the rest.
// Only `RESTRIDE_PAD_CONSTANT` needs a value.
enum RestrideStatus restride_pad(const DLTensor *src,
                                 const DLTensor *dst,
                                 const size_t *before,
                                 uint32_t mode,
                                 const void *value,
                                 struct CUstream_st *stream);

// NumPy's `roll`, with a shift for each axis.
enum RestrideStatus restride_roll(const DLTensor *src,
                                  const DLTensor *dst,
                                  const ptrdiff_t *shifts,
                                  struct CUstream_st *stream);

// Finds a scale for each block, and writes each number divided by it. `block` has an extent for each
// axis, and -1 is the whole axis. Codes are e4m3, e5m2, int8, e2m1 or int4, and scales f32, bf16, f16,
// e8m0 or e4m3.
enum RestrideStatus restride_quantize(struct RestrideCodes src,
                                      struct RestrideCodes dst,
                                      const int64_t *block,
                                      const DLTensor *scales,
                                      const struct RestrideQuantizeOptions *options,
                                      struct CUstream_st *stream);

// The inverse of `restride_quantize`, for codes of any real type.
enum RestrideStatus restride_dequantize(struct RestrideCodes src,
                                        const DLTensor *scales,
                                        const int64_t *block,
                                        struct RestrideCodes dst,
                                        const struct RestrideDequantizeOptions *options,
                                        struct CUstream_st *stream);

// Writes the largest magnitude of each block.
enum RestrideStatus restride_abs_max(struct RestrideCodes src,
                                     const int64_t *block,
                                     struct RestrideCodes dst,
                                     struct CUstream_st *stream);

// `restride_copy` for sides that may be packed, and share no memory.
enum RestrideStatus restride_copy_packed(struct RestrideCodes src,
                                         struct RestrideCodes dst,
                                         struct CUstream_st *stream);

// A stable counting sort of integer keys into up to 4,096 groups, each of which starts at a multiple
// of `align`. The outputs hold int32. `places` has each key's row, in the keys' shape. `order` has each
// row's key as a position, and `keys + groups * (align - 1)` rows. Both have -1 where there is none.
// `offsets` has the first row of each group, and then the end.
enum RestrideStatus restride_group_by(const DLTensor *keys,
                                      size_t groups,
                                      size_t align,
                                      const DLTensor *order,
                                      const DLTensor *places,
                                      const DLTensor *offsets,
                                      const struct RestrideSkipOptions *options,
                                      struct CUstream_st *stream);

// `dst[t] = sum over j of weights[t, j] * src[index[t, j]]` for floats, where `j` is the index's last
// axis. It adds in that order, in f32 or f64, and rounds once. `weights` may be NULL.
enum RestrideStatus restride_gather_sum(const DLTensor *src,
                                        const DLTensor *index,
                                        const DLTensor *weights,
                                        const DLTensor *dst,
                                        const struct RestrideSkipOptions *options,
                                        struct CUstream_st *stream);

// Turns packed rows (total, ...) and `batch + 1` offsets into (batch, length, ...). Each sequence is
// padded with `value`, an element of `dst`. Offsets that fall or pass the end, and a sequence longer
// than `length`, are errors as a bad entry of an index is.
enum RestrideStatus restride_to_padded(const DLTensor *values,
                                       const DLTensor *offsets,
                                       const DLTensor *dst,
                                       const void *value,
                                       bool left,
                                       struct CUstream_st *stream);

// The inverse of `restride_to_padded`. Rows that no sequence has are zero.
enum RestrideStatus restride_from_padded(const DLTensor *padded,
                                         const DLTensor *offsets,
                                         const DLTensor *dst,
                                         bool left,
                                         struct CUstream_st *stream);

// Writes the running fold along an axis. The destination may be the source, or have a wider type.
enum RestrideStatus restride_scan(const DLTensor *src,
                                  const DLTensor *dst,
                                  const struct RestrideScanOptions *options,
                                  struct CUstream_st *stream);

// Keeps the first item of each run of equal items, and counts them.
//
// For this function and those below, tensors have one dimension. An output that is too short gets
// as many items as fit. One named `dst` may be its own input.
enum RestrideStatus restride_unique(const DLTensor *src,
                                    const DLTensor *dst,
                                    const DLTensor *count,
                                    struct CUstream_st *stream);

// Keeps the first key of each run of equal keys, and the value beside it.
enum RestrideStatus restride_unique_by_key(const DLTensor *keys,
                                           const DLTensor *values,
                                           const DLTensor *dst_keys,
                                           const DLTensor *dst_values,
                                           const DLTensor *count,
                                           struct CUstream_st *stream);

// Writes the first key of each run of equal keys, and the fold of its values.
enum RestrideStatus restride_reduce_by_key(const DLTensor *keys,
                                           const DLTensor *values,
                                           const DLTensor *dst_keys,
                                           const DLTensor *dst_values,
                                           uint32_t operation,
                                           const DLTensor *count,
                                           struct CUstream_st *stream);

// Keeps the items that compare with a value as asked, such as by `RESTRIDE_LESS`.
enum RestrideStatus restride_select_if(const DLTensor *src,
                                       const DLTensor *dst,
                                       uint32_t comparison,
                                       const void *value,
                                       const DLTensor *count,
                                       struct CUstream_st *stream);

// Writes a row of int64 coordinates for each flag that is not zero, in row-major order.
enum RestrideStatus restride_nonzero(const DLTensor *flags,
                                     const DLTensor *dst,
                                     const DLTensor *count,
                                     struct CUstream_st *stream);

// Keeps the items whose flag is not zero. The flags cover the leading axes, and so may select rows.
enum RestrideStatus restride_select_flagged(const DLTensor *src,
                                            const DLTensor *flags,
                                            const DLTensor *dst,
                                            const DLTensor *count,
                                            struct CUstream_st *stream);

// Keeps item `k` if bit `bit_offset + k` of the mask's bytes is set. Bit 0 of a byte comes first.
enum RestrideStatus restride_select_masked(const DLTensor *src,
                                           const DLTensor *mask,
                                           size_t bit_offset,
                                           const DLTensor *dst,
                                           const DLTensor *count,
                                           struct CUstream_st *stream);

// Writes the first key and the length of each run of equal items.
enum RestrideStatus restride_run_length_encode(const DLTensor *src,
                                               const DLTensor *keys,
                                               const DLTensor *lengths,
                                               const DLTensor *count,
                                               struct CUstream_st *stream);

// Writes the offset and the length of each run that is longer than one item.
enum RestrideStatus restride_non_trivial_runs(const DLTensor *src,
                                              const DLTensor *offsets,
                                              const DLTensor *lengths,
                                              const DLTensor *count,
                                              struct CUstream_st *stream);

// Writes each key as many times as its length says.
enum RestrideStatus restride_run_length_decode(const DLTensor *keys,
                                               const DLTensor *lengths,
                                               const DLTensor *items,
                                               const DLTensor *count,
                                               struct CUstream_st *stream);

// The message of this thread's last call that failed. It lasts until the next one that does.
const char *restride_last_error(void);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* RESTRIDE_H */
