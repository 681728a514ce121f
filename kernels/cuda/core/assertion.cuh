// The device-side assertions, for bad input that only a kernel can see. The host's errors for the
// same input are in the engine's base/error.rs.
#pragma once
#include "core/intrinsics.cuh"

// A short text with numbers in it. CUDA's assertion formats nothing by itself.
struct Text {
  char letters[128];
  u32 length = 0;

  DEVICE Text& operator<<(const char* words) {
    NO_UNROLL while (*words) letters[length++] = *words++;
    letters[length] = 0;
    return *this;
  }

  DEVICE Text& operator<<(u64 number) {
    u32 digits = 1;
    NO_UNROLL for (u64 rest = number / 10; rest > 0; rest /= 10) digits++;
    length += digits;
    NO_UNROLL for (u32 k = 1; k <= digits; k++, number /= 10) letters[length - k] =
        '0' + number % 10;
    letters[length] = 0;
    return *this;
  }
};

// Calls one of the functions below. None returns, but the compiler must take them for calls that
// do. Or else the warp's other lanes go on meanwhile with uniform registers that the call has
// overwritten, and fail in some other way before the message is out.
template <class Assertion, class... Arguments>
[[noreturn]] DEVICE void fail(Assertion assertion, Arguments... arguments) {
  assertion(arguments...);
  end_thread();
}

COLD void bad_entry(bool is_src, u64 entry, bool is_negative, u64 rows) {
  Text cause;
  cause << "the " << (is_src ? "source" : "destination") << "'s index has the entry "
        << (is_negative ? "-" : "") << (is_negative ? -entry : entry) << ", but there are " << rows
        << " rows";
  fail_assertion(cause.letters,
                 "each entry names a row. Set skip_negative if negative entries are padding, or "
                 "pass a count as skipped to skip bad entries and keep running");
}

COLD void bad_buffer(u64 buffer) {
  Text cause;
  cause << "buffer " << buffer << " reaches outside the source or the destination";
  fail_assertion(cause.letters,
                 "each buffer lies inside both. Pass a count as skipped to skip such buffers and "
                 "keep running");
}

COLD void bad_offset(u64 position) {
  Text cause;
  cause << "offset " << position
        << " is negative, falls, passes the end, or makes a sequence too long";
  fail_assertion(
      cause.letters,
      "the offsets rise from 0 to at most the packed rows, by at most the padded length");
}

DEVICE void bad_length() {
  fail_assertion("a run has a negative length", "each length is 0 or more");
}
