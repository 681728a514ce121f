"""The copies."""

from collections.abc import Sequence
from typing import Any, Literal

from . import _native
from ._arguments import check_dst, options_of, required
from ._backend import maker, writer
from ._libraries import NUMPY_ARRAYS
from ._packed import Packed, convert, has_nibbles
from ._types import Array, Factor, Source

_OF_COPY = ("dtype", "scale", "offset", "divisor", "saturate")


def copy(
    src: Source | Packed,
    dst: Array | Packed | None = None,
    stream: object = None,
    *,
    dtype: object = None,
    scale: Factor = None,
    offset: Factor = None,
    divisor: Factor = None,
    saturate: bool = True,
) -> Any:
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
    >>> restride.copy(pixels, dtype=np.float16, scale=0.5).tolist()
    [[0.0, 64.0], [127.5, 32.0]]
    """
    is_plain = scale is None and offset is None and divisor is None and saturate
    # Any other call here would take a tenth of a small copy's time.
    if is_plain and dtype is None and type(dst) in NUMPY_ARRAYS and type(src) is type(dst):
        return _native.copy(src, dst, stream, None)
    options = None if is_plain else options_of(scale, offset, divisor, saturate)
    if dst is not None:
        check_dst(dst, "copy(x, dtype=...)", dtype)
    if has_nibbles(src, dst, dtype):
        result = convert(src, None, dst, dtype, options, stream)
        return result if dst is None else None
    if dst is None:
        return maker(src, options or ()).copy(src, "C", options, dtype, stream)
    return writer(dst).copy(src, dst, stream, options)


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
    return str(_native.explain(src, dst, options_of(scale, offset, divisor, saturate)))


def contiguous(
    src: Array | Packed,
    dtype: object = None,
    stream: object = None,
    *,
    order: Literal["C", "F"] = "C",
    scale: Factor = None,
    offset: Factor = None,
    divisor: Factor = None,
    saturate: bool = True,
) -> Any:
    """A new dense array of `src`'s library and device, with its elements as `dtype`.

    It is row-major, or with the order "F" column-major. Factors are as for `copy`.

    >>> restride.contiguous(np.array([[1, 2], [3, 4]]).T, np.float16).ravel(order="K").tolist()
    [1.0, 3.0, 2.0, 4.0]
    """
    if order not in ("C", "F"):
        raise ValueError(f"the order must be 'C' or 'F', not {order!r}")
    options = options_of(scale, offset, divisor, saturate)
    if has_nibbles(src, None, dtype):
        if order != "C":
            raise ValueError("a new array to or from 4-bit numbers is row-major: copy to your own")
        return convert(src, None, None, dtype, options, stream)
    return maker(src, options or ()).copy(src, order, options, dtype, stream)


def copy_reshaped(
    src: Array,
    dst: Array | None = None,
    stream: object = None,
    *,
    shape: Sequence[int] | None = None,
    dtype: object = None,
) -> Any:
    """Does `dst[...] = src.reshape(dst.shape)`. It converts and allows overlap as `copy` does.

    >>> restride.copy_reshaped(np.arange(6).reshape(2, 3).T, shape=(2, 3)).tolist()
    [[0, 3, 1], [4, 2, 5]]
    """
    if dst is None:
        return maker(src).copy_reshaped(src, [*required("shape", shape)], dtype, stream)
    check_dst(dst, "copy_reshaped(x, shape=(2, 3))", shape, dtype)
    return writer(dst).copy_reshaped(src, dst, stream)


def rearrange(
    src: Array | Packed,
    pattern: str,
    dst: Array | Packed | None = None,
    stream: object = None,
    **keywords: Any,
) -> Any:
    """Makes what einops' `rearrange` would, in one pass, and returns it.

    The result is a new array, or else `dst`, to which it converts as `copy` does. A keyword that
    the pattern names is the extent of that axis. The others are those of `copy`: `dtype`, `scale`,
    `offset`, `divisor` and `saturate`.

    >>> restride.rearrange(np.arange(8).reshape(2, 4), "s (h d) -> h (s d)", h=2).tolist()
    [[0, 1, 4, 5], [2, 3, 6, 7]]
    """
    dtype, options = None, None
    if keywords and [name for name in keywords if name in _OF_COPY]:
        axes = pattern.replace("(", " ").replace(")", " ").replace("->", " ").split()
        given = {it: keywords.pop(it) for it in _OF_COPY if it in keywords and it not in axes}
        dtype, *factors = (given.get(name) for name in _OF_COPY[:4])
        options = options_of(factors[0], factors[1], factors[2], given.get("saturate", True))
    if dst is not None:
        check_dst(dst, "rearrange(x, pattern, h=2)", dtype)
    if has_nibbles(src, dst, dtype):
        return convert(src, (pattern, [*keywords.items()]), dst, dtype, options, stream)
    if dst is None:
        return maker(src, options or ()).rearrange(src, pattern, keywords, options, dtype, stream)
    writer(dst).rearrange(src, pattern, dst, stream, keywords, options)
    return dst
