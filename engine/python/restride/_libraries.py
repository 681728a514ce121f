"""What the libraries of arrays mean by them, and how they make new ones."""

import enum
import itertools
import math
import struct
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from . import _native

# Arrays whose export leaves out a part of their meaning: where the class is, its name, that part,
# and what gives the numbers alone.
_MORE_THAN_NUMBERS = [
    ("numpy.ma", "MaskedArray", "mask", "data or filled()"),
    ("astropy.utils.masked", "Masked", "mask", "unmasked"),
    ("torch.masked", "MaskedTensor", "mask", "get_data()"),
    ("astropy.units", "Quantity", "unit", "value"),
    ("pint", "Quantity", "unit", "magnitude"),
    ("quantities", "Quantity", "unit", "magnitude"),
    ("unyt", "unyt_array", "unit", "ndview"),
    ("torch.distributed.tensor", "DTensor", "sharding", "to_local()"),
]


class DtypeError(TypeError, BufferError):
    """For a dtype that does not fit, and that DLPack cannot describe either."""


class Way(enum.IntEnum):
    """How the native half reaches an array. Its twin is in `import/mod.rs`."""

    NUMPY = 0
    TORCH = 1
    CUPY = 2
    EXCHANGE = 3
    TORCH_CAPSULE = 4
    SCALAR = 5
    NUMPY_SCALAR = 6
    OTHER = 7


# The classes of NumPy's arrays that have been met. No compiler traces them.
NUMPY_ARRAYS: set[type] = set()


def is_a(kind: type, module: str, name: str) -> bool:
    """An array cannot be of a library that was never imported."""
    return issubclass(kind, getattr(sys.modules.get(module), name, ()))


def way_of(kind: type) -> Way:
    for module, name, meaning, remedy in _MORE_THAN_NUMBERS:
        if is_a(kind, module, name):
            raise TypeError(f"a copy would lose the {meaning} of a {name}: pass its {remedy}")
    if is_a(kind, "numpy", "ndarray"):
        NUMPY_ARRAYS.add(kind)
        return Way.NUMPY
    if is_a(kind, "numpy", "generic"):
        return Way.NUMPY_SCALAR
    if is_a(kind, "cupy", "ndarray"):
        return Way.CUPY
    has_table = hasattr(kind, "__dlpack_c_exchange_api__")
    if is_a(kind, "torch", "Tensor"):
        # A subclass may export in a way of its own.
        is_plain = kind.__module__ in ("torch", "torch.nn.parameter")
        return Way.TORCH if has_table and is_plain else Way.TORCH_CAPSULE
    if issubclass(kind, int | float | complex):
        return Way.SCALAR
    return Way.EXCHANGE if has_table else Way.OTHER


def pieces(arrays: Iterable[Any]) -> list[Any]:
    """A list of the call's own. An iterator is not followed beyond the limit."""
    if isinstance(arrays, list | tuple):
        return [*arrays]
    return [*itertools.islice(arrays, _native.MAX_PIECES + 1)]


def field_ranges(dtype: Any) -> list[tuple[int, int]]:
    """The start and the end of each run of bytes that a NumPy dtype's fields take, in order."""
    base = dtype.base
    if base.fields is None:
        return [(0, dtype.itemsize)]
    ranges = sorted(
        (offset + start, offset + end)
        for field, offset, *_ in base.fields.values()
        for start, end in field_ranges(field)
    )
    if _merged(ranges) == [(0, base.itemsize)]:
        return [(0, dtype.itemsize)]
    items = (k * base.itemsize for k in range(math.prod(dtype.shape)))
    return _merged([(item + start, item + end) for item in items for start, end in ranges])


def _merged(ranges: list[tuple[int, int]]) -> list[tuple[int, int]]:
    runs: list[tuple[int, int]] = []
    for start, end in ranges:
        if runs and start <= runs[-1][1]:
            runs[-1] = (runs[-1][0], max(end, runs[-1][1]))
        elif start < end:
            runs.append((start, end))
    return runs


def _described(array: Any) -> Any:
    """What has an array's shape: itself, or else the view of a buffer."""
    if hasattr(array, "shape") and hasattr(array, "dtype"):
        return array
    try:
        return memoryview(array)
    except TypeError:
        name = type(array).__name__
        problem = f"{name} is of no library that makes arrays: pass numpy.asarray of it"
        raise TypeError(problem) from None


def shape_of(array: Any) -> Sequence[int]:
    """Refuses what is no array of a library that can make another."""
    shape: Sequence[int] = _described(array).shape
    return shape


def _empty_buffer(code: Any, shape: Sequence[int]) -> memoryview:
    """`code` is a format of the `struct` module."""
    if 0 in shape and len(shape) > 1:
        raise ValueError("a memoryview of several axes cannot be empty: pass numpy.asarray of it")
    try:
        items = memoryview(bytearray(math.prod(shape) * struct.calcsize(code)))
        view: memoryview = items.cast(code, [*shape]) if items else items.cast(code)
    except (TypeError, ValueError, struct.error):
        problem = f"a new memoryview needs a format of one letter, such as 'f', and not {code!r}"
        raise TypeError(problem) from None
    return view


def empty(like: Any, shape: Sequence[int], dtype: object) -> Any:
    """A new row-major array of the same library and device."""
    like = _described(like)
    if isinstance(like, memoryview):
        return _empty_buffer(like.format if dtype is None else dtype, shape)
    dtype = like.dtype if dtype is None else dtype
    kind = type(like)
    if is_a(kind, "torch", "Tensor"):
        return like.new_empty(shape, dtype=dtype)
    if is_a(kind, "cupy", "ndarray"):
        with like.device:
            return sys.modules["cupy"].empty(shape, dtype)
    if is_a(kind, "numpy", "ndarray") or is_a(kind, "numpy", "generic"):
        return sys.modules["numpy"].empty(shape, dtype)
    if not hasattr(like, "__array_namespace__") or is_a(kind, "jax", "Array"):
        raise TypeError(f"a new {kind.__name__} cannot be written: copy to an array of your own")
    return like.__array_namespace__().empty(tuple(shape), dtype=dtype, device=like.device)
