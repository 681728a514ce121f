"""Many copies in one call. Their lists are integers of 32 or 64 bits, and stay on the device."""

from typing import overload

from ._backend import backend
from ._types import Array


@overload
def copy_buffers(
    src: Array,
    dst: Array,
    src_offsets: Array,
    dst_offsets: Array,
    lengths: Array,
    *,
    skipped: None = None,
    stream: object = None,
) -> int: ...
@overload
def copy_buffers(
    src: Array,
    dst: Array,
    src_offsets: Array,
    dst_offsets: Array,
    lengths: Array,
    *,
    skipped: Array,
    stream: object = None,
) -> None: ...
def copy_buffers(
    src: Array,
    dst: Array,
    src_offsets: Array,
    dst_offsets: Array,
    lengths: Array,
    *,
    skipped: Array | None = None,
    stream: object = None,
) -> int | None:
    """Copies `lengths[k]` elements from `src_offsets[k]` to `dst_offsets[k]`, for each `k`.

    Both arrays have one dimension, no gaps and one dtype. A buffer that leaves one is skipped
    whole. It returns how many were, which waits for a GPU, or else writes that to `skipped`: an
    array of one 64-bit integer. Where destinations overlap, it is unspecified which source wins.

    >>> starts, places, lengths = np.array([[3, 0, 9], [0, 2, 4], [2, 2, 1]])
    >>> restride.copy_buffers(b"abcde", text := bytearray(b"_____"), starts, places, lengths)
    1
    >>> bytes(text)
    b'deab_'
    """
    result: int | None = backend().copy_buffers(
        src, dst, src_offsets, dst_offsets, lengths, skipped, stream
    )
    return result


@overload
def copy_pages(
    src: Array,
    dst: Array,
    src_pages: Array | None = None,
    dst_pages: Array | None = None,
    *,
    skipped: None = None,
    stream: object = None,
) -> int: ...
@overload
def copy_pages(
    src: Array,
    dst: Array,
    src_pages: Array | None = None,
    dst_pages: Array | None = None,
    *,
    skipped: Array,
    stream: object = None,
) -> None: ...
def copy_pages(
    src: Array,
    dst: Array,
    src_pages: Array | None = None,
    dst_pages: Array | None = None,
    *,
    skipped: Array | None = None,
    stream: object = None,
) -> int | None:
    """Does `dst[dst_pages] = src[src_pages]`, between arrays of one dtype and any layouts.

    A side without a list has its pages in order. A pair with a page that does not exist, as a
    negative one does not, is skipped and counted as for `copy_buffers`.

    >>> cache, gathered = np.arange(6).reshape(3, 2), np.empty((2, 2), int)
    >>> restride.copy_pages(cache, gathered, np.array([2, 0])), gathered.tolist()
    (0, [[4, 5], [0, 1]])
    """
    result: int | None = backend().copy_pages(src, dst, src_pages, dst_pages, skipped, stream)
    return result
