"""The copies."""

from typing import overload

from . import _native
from ._backend import backend
from ._libraries import NUMPY_ARRAYS, empty, shape_of
from ._types import A, Array, Buffer, D, Factor, Source


def copy(
    src: Source,
    dst: Array,
    stream: object = None,
    *,
    scale: Factor = None,
    offset: Factor = None,
    divisor: Factor = None,
    saturate: bool = True,
) -> None:
    """Does `dst[...] = src`, with broadcasting, and with conversion if the dtypes differ.

    Each number becomes `(x * scale + offset) / divisor`, without the steps that are None.
    Each of the three is a number, or an array that broadcasts against `dst` and is read where and
    when the copy runs. With any of them an integer `dst` gets the nearest value, with ties to even;
    a plain cast truncates. A number that is too large for fp8 becomes its largest finite value, or
    without `saturate` NaN in e4m3fn and infinity in e5m2, where an infinity always stays one.
    Arrays that overlap give the result of reading all of `src` first.

    >>> pixels, planes = np.array([[0, 128], [255, 64]], np.uint8), np.empty((2, 2), np.float32)
    >>> restride.copy(pixels.T, planes, offset=-128, divisor=np.array([[128], [64]]))
    >>> planes.tolist()
    [[-1.0, 0.9921875], [0.0, -1.0]]
    """
    # Asking for the backend would take a quarter of a small copy's time.
    runner = _native if type(dst) in NUMPY_ARRAYS else backend()
    if scale is None and offset is None and divisor is None and saturate:
        runner.copy(src, dst, stream, None)
    else:
        runner.copy(src, dst, stream, (scale, offset, divisor, bool(saturate)))


def explain(
    src: Source,
    dst: Array,
    *,
    scale: Factor = None,
    offset: Factor = None,
    divisor: Factor = None,
    saturate: bool = True,
) -> str:
    """Says how `copy` would run, in words for people. It touches neither array.

    >>> "transpose" in restride.explain(np.ones((300, 200)).T, np.empty((200, 300)))
    True
    """
    is_plain = scale is None and offset is None and divisor is None and saturate
    return _native.explain(src, dst, None if is_plain else (scale, offset, divisor, bool(saturate)))


@overload
def contiguous(src: A, dtype: object = None, stream: object = None) -> A: ...
@overload
def contiguous(src: Buffer, dtype: str | None = None, stream: None = None) -> memoryview: ...
@overload
def contiguous(src: Array, dtype: object = None, stream: object = None) -> Array: ...
def contiguous(src: Array, dtype: object = None, stream: object = None) -> Array:
    """A new row-major array of `src`'s library and device, with its elements as `dtype`.

    For a buffer such as `bytes` that is a `memoryview`, and `dtype` a format of `struct`. JAX lets
    nobody write its arrays, and so is refused.

    >>> restride.contiguous(np.array([[1, 2], [3, 4]]).T, np.float16).ravel(order="K").tolist()
    [1.0, 3.0, 2.0, 4.0]
    """
    dst: Array = empty(src, shape_of(src), dtype)
    backend().copy(src, dst, stream, None)
    return dst


def copy_reshaped(src: Array, dst: Array, stream: object = None) -> None:
    """Does `dst[...] = src.reshape(dst.shape)`. It converts and allows overlap as `copy` does.

    >>> restride.copy_reshaped(np.arange(6).reshape(2, 3).T, dst := np.empty((2, 3), int))
    >>> dst.tolist()
    [[0, 3, 1], [4, 2, 5]]
    """
    backend().copy_reshaped(src, dst, stream)


@overload
def rearrange(
    src: A, pattern: str, dst: None = None, stream: object = None, **extents: int
) -> A: ...
@overload
def rearrange(
    src: Buffer, pattern: str, dst: None = None, stream: None = None, **extents: int
) -> memoryview: ...
@overload
def rearrange(src: Array, pattern: str, dst: D, stream: object = None, **extents: int) -> D: ...
def rearrange(
    src: Array, pattern: str, dst: Array | None = None, stream: object = None, **extents: int
) -> Array:
    """Makes what einops' `rearrange` would, in one pass, and returns it.

    The result is a new array, or else `dst`, to which it converts as `copy` does.

    >>> restride.rearrange(np.arange(8).reshape(2, 4), "s (h d) -> h (s d)", h=2).tolist()
    [[0, 1, 4, 5], [2, 3, 6, 7]]
    """
    runner = backend()
    if dst is None:
        # The compiler needs the tensor, of which it may not know the shape.
        given = shape_of(src) if runner is _native else src
        dst = empty(src, runner.rearranged_shape(given, pattern, extents), None)
    runner.rearrange(src, pattern, dst, stream, extents)
    return dst
