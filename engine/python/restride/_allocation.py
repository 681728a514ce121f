"""New arrays, of the library and the device of a given one."""

import functools
import math
import struct
import sys
from collections.abc import Sequence
from typing import Any, Literal

from ._libraries import is_a
from ._shapes import strides_in

# The dtypes that results have by default.
Name = Literal["uint8", "int32", "int64", "float32"]


class _Library:
    """One that follows the array API standard."""

    def empty(self, like: Any, shape: Sequence[int], dtype: Any, order: str) -> Any:
        if not hasattr(like, "__array_namespace__") or is_a(type(like), "jax", "Array"):
            name = type(like).__name__
            raise TypeError(f"a new {name} cannot be written: copy to an array of your own")
        if order != "C":
            raise ValueError(f"a new {type(like).__name__} can only be row-major")
        dtype = like.dtype if dtype is None else dtype
        return like.__array_namespace__().empty(tuple(shape), dtype=dtype, device=like.device)

    def dtype_named(self, like: Any, name: Name) -> Any:
        return getattr(like.__array_namespace__(), name)

    def promoted(self, like: Any, dtypes: Sequence[Any]) -> Any:
        return like.__array_namespace__().result_type(*dtypes)

    def is_short_integer(self, like: Any) -> bool:
        """Whether it has bools, or integers of under 64 bits."""
        name = str(like.dtype).rpartition(".")[2]
        return name == "bool" or (name.startswith(("int", "uint")) and not name.endswith("64"))


class _NumPy(_Library):
    def empty(self, like: Any, shape: Sequence[int], dtype: Any, order: str) -> Any:
        return sys.modules["numpy"].empty(shape, like.dtype if dtype is None else dtype, order)

    def dtype_named(self, like: Any, name: Name) -> Any:
        return name

    def promoted(self, like: Any, dtypes: Sequence[Any]) -> Any:
        return sys.modules["numpy"].result_type(*dtypes)

    def is_short_integer(self, like: Any) -> bool:
        return bool(like.dtype.kind in "biu" and like.dtype.itemsize < 8)


class _CuPy(_NumPy):
    def empty(self, like: Any, shape: Sequence[int], dtype: Any, order: str) -> Any:
        with like.device:
            return sys.modules["cupy"].empty(shape, like.dtype if dtype is None else dtype, order)


class _Torch(_Library):
    def empty(self, like: Any, shape: Sequence[int], dtype: Any, order: str) -> Any:
        if order == "C":
            # By keyword, PyTorch reads the shape in two thirds of the time.
            return like.new_empty(size=shape, dtype=dtype)
        return like.new_empty_strided(shape, strides_in(order, shape), dtype=dtype)

    def dtype_named(self, like: Any, name: Name) -> Any:
        return getattr(sys.modules["torch"], name)

    def is_short_integer(self, like: Any) -> bool:
        dtype = like.dtype
        return not (dtype.is_floating_point or dtype.is_complex or dtype.itemsize == 8)

    def promoted(self, like: Any, dtypes: Sequence[Any]) -> Any:
        return functools.reduce(sys.modules["torch"].promote_types, dtypes)


class _Buffers(_Library):
    """Its arrays are `memoryview`s, and its dtypes the formats of the `struct` module."""

    def empty(self, like: Any, shape: Sequence[int], dtype: Any, order: str) -> Any:
        if len(shape) > 1 and (0 in shape or order != "C"):
            problem = "a memoryview of several axes cannot be empty, or other than row-major"
            raise ValueError(f"{problem}: pass numpy.asarray of it")
        code: Any = memoryview(like).format if dtype is None else dtype
        try:
            items = memoryview(bytearray(math.prod(shape) * struct.calcsize(code)))
            return items.cast(code, [*shape]) if items else items.cast(code)
        except (TypeError, ValueError, struct.error):
            problem = (
                f"a new memoryview needs a format of one letter, such as 'f', and not {code!r}"
            )
            raise TypeError(problem) from None

    def dtype_named(self, like: Any, name: Name) -> Any:
        return {"uint8": "B", "int32": "i", "int64": "q", "float32": "f"}[name]

    def promoted(self, like: Any, dtypes: Sequence[Any]) -> Any:
        raise TypeError(f"the buffers have the formats {dtypes}: give the result's as dtype")

    def is_short_integer(self, like: Any) -> bool:
        view = memoryview(like)
        return view.itemsize < 8 and view.format[-1] in "?bBhHiIlL"


TORCH = _Torch()
_BY_CLASS = [
    ("torch", "Tensor", TORCH),
    ("numpy", "ndarray", _NumPy()),
    ("numpy", "generic", _NumPy()),
    ("cupy", "ndarray", _CuPy()),
]


_KNOWN: dict[type, _Library] = {}


def library_of(array: object) -> _Library:
    kind = type(array)
    if kind not in _KNOWN:
        other = _Library() if hasattr(kind, "__dlpack__") else _Buffers()
        _KNOWN[kind] = next((it for at, name, it in _BY_CLASS if is_a(kind, at, name)), other)
    return _KNOWN[kind]


def empty(like: Any, shape: Sequence[int], dtype: object, order: str = "C") -> Any:
    """`order` is "C", "F", or for a tensor "channels_last"."""
    return (_KNOWN.get(type(like)) or library_of(like)).empty(like, shape, dtype, order)
