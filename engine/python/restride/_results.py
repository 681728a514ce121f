"""The functions that return their result: each allocates it, and has the native half write it."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from . import _native
from ._allocation import empty, library_of
from ._errors import ShortOutputError
from ._shapes import (
    batch_of,
    counted_axis,
    gathered_shape,
    joined_shape,
    not_negative,
    order_of,
    padded_shape,
    shape_of,
)
from ._types import Options

Several = tuple[Any, ...]
Extents = tuple[tuple[str, int], ...]


@functools.lru_cache(maxsize=1024)
def _rearranged_shape(shape: tuple[int, ...], pattern: str, extents: Extents) -> tuple[int, ...]:
    return tuple(_native.rearranged_shape(shape, pattern, dict(extents)))


def _dtypes_of(arrays: list[Any]) -> set[Any]:
    return {it.dtype if hasattr(it, "dtype") else memoryview(it).format for it in arrays}


def _column(like: Any, dtype: object = None) -> Any:
    """Room for as many items as `like` has."""
    return empty(like, shape_of(like), dtype)


def _int64(like: Any) -> Any:
    return library_of(like).dtype_named(like, "int64")


def empty_groups(keys: Any, groups: int, align: int, given: Several = (None,) * 3) -> Several:
    """The order, the places and the offsets of `group_by`. It allocates those that are None."""
    rows = math.prod(shape_of(keys)) + groups * (align - 1)
    if not (0 <= groups <= _native.MAX_GROUPS and align >= 1 and rows < 2**31):
        limits = (
            f"from 0 to {_native.MAX_GROUPS} groups, an align of 1 or more and under 2**31 rows"
        )
        raise ValueError(f"group_by takes {limits}, not {groups}, {align} and {rows}")
    int32 = library_of(keys).dtype_named(keys, "int32")
    pairs = zip(given, ([rows], shape_of(keys), [groups + 1]), strict=True)
    return tuple(empty(keys, shape, int32) if dst is None else dst for dst, shape in pairs)


class Results:
    """A method's `dtype` is that of its result, or None for the source's. The stream comes last."""

    def __init__(self, native: Any) -> None:
        self._native = native

    def copy(self, src: Any, order: str, options: Options, dtype: Any, stream: Any) -> Any:
        dst = empty(src, shape_of(src), dtype, order)
        self._native.copy(src, dst, stream, options)
        return dst

    def scalar(self, like: Any, value: Any, dtype: Any, stream: Any) -> Any:
        dst = empty(like, (), dtype)
        self._native.copy(value, dst, stream, None)
        return dst

    def copy_reshaped(self, src: Any, shape: Sequence[int], dtype: Any, stream: Any) -> Any:
        dst = empty(src, shape, dtype)
        self._native.copy_reshaped(src, dst, stream)
        return dst

    def rearrange(
        self,
        src: Any,
        pattern: str,
        extents: dict[str, int],
        options: Options,
        dtype: Any,
        stream: Any,
    ) -> Any:
        dst = empty(src, _rearranged_shape(shape_of(src), pattern, (*extents.items(),)), dtype)
        self._native.rearrange(src, pattern, dst, stream, extents, options)
        return dst

    def copy_many(
        self, srcs: list[Any], options: list[Options], dtype: Any, stream: Any
    ) -> Several:
        dsts = [empty(src, shape_of(src), dtype) for src in srcs]
        self._native.copy_many(srcs, dsts, options, stream)
        return tuple(dsts)

    def concat(
        self, srcs: list[Any], axis: int, options: list[Options], dtype: Any, stream: Any
    ) -> Any:
        shape = joined_shape(srcs, axis)
        if dtype is None and len(dtypes := _dtypes_of(srcs)) > 1:
            dtype = library_of(srcs[0]).promoted(srcs[0], [*dtypes])
        dst = empty(srcs[0], shape, dtype, order_of(srcs) if len(shape) > 3 else "C")
        self._native.concat(srcs, dst, axis, options, stream)
        return dst

    def split(
        self, src: Any, sizes: list[int], axis: int, options: list[Options], dtype: Any, stream: Any
    ) -> Several:
        shape, order, dsts = [*shape_of(src)], order_of([src]), []
        axis = counted_axis(axis, len(shape))
        for size in sizes:
            shape[axis] = size
            dsts.append(empty(src, shape, dtype, order))
        self._native.split(src, dsts, axis, options, stream)
        return tuple(dsts)

    def pad(
        self, src: Any, widths: list[list[int]], mode: str, value: Any, dtype: Any, stream: Any
    ) -> Any:
        dst = empty(src, padded_shape(shape_of(src), widths), dtype, order_of([src]))
        self._native.pad(src, dst, [before for before, _ in widths], mode, value, stream)
        return dst

    def roll(self, src: Any, shifts: list[int], axes: list[int], dtype: Any, stream: Any) -> Any:
        dst = empty(src, shape_of(src), dtype, order_of([src]))
        self._native.roll(src, dst, shifts, axes, stream)
        return dst

    def gather(
        self,
        srcs: list[Any],
        index: tuple[Any, int],
        skip_negative: bool,
        skipped: Any,
        max_sms: int | None,
        options: list[Options],
        dtype: Any,
        stream: Any,
    ) -> Several:
        """`index` has the entries, and the axes that they count through."""
        dsts = [empty(src, gathered_shape(shape_of(src), *index), dtype) for src in srcs]
        if skip_negative or skipped is not None:
            for dst in dsts:
                self._native.clear(dst, stream)
        rules = skip_negative, False, skipped, max_sms
        self._native.copy_indexed(srcs, dsts, (index, (None, 1)), *rules, options, stream)
        return tuple(dsts)

    def take(self, src: Any, positions: Any, dtype: Any, stream: Any) -> Any:
        """The rows at positions that all differ."""
        return self.gather([src], (positions, 1), False, None, None, [], dtype, stream)[0]

    def place(self, src: Any, positions: Any, length: int, dtype: Any, stream: Any) -> Any:
        """Zeros, with the rows at positions that all differ."""
        dst, indices = empty(src, [length, *shape_of(src)[1:]], dtype), ((None, 1), (positions, 1))
        self._native.clear(dst, stream)
        self._native.copy_indexed([src], [dst], indices, False, True, None, None, [], stream)
        return dst

    def group_by(
        self, keys: Any, groups: int, align: int, skip_negative: bool, skipped: Any, stream: Any
    ) -> Several:
        dsts = empty_groups(keys, groups, align)
        self._native.group_by(keys, groups, align, *dsts, skip_negative, skipped, stream)
        return dsts

    def gather_sum(
        self,
        src: Any,
        index: Any,
        weights: Any,
        skip_negative: bool,
        skipped: Any,
        dtype: Any,
        stream: Any,
    ) -> Any:
        dst = empty(src, [*shape_of(index)[:-1], *shape_of(src)[1:]], dtype)
        self._native.gather_sum(src, index, weights, dst, skip_negative, skipped, stream)
        return dst

    def to_padded(
        self,
        values: Any,
        offsets: Any,
        length: int,
        value: Any,
        left: bool,
        dtype: Any,
        stream: Any,
    ) -> Any:
        shape = [batch_of(offsets), not_negative("length", length), *shape_of(values)[1:]]
        dst = empty(values, shape, dtype)
        self._native.to_padded(values, offsets, dst, value, left, stream)
        return dst

    def from_padded(
        self, padded: Any, offsets: Any, rows: int, left: bool, dtype: Any, stream: Any
    ) -> Any:
        dst = empty(padded, [not_negative("rows", rows), *shape_of(padded)[2:]], dtype)
        self._native.from_padded(padded, offsets, dst, left, stream)
        return dst

    def scan(self, src: Any, how: tuple[Any, ...], keys: Any, dtype: Any, stream: Any) -> Any:
        """`how` has the operation, the axis, `exclusive`, `reverse` and `initial`."""
        shape, wraps = shape_of(src), how[0] in ("sum", "product")
        if dtype is None and wraps and library_of(src).is_short_integer(src):
            dtype = _int64(src)
        dst = empty(src, shape, dtype)
        self._native.scan(src, dst, *how, keys, stream)
        return dst

    def unique(self, src: Any, dtype: Any, stream: Any) -> Any:
        count = self._native.unique(src, dst := _column(src), None, stream)
        return self._cut(count, [(dst, dtype)], stream)[0]

    def unique_by_key(self, keys: Any, values: Any, dtype: Any, stream: Any) -> Several:
        dsts = _column(keys), _column(values)
        count = self._native.unique_by_key(keys, values, *dsts, None, stream)
        return self._cut(count, [(dsts[0], None), (dsts[1], dtype)], stream)

    def reduce_by_key(self, keys: Any, values: Any, op: str, dtype: Any, stream: Any) -> Several:
        dsts = _column(keys), _column(values, dtype)
        if dtype is not None:
            self._native.copy(values, values := dsts[1], stream, None)
        count = self._native.reduce_by_key(keys, values, *dsts, op, None, stream)
        return self._cut(count, [(dst, None) for dst in dsts], stream)

    def select_if(self, src: Any, op: str, value: Any, dtype: Any, stream: Any) -> Any:
        count = self._native.select_if(src, dst := _column(src), op, value, None, stream)
        return self._cut(count, [(dst, dtype)], stream)[0]

    def select_flagged(self, src: Any, flags: Any, dtype: Any, stream: Any) -> Any:
        def select(dst: Any) -> Any:
            return self._native.select_flagged(src, flags, dst, None, stream)

        shape = shape_of(src)
        if row := shape[len(shape_of(flags)) :]:
            rows = self._counted_first(select, src, row, None)
            return rows if dtype is None else self.copy(rows, "C", None, dtype, stream)
        count = select(dst := empty(src, [math.prod(shape)], None))
        return self._cut(count, [(dst, dtype)], stream)[0]

    def nonzero(self, mask: Any, stream: Any) -> Any:
        def find(dst: Any) -> Any:
            return self._native.nonzero(mask, dst, None, stream)

        return self._counted_first(find, mask, [len(shape_of(mask))], _int64(mask))

    def select_masked(self, src: Any, mask: Any, bit_offset: int, dtype: Any, stream: Any) -> Any:
        count = self._native.select_masked(src, mask, dst := _column(src), bit_offset, None, stream)
        return self._cut(count, [(dst, dtype)], stream)[0]

    def run_length_encode(self, src: Any, dtype: Any, stream: Any) -> Several:
        keys, lengths = _column(src), _column(src, _int64(src))
        count = self._native.run_length_encode(src, keys, lengths, None, stream)
        return self._cut(count, [(keys, dtype), (lengths, None)], stream)

    def non_trivial_runs(self, src: Any, dtype: Any, stream: Any) -> Several:
        most = [extent // 2 for extent in shape_of(src)]
        dsts = [empty(src, most, _int64(src) if dtype is None else dtype) for _ in range(2)]
        count = self._native.non_trivial_runs(src, *dsts, None, stream)
        return self._cut(count, [(dst, None) for dst in dsts], stream)

    def run_length_decode(self, keys: Any, lengths: Any, dtype: Any, stream: Any) -> Any:
        if dtype is not None:
            keys = self.copy(keys, "C", None, dtype, stream)

        def decode(dst: Any) -> Any:
            return self._native.run_length_decode(keys, lengths, dst, None, stream)

        return self._counted_first(decode, keys, [], None)

    def checked_count(self, count: Any, room: int, dtype: Any, stream: Any) -> Any:
        """A copy of a count, unless that is over its output's length."""
        self._check_room(count, room)
        return self.copy(count, "C", None, dtype, stream)

    def _counted_first(
        self, write: Callable[[Any], int], like: Any, row: Sequence[int], dtype: Any
    ) -> Any:
        """What `write` gives an array of just as many rows as it needs."""
        length = self._length_needed(lambda: write(empty(like, [1, *row], dtype)))
        write(dst := empty(like, [length, *row], dtype))
        return dst

    # The steps that depend on the arrays' contents.

    def _cut(self, count: int, outputs: list[tuple[Any, Any]], stream: Any) -> Several:
        """The first items of each output, as its dtype. A view would keep the rest allocated."""
        return tuple(
            items
            if dtype is None and count == shape_of(items)[0]
            else self.copy(items[:count], "C", None, dtype, stream)
            for items, dtype in outputs
        )

    def _length_needed(self, write: Callable[[], int]) -> int:
        try:
            return write()
        except ShortOutputError as error:
            return error.needed

    def _check_room(self, count: Any, room: int) -> None:
        if (needed := count.item()) > room:
            problem = f"the result has {needed} items, but the output has room for {room}"
            raise ShortOutputError(problem, needed)


RESULTS = Results(_native)
