// Every function from C, on the host, and what it says of bad tensors.
#include <assert.h>
#include <restride.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LIST(type, ...) ((type[]){__VA_ARGS__})
#define TENSOR(start, code, rank, ...)                   \
  ((DLTensor){.data = (start),                           \
              .device = {kDLCPU, 0},                     \
              .ndim = (rank),                            \
              .dtype = {(code), 8 * sizeof *(start), 1}, \
              .shape = LIST(int64_t, __VA_ARGS__)})
#define INTS(start, length) TENSOR(start, kDLInt, 1, length)
#define GIVEN(...) INTS(LIST(int, __VA_ARGS__), sizeof LIST(int, __VA_ARGS__) / sizeof(int))
#define HOLDS(start, ...) \
  assert(!memcmp(start, LIST(int, __VA_ARGS__), sizeof LIST(int, __VA_ARGS__)))

static void passes(RestrideStatus status) {
  if (status == RESTRIDE_STATUS_OK) return;
  fprintf(stderr, "%s\n", restride_last_error());
  abort();
}

static void refused(RestrideStatus status, const char* words) {
  if (status == RESTRIDE_STATUS_INVALID_ARGUMENT && strstr(restride_last_error(), words)) return;
  fprintf(stderr, "wanted \"%s\", got %d: %s\n", words, status, restride_last_error());
  abort();
}

static int out[8], more[8];
static int64_t count;

static void copies(void) {
  float numbers[] = {1, 2, 3, 4, 5, 6};
  DLTensor columns = TENSOR(numbers, kDLFloat, 2, 3, 2), rows = TENSOR(out, kDLInt, 2, 3, 2);
  columns.strides = LIST(int64_t, 1, 3);
  const RestrideConvertOptions options = {.size = sizeof options,
                                          .scale = {.number = &(double){10}},
                                          .offset = {.tensor = &GIVEN(0, 1)}};
  passes(restride_copy(&columns, &rows, &options, NULL));
  HOLDS(out, 10, 41, 20, 51, 30, 61);
  passes(restride_copy_reshaped(&columns, &INTS(out, 6), NULL));
  HOLDS(out, 1, 4, 2, 5, 3, 6);

  DLTensor backwards = INTS(out, 6);
  backwards.byte_offset = 5 * sizeof(int), backwards.strides = LIST(int64_t, -1);
  passes(restride_copy(&backwards, &INTS(out, 6), NULL, NULL));
  HOLDS(out, 6, 3, 5, 2, 4, 1);

  char text[6];
  passes(restride_explain(&columns, &rows, NULL, text, sizeof text, NULL));
  assert(!strcmp(text, "route"));
}

static void lists(void) {
  const DLTensor pieces[] = {GIVEN(1, 2), GIVEN(3)}, parts[] = {INTS(out, 2), INTS(more, 1)};
  passes(restride_copy_many(pieces, parts, 2, NULL));
  HOLDS(more, 3);
  passes(restride_concat(pieces, 2, &INTS(out, 3), 0, NULL));
  HOLDS(out, 1, 2, 3);
  passes(restride_split(&GIVEN(7, 8, 9), parts, 2, 0, NULL));
  HOLDS(more, 9);
  const RestrideConvertOptions tenfold = {.size = sizeof tenfold, .scale.number = &(double){10}};
  const RestrideConvertOptions* each[] = {&tenfold, NULL};
  passes(restride_copy_many_with(pieces, parts, 2, each, 1, NULL));
  HOLDS(more, 30);
  passes(restride_split_with(&GIVEN(7, 8, 9), parts, 2, 0, each, 2, NULL));
  HOLDS(out, 70, 80);
  passes(restride_concat_with(pieces, 2, &INTS(out, 3), 0, each, 2, NULL));
  HOLDS(out, 10, 20, 3);
  passes(restride_fill(&INTS(out, 2), &(int){5}, NULL));
  HOLDS(out, 5, 5, 3);
  passes(restride_pad(&GIVEN(1, 2, 3), &INTS(out, 6), LIST(size_t, 2), RESTRIDE_PAD_REFLECT, NULL,
                      NULL));
  HOLDS(out, 3, 2, 1, 2, 3, 2);
  passes(restride_roll(&GIVEN(1, 2, 3), &INTS(out, 3), LIST(ptrdiff_t, -1), NULL));
  HOLDS(out, 2, 3, 1);

  const RestrideIndexOptions options = {
      .size = sizeof options, .src_index = &GIVEN(2, 9, 0), .skipped = &INTS(&count, 1)};
  passes(restride_copy_indexed(&GIVEN(4, 5, 6), &INTS(out, 3), 1, &options, NULL));
  HOLDS(out, 6, 3, 4);
  assert(count == 1);
  RestrideIndexOptions rules = {.size = sizeof rules, .src_index = &GIVEN(1, 0, -1)};
  refused(restride_copy_indexed(&INTS(out, 3), &INTS(out, 3), 1, &rules, NULL), "skip_negative");
  rules.skip_negative = true;
  passes(restride_copy_indexed(&INTS(out, 3), &INTS(out, 3), 1, &rules, NULL));
  HOLDS(out, 3, 6, 4);
  rules.disjoint = true;
  passes(restride_copy_indexed(&GIVEN(7, 8), &INTS(out, 3), 1, &rules, NULL));
  HOLDS(out, 8, 7, 4);
  refused(restride_copy_buffers(&GIVEN(1, 2, 3), &INTS(out, 3), &GIVEN(0, 2), &GIVEN(0, 1),
                                &GIVEN(1, 2), NULL, NULL),
          "1 of the buffers reaches outside");
  HOLDS(out, 8, 7, 4);
  passes(restride_copy_buffers(&GIVEN(1, 2, 3), &INTS(out, 3), &GIVEN(1, 0), &GIVEN(0, 2),
                               &GIVEN(2, 1), &INTS(&count, 1), NULL));
  HOLDS(out, 2, 3, 1);
}

