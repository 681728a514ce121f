"""What the libraries of arrays mean by them."""

import enum
import itertools
import math
import sys
from collections.abc import Iterable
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
OLDEST_TORCH = (2, 8)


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


def is_supported_torch() -> bool:
    return bool(sys.modules["torch"].__version__ >= OLDEST_TORCH)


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
        if not is_supported_torch():
            raise RuntimeError("restride needs PyTorch {}.{} or newer".format(*OLDEST_TORCH))
        # A subclass may export in a way of its own.
        is_plain = kind.__module__ in ("torch", "torch.nn.parameter")
        return Way.TORCH if has_table and is_plain else Way.TORCH_CAPSULE
    if issubclass(kind, int | float | complex):
        return Way.SCALAR
    return Way.EXCHANGE if has_table else Way.OTHER


def pieces(arrays: Iterable[Any]) -> list[Any]:
    """A list of the call's own. An iterator is not followed beyond the limit."""
    if isinstance(arrays, (list, tuple)):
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
