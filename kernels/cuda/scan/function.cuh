// A user's function, or a built-in one, as a kernel holds it.
#pragma once
#include "scan/numbers.cuh"

template <class T>
struct Plain {
  using Type = T;
};
template <class T>
struct Plain<const T&> : Plain<T> {};

template <class Result, class Function, class T, class... Others>
typename Plain<T>::Type first_argument(Result (Function::*)(T, Others...) const);

// The type of the items that a function takes.
template <class Function>
using ItemOf = decltype(first_argument(&Function::operator()));

// The fields of a function, as they travel in a kernel's parameters.
struct Captures {
  u64 words[8];

  template <class Function>
  DEVICE Function as() const {
    return reinterpret<Function>(*this);
  }
};

// Instantiated to hold the CUDA source to its Rust twin.
template <class Function, u32 ITEM_BYTES, u32 CAPTURE_BYTES>
struct Checked {
  static_assert(sizeof(ItemOf<Function>) == ITEM_BYTES,
                "Function takes items of another size than the Rust type has");
  static_assert((__is_empty(Function) ? 0 : sizeof(Function)) == CAPTURE_BYTES,
                "Function's fields have another size than its captures have in Rust");
  using Type = Function;
};

// Stands where a kernel has no function.
struct None {
  DEVICE bool operator()(u8) const { return false; }
};