static void sequences(void) {
  const DLTensor items = GIVEN(7, 7, 2, 7), values = GIVEN(1, 2, 3, 4);
  const DLTensor first = INTS(out, 4), second = INTS(more, 4), found = INTS(&count, 1);
  const RestrideScanOptions options = {.size = sizeof options, .exclusive = true, .reverse = true};
  passes(restride_scan(&values, &first, &options, NULL));
  HOLDS(out, 9, 7, 4, 0);
  passes(restride_scan(&first, &first, NULL, NULL));
  HOLDS(out, 9, 16, 20, 20);
  passes(restride_unique(&first, &first, &found, NULL));
  assert(count == 3);
  passes(restride_unique_by_key(&items, &values, &first, &second, &found, NULL));
  HOLDS(more, 1, 3, 4);
  passes(restride_reduce_by_key(&items, &values, &first, &second, RESTRIDE_MAX, &found, NULL));
  HOLDS(more, 2, 3, 4);
  passes(restride_select_if(&values, &first, RESTRIDE_GREATER, &(int){2}, &found, NULL));
  HOLDS(out, 3, 4);
  passes(restride_select_flagged(&values, &GIVEN(0, 5, 0, 1), &first, &found, NULL));
  HOLDS(out, 2, 4);
  passes(restride_select_masked(&values, &INTS(LIST(char, 10), 1), 1, &first, &found, NULL));
  HOLDS(out, 1, 3);
  passes(restride_non_trivial_runs(&items, &first, &second, &found, NULL));
  assert(count == 1 && out[0] == 0 && more[0] == 2);
  passes(restride_run_length_encode(&items, &first, &second, &found, NULL));
  HOLDS(more, 2, 1, 1);
  passes(restride_run_length_decode(&GIVEN(5, 6), &GIVEN(1, 3), &first, &found, NULL));
  HOLDS(out, 5, 6, 6, 6);
}

#define REFUSES(change, words)                                      \
  do {                                                              \
    DLTensor bad = GIVEN(1, 2);                                     \
    bad.change;                                                     \
    refused(restride_copy(&bad, &INTS(out, 2), NULL, NULL), words); \
  } while (0)

static void bad_input(void) {
  const DLTensor src = GIVEN(1, 2), dst = INTS(out, 2);
  passes(restride_fill(&dst, &(int){0}, NULL));
  refused(restride_copy(NULL, &dst, NULL, NULL), "the source is NULL");
  REFUSES(data = NULL, "data is NULL");
  REFUSES(shape = NULL, "has no shape");
  REFUSES(ndim = -1, "from 0 to 64");
  REFUSES(shape[0] = -2, "negative extent");
  REFUSES(shape[0] = 3, "does not broadcast");
  REFUSES(strides = LIST(int64_t, INT64_MIN / 2), "outside all memory");
  REFUSES(byte_offset = UINT64_MAX, "outside all memory");
  REFUSES(dtype.bits = 4, "whole bytes");
  REFUSES(dtype.code = kDLOpaqueHandle, "does not convert");
  REFUSES(device.device_type = kDLOpenCL, "neither a CPU nor");
  refused(restride_copy(&src, &dst, NULL, (struct CUstream_st*)1), "no tensor is on a GPU");
  refused(restride_copy_many(NULL, &dst, 1, NULL), "srcs is NULL");
  refused(restride_fill(&dst, NULL, NULL), "the value is NULL");
  refused(restride_unique(&src, &dst, &dst, NULL), "one 64-bit integer");
  refused(restride_scan(&src, &dst, &(RestrideScanOptions){0}, NULL), "their sizeof");
  refused(restride_scan(&src, &dst,
                        &(RestrideScanOptions){.size = sizeof(RestrideScanOptions), .operation = 9},
                        NULL),
          "9 is no operation");

  // The options of a later version, and of an earlier one.
  struct {
    RestrideScanOptions known;
    size_t newer;
  } later = {{.size = sizeof later}, 1};
  refused(restride_scan(&src, &dst, &later.known, NULL), "only a later restride");
  HOLDS(out, 0, 0);
  later.known.size = offsetof(RestrideScanOptions, operation), later.known.operation = 9;
  passes(restride_scan(&src, &dst, &later.known, NULL));
  HOLDS(out, 1, 3);
}

