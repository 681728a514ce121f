"""Many copies in one call. Their lists are integers of 32 or 64 bits, and stay on the device."""

from typing import Any

from ._backend import writer
from ._types import Array


def copy_buffers(
    src: Array,
    dst: Array,
    src_offsets: Array,
    dst_offsets: Array,
    lengths: Array,
    *,
    skipped: Array | None = None,
    stream: object = None,
) -> Any:
    """Copies `lengths[k]` elements from `src_offsets[k]` to `dst_offsets[k]`, for each `k`.

    Both arrays have one dimension, no gaps and one dtype. A buffer that leaves one raises
    IndexError. To learn of that the call waits for a GPU, which has then copied the others. It
    returns 0. With `skipped`, an array of one 64-bit integer, such buffers are skipped and counted
    there, and nothing waits. Where destinations overlap, each byte is that of one of their sources.

    >>> starts, places, lengths = np.array([[3, 0, 9], [0, 2, 4], [2, 2, 1]])
    >>> text, bad = bytearray(b"_____"), np.zeros(1, int)
    >>> restride.copy_buffers(b"abcde", text, starts, places, lengths, skipped=bad)
    >>> bytes(text), bad.tolist()
    (b'deab_', [1])
    """
    return writer(dst).copy_buffers(src, dst, src_offsets, dst_offsets, lengths, skipped, stream)
