"""Copies under indices: every move of a KV cache."""

from collections.abc import Sequence
from typing import Any

from ._arguments import check_dst, check_no_dst, options_of_list, required, with_factors
from ._backend import maker, writer
from ._libraries import pieces
from ._types import Array, Factors

_LISTS = (list, tuple)


def _is_list(value: object) -> bool:
    return isinstance(value, _LISTS)


def _listed(arrays: Any) -> list[Any]:
    return pieces(arrays) if _is_list(arrays) else [arrays]


def copy_indexed(
    src: Array | Sequence[Array],
    dst: Array | Sequence[Array] | None = None,
    *,
    src_index: Array | None = None,
    dst_index: Array | None = None,
    src_axes: int = 1,
    dst_axes: int = 1,
    skip_negative: bool = False,
    disjoint: bool = False,
    skipped: Array | None = None,
    max_sms: int | None = None,
    stream: object = None,
    dtype: object = None,
    scale: Factors = None,
    offset: Factors = None,
    divisor: Factors = None,
    saturate: bool = True,
) -> Any:
    """Does `dst[dst_index] = src[src_index]`, between any layouts, and converts as `copy` does.

    An index has any shape, holds integers of 32 or 64 bits, and is read where and when the copy
    runs. An entry counts through the first `src_axes` or `dst_axes` axes of its side in row-major
    order. A side without an index has the index's shape in its leading axes. Factors broadcast
    against `src`, and take its index.

    As in NumPy, every read comes before every write, so `src` may be `dst` and rows may swap. Where
    entries name one row of `dst` twice, the last wins. `disjoint` promises that no row of `dst` is
    named twice or also read, which saves the time of making sure.

    An entry that is negative or past the end raises IndexError on the host. On a GPU it fails a
    device-side assertion, which ends the CUDA context. With `skip_negative`, negative entries are
    padding, and their pairs are skipped. With `skipped`, an array of one 64-bit integer, pairs with
    a bad entry are skipped and counted there.

    Without `dst` it returns `src[src_index]`, in which rows that are skipped are zero.

    `src` and `dst` may be lists that share the indices, and each factor may then be a list too.
    `max_sms` caps the multiprocessors that the call takes; four nearly fill the bus to the host.

    >>> cache = np.zeros((2, 2, 2, 1), int)  # blocks, heads, places, dim
    >>> tokens, slots = np.array([[[1], [2]], [[3], [4]]]), np.array([3, 0])
    >>> restride.copy_indexed(tokens, cache.swapaxes(1, 2), dst_index=slots, dst_axes=2)
    >>> cache.ravel().tolist()
    [3, 0, 4, 0, 0, 1, 0, 2]
    >>> restride.copy_indexed(slots, src_index=np.array([1, -1, 0]), skip_negative=True).tolist()
    [0, 0, 3]
    """
    srcs = _listed(src)
    options = options_of_list(len(srcs), scale, offset, divisor, saturate)
    if dst is None:
        check_no_dst(dst_index=dst_index)
        if not srcs:
            return ()
        index, rules = (required("src_index", src_index), src_axes), (bool(skip_negative), skipped)
        backend = maker(srcs[0], with_factors(srcs, options))
        results = backend.gather(srcs, index, *rules, max_sms, options, dtype, stream)
        return results if _is_list(src) else results[0]
    dsts = _listed(dst)
    if not dsts:
        raise ValueError("there must be at least one destination")
    check_dst(dsts[0], "copy_indexed(x, src_index=i)", dtype)
    indices, promises = ((src_index, src_axes), (dst_index, dst_axes)), (skip_negative, disjoint)
    return writer(dsts[0]).copy_indexed(
        srcs, dsts, indices, *map(bool, promises), skipped, max_sms, options, stream
    )