static void quantisation(void) {
  float numbers[] = {1, 12, 2.5, -5}, scales[1], largest[2];
  uint8_t bytes[2];
  const RestrideCodes src = {.tensor = &TENSOR(numbers, kDLFloat, 1, 4)};
  const RestrideCodes codes = {&TENSOR(bytes, kDLUInt, 1, 2), RESTRIDE_NIBBLE_E2M1, 0};
  const RestrideCodes wholes = {.tensor = &INTS(out, 4)};
  const DLTensor scale = TENSOR(scales, kDLFloat, 1, 1);
  const RestrideQuantizeOptions options = {.size = sizeof options,
                                           .global_scale = {.number = &(double){0.5}}};
  passes(restride_quantize(src, codes, LIST(int64_t, -1), &scale, &options, NULL));
  assert(bytes[0] == 0x71 && bytes[1] == 0xc2 && scales[0] == 4);
  const RestrideDequantizeOptions less_one = {.size = sizeof less_one,
                                              .zero_points = {.tensor = &GIVEN(1)}};
  passes(restride_dequantize(codes, &scale, LIST(int64_t, 4), wholes, &less_one, NULL));
  HOLDS(out, -2, 20, 0, -12);
  passes(restride_copy_packed(codes, wholes, NULL));
  HOLDS(out, 0, 6, 1, -2);
  const RestrideCodes maxima = {.tensor = &TENSOR(largest, kDLFloat, 1, 2)};
  passes(restride_abs_max(src, LIST(int64_t, 2), maxima, NULL));
  assert(largest[0] == 12 && largest[1] == 5);
  refused(restride_quantize(src, codes, LIST(int64_t, 2), &scale, NULL, NULL), "must be [2]");
  refused(restride_abs_max(src, NULL, maxima, NULL), "the block is NULL");
}

static void routing(void) {
  int offsets[4];
  const RestrideSkipOptions padding = {.size = sizeof padding, .skip_negative = true};
  passes(restride_group_by(&GIVEN(2, -1, 0, 2), 3, 1, &INTS(out, 4), &INTS(more, 4),
                           &INTS(offsets, 4), &padding, NULL));
  HOLDS(out, 2, 0, 3, -1);
  HOLDS(more, 1, -1, 0, 2);
  HOLDS(offsets, 0, 1, 1, 3);
  float numbers[] = {2, 3, 4}, weights[] = {1, 5, 10, 100}, sums[2];
  const DLTensor rows = TENSOR(numbers, kDLFloat, 1, 3), places = TENSOR(more, kDLInt, 2, 2, 2);
  const DLTensor summed = TENSOR(sums, kDLFloat, 1, 2), batch = TENSOR(out, kDLInt, 2, 2, 2);
  passes(restride_gather_sum(&rows, &places, &TENSOR(weights, kDLFloat, 2, 2, 2), &summed, &padding,
                             NULL));
  assert(sums[0] == 3 && sums[1] == 420);
  refused(restride_gather_sum(&rows, &places, NULL, &summed, NULL, NULL), "the entry -1");

  passes(restride_to_padded(&rows, &GIVEN(0, 1, 3), &batch, &(int){0}, true, NULL));
  HOLDS(out, 0, 2, 3, 4);
  passes(restride_from_padded(&batch, &GIVEN(0, 1, 3), &INTS(more, 3), true, NULL));
  HOLDS(more, 2, 3, 4);
  int64_t found[6];
  passes(restride_nonzero(&batch, &TENSOR(found, kDLInt, 2, 3, 2), &INTS(&count, 1), NULL));
  assert(count == 3 && !memcmp(found, LIST(int64_t, 0, 1, 1, 0, 1, 1), sizeof found));
}

int main(void) {
  copies();
  lists();
  sequences();
  quantisation();
  routing();
  bad_input();
  return 0;
}
