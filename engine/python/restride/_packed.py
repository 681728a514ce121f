"""Numbers of 4 bits, and the copies that take them."""

from typing import Any, Literal, TypeAlias, get_args

from . import _backend
from ._allocation import TORCH, Name, library_of
from ._shapes import counted_axis, shape_of
from ._types import Array

Nibble: TypeAlias = Literal["e2m1", "int4", "uint4"]
_NIBBLES = get_args(Nibble)
# As the native half takes numbers: an array, and the type and the axis of any nibbles in it.
Codes: TypeAlias = tuple[Any, str | None, int]


class Packed:
    """Numbers of 4 bits, which lie in the integers of `array` along `axis`. See `packed`."""

    def __init__(self, array: Any, dtype: Nibble, axis: int) -> None:
        self.array, self.dtype, self.axis = array, dtype, axis

    @property
    def shape(self) -> tuple[int, ...]:
        """That of the numbers."""
        shape, array = [*shape_of(self.array)], self.array
        shape[self.axis] *= (
            2 * (array if hasattr(array, "itemsize") else memoryview(array)).itemsize
        )
        return (*shape,)

    @property
    def T(self) -> "Packed":
        """The same memory, with the axes reversed."""
        return Packed(self.array.T, self.dtype, len(self.shape) - 1 - self.axis)

    def __repr__(self) -> str:
        return f"packed({self.array!r}, {self.dtype!r}, axis={self.axis})"


def packed(array: Array, dtype: Nibble, axis: int = -1) -> Packed:
    """Views integers as the numbers of 4 bits that they hold along `axis`, low nibble first.

    `copy`, `rearrange`, `quantize`, `dequantize` and `abs_max` take the view as a source or as a
    destination, if the two share no memory. They take PyTorch's `float4_e2m1fn_x2` as it is, packed
    along its axis of stride 1. For the dtypes "e2m1", "int4" and "uint4" they make a new view of
    bytes, which are its `array`.

    >>> rows = restride.packed(np.array([[0x21], [0x43]], np.uint8), "uint4")
    >>> restride.copy(rows, dtype=np.int8).tolist()
    [[1, 2], [3, 4]]
    >>> restride.copy(rows.T).array.tolist() == [[0x31], [0x42]]
    True
    """
    if dtype not in _NIBBLES:
        raise ValueError(f"a packed dtype must be one of {[*_NIBBLES]}, not {dtype!r}")
    return Packed(array, dtype, counted_axis(axis, len(shape_of(array))))


def _dtype_of(array: Any) -> Any:
    return getattr(array, "dtype", None)


def has_nibbles(src: Any, dst: Any, dtype: Any) -> bool:
    """Whether a copy to `dst`, or else to a new array of `dtype`, must look into bytes."""
    if type(src) is Packed or type(dst) is Packed:
        return True
    wanted = dtype if dst is None else getattr(dst, "dtype", None)
    if wanted is None or wanted is (own := getattr(src, "dtype", None)):
        return False
    float4 = _backend.float4
    return own is float4 or wanted is float4 or (type(wanted) is str and wanted in _NIBBLES)


def as_codes(numbers: Any) -> Codes:
    if type(numbers) is Packed:
        array = numbers.array
        return (
            _as_bytes(array) if _dtype_of(array) is _backend.float4 else array,
            numbers.dtype,
            numbers.axis,
        )
    if _dtype_of(numbers) is not _backend.float4:
        return numbers, None, 0
    dense = [axis for axis, stride in enumerate(numbers.stride()) if stride == 1]
    return _as_bytes(numbers), "e2m1", dense[-1] if dense else counted_axis(-1, numbers.ndim)


def _as_bytes(tensor: Any) -> Any:
    return tensor.view(TORCH.dtype_named(tensor, "uint8"))


def shape_of_codes(codes: Codes) -> tuple[int, ...]:
    array, nibble, axis = codes
    return (*shape_of(array),) if nibble is None else Packed(array, "uint4", axis).shape


def _library(like: Any) -> Any:
    # A compiler cannot trace the search.
    return TORCH if isinstance(like, _backend.tensor_class) else library_of(like)


def dtype_named(like: Any, name: Name) -> Any:
    return _library(like).dtype_named(like, name)


def new(like: Any, shape: list[int], dtype: Any) -> Any:
    """Room for numbers of this shape. Nibbles are packed into bytes along the last axis."""
    if dtype is not _backend.float4 and not (type(dtype) is str and dtype in _NIBBLES):
        return _library(like).empty(like, shape, dtype, "C")
    if not shape or shape[-1] % 2 == 1:
        raise ValueError(
            f"a result of shape {shape} would own half a byte: its last extent must be even"
        )
    words = new(like, [*shape[:-1], shape[-1] // 2], dtype_named(like, "uint8"))
    return words.view(dtype) if dtype is _backend.float4 else Packed(words, dtype, len(shape) - 1)


def convert(src: Any, pattern: Any, dst: Any, dtype: Any, options: Any, stream: Any) -> Any:
    """`copy` or, with a pattern and its extents, `rearrange`. Returns the destination."""
    if options is not None:
        raise TypeError("numbers of 4 bits take no factors: use quantize or dequantize")
    source = as_codes(src)
    if dst is None:
        shape = [*shape_of_codes(source)]
        if pattern is not None:
            shape = _backend.rearranged_shape(source[0], shape, *pattern)
        dst = new(source[0], shape, src.dtype if dtype is None else dtype)
    target = as_codes(dst)
    _backend.writer(target[0]).convert_packed(source, pattern, target, stream)
    return dst
