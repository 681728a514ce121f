"""The functions that return their result: each allocates it, and has the native half write it."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from . import _native
from ._allocation import empty, library_of
from ._errors import ShortOutputError
from ._shapes import counted_axis, gathered_shape, joined_shape, order_of, padded_shape, shape_of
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


class Results:
    """Each method takes the result's dtype, or None for the source's, and then the stream."""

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
        """The items at positions that all differ."""
        return self.gather([src], (positions, 1), False, None, None, [], dtype, stream)[0]

    def place(self, src: Any, positions: Any, length: int, dtype: Any, stream: Any) -> Any:
        """Zeros, with the items at positions that all differ."""
        dst, indices = empty(src, [length], dtype), ((None, 1), (positions, 1))
        self._native.clear(dst, stream)
        self._native.copy_indexed([src], [dst], indices, False, True, None, None, [], stream)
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
        count = self._native.select_flagged(src, flags, dst := _column(src), None, stream)
        return self._cut(count, [(dst, dtype)], stream)[0]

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

        def decode(length: int) -> Any:
            dst = empty(keys, [length], None)
            self._native.run_length_decode(keys, lengths, dst, None, stream)
            return dst

        return decode(self._length_needed(decode))

    def checked_count(self, count: Any, room: int, dtype: Any, stream: Any) -> Any:
        """A copy of a count, unless that is over its output's length."""
        self._check_room(count, room)
        return self.copy(count, "C", None, dtype, stream)

    # The steps that depend on the arrays' contents.

    def _cut(self, count: int, outputs: list[tuple[Any, Any]], stream: Any) -> Several:
        """The first items of each output, as its dtype. A view would keep the rest allocated."""
        return tuple(
            items
            if dtype is None and count == shape_of(items)[0]
            else self.copy(items[:count], "C", None, dtype, stream)
            for items, dtype in outputs
        )

    def _length_needed(self, write: Callable[[int], object]) -> int:
        try:
            write(0)
        except ShortOutputError as error:
            return error.needed
        return 0

    def _check_room(self, count: Any, room: int) -> None:
        if (needed := count.item()) > room:
            problem = f"the result has {needed} items, but the output has room for {room}"
            raise ShortOutputError(problem, needed)


RESULTS = Results(_native)
