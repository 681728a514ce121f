"""Each operation against NumPy, on the arrays of whichever library `put` makes."""

import operator

import numpy as np
from hypothesis import strategies as st
from strategies import NUMBERS

import restride

COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}
UFUNCS = {"sum": np.add, "product": np.multiply, "min": np.minimum, "max": np.maximum}


class Checks:
    """`put` makes an array of the library from NumPy's, and `get` the other way."""

    def __init__(self, data, put, get, dtypes=NUMBERS):
        self.draw, self.put, self.get = data.draw, put, get
        self.dtype = np.dtype(self.draw(st.sampled_from(dtypes)))
        self.index = self.draw(st.sampled_from(["i4", "i8"]))
        self.random = np.random.default_rng(self.draw(st.integers(0, 1000)))
        self.length = self.draw(st.integers(0, 200))

    def items(self, dtype=None, below=3):
        return self.random.integers(0, below, self.length).astype(dtype or self.dtype)

    def output(self, dtype=None, length=None):
        return self.put(np.full(self.length if length is None else length, 9, dtype or self.dtype))

    def in_out(self, items):
        src = self.put(items)
        return src, src if self.draw(st.booleans()) else self.output(items.dtype)

    def counted(self, function, *arguments, **options):
        """Takes the count in either way."""
        if self.draw(st.booleans()):
            return function(*arguments, **options)
        count = self.output("i8", 1)
        assert function(*arguments, **options, count=count) is None
        return self.get(count)[0]

    def assert_kept(self, count, *pairs):
        for got, wanted in pairs:
            assert self.get(got)[:count].tolist() == list(wanted)

    def block(self, shape):
        return self.random.integers(0, 100, shape).astype(self.dtype)

    def room(self, shape):
        """A destination, which may convert."""
        return self.put(np.full(shape, 9, self.draw(st.sampled_from([self.dtype, "f4"]))))

    def shape(self, least=0):
        return self.random.integers(least, 6, self.random.integers(1, 4)).tolist()

    def assert_equal(self, *pairs):
        for got, wanted in pairs:
            assert self.get(got).tolist() == wanted.tolist()

    def copy_many(self):
        srcs = [self.block(self.shape()) for _ in range(self.length % 6)]
        dsts = [self.room([2, *src.shape]) for src in srcs]
        restride.copy_many(map(self.put, srcs), dsts)
        self.assert_equal(*zip(dsts, (np.stack([src, src]) for src in srcs), strict=True))

    def concat_and_split(self):
        whole = self.block(self.shape())
        axis = self.draw(st.integers(-whole.ndim, whole.ndim - 1))
        seams = np.sort(self.random.integers(0, whole.shape[axis] + 1, self.length % 4))
        parts = np.split(whole, seams, axis)
        dsts, joined = [self.room(part.shape) for part in parts], self.room(whole.shape)
        restride.split(self.put(whole), dsts, axis)
        restride.concat(dsts, joined, axis)
        self.assert_equal((joined, whole), *zip(dsts, parts, strict=True))

    def fill(self):
        dst, value = self.room(shape := self.shape()), self.draw(st.sampled_from([0, 7, True]))
        restride.fill(dst, self.draw(st.sampled_from([value, np.int16(value)])))
        self.assert_equal((dst, np.full(shape, value)))

    def pad(self):
        mode = self.draw(st.sampled_from(["constant", "edge", "reflect", "symmetric", "wrap"]))
        src = self.block(self.shape(least=int(mode != "constant")))
        widths = self.random.integers(0, 9, (src.ndim, 2))
        wanted = np.pad(src, widths, mode, **({"constant_values": 5} if mode == "constant" else {}))
        restride.pad(self.put(src), dst := self.room(wanted.shape), widths[:, 0], mode, 5)
        self.assert_equal((dst, wanted))

    def roll(self):
        items = self.block(self.shape())
        axes = self.random.integers(-items.ndim, items.ndim, 1 + self.length % 3)
        shifts, src = self.random.integers(-9, 9, len(axes)), self.put(items)
        dst = src if self.draw(st.booleans()) else self.room(items.shape)
        restride.roll(src, dst, shifts, axes)
        self.assert_equal((dst, np.roll(items, shifts, axes)))

    def copy_indexed(self):
        """A paged cache with its heads outside its places: append to it, and gather from it."""
        blocks, places, heads, dim = self.random.integers(1, 6, 4).tolist()
        slots = self.random.permutation(blocks * places)[: self.length % 7].astype(self.index)
        slots[self.random.random(len(slots)) < 0.2] = -1
        tokens, is_real = [self.block((len(slots), heads, dim)) for _ in "kv"], slots >= 0
        caches = [self.room((blocks, heads, places, dim)).swapaxes(1, 2) for _ in "kv"]
        srcs = [*map(self.put, tokens)]
        restride.copy_indexed(
            srcs, caches, dst_index=self.put(slots), dst_axes=2, skip_negative=True
        )
        wanted = np.full((2, blocks * places, heads, dim), 9)
        wanted[:, slots[is_real]] = np.stack(tokens)[:, is_real]
        self.assert_equal(*zip(caches, wanted.reshape(2, *caches[0].shape), strict=True))

        table = self.random.integers(0, blocks * places + 1, (2, 3)).astype(self.index)
        scales = self.random.integers(1, 4, (blocks, places, 1, 1)).astype("f4")
        dst, skipped = self.output("f4", (2, 3, heads, dim)), self.output("i8", 1)
        options = {"src_index": self.put(table), "src_axes": 2, "skipped": skipped}
        restride.copy_indexed(caches[0], dst, scale=self.put(scales), **options)
        rows = np.concatenate([wanted[0] * scales.reshape(-1, 1, 1), np.full((1, heads, dim), 9)])
        self.assert_equal((dst, rows[table]), (skipped, np.sum(table == blocks * places)[None]))

    def scan(self):
        op, exclusive = self.draw(st.sampled_from([*UFUNCS])), self.draw(st.booleans())
        initial, keys = self.draw(st.sampled_from([None, 2])), self.items("u1", 2)
        keyed = self.draw(st.booleans())
        items = self.items(below=2 if op == "product" else 3)
        limits = np.iinfo(self.dtype) if self.dtype.kind != "f" else None
        least, most = (limits.min, limits.max) if limits else (-np.inf, np.inf)
        start = {"sum": 0, "product": 1, "min": most, "max": least}[op] if initial is None else 2
        wanted = []
        for run in np.split(items, np.flatnonzero(keys[1:] != keys[:-1]) + 1 if keyed else []):
            run = np.concatenate([np.array([start], self.dtype), run])
            folds = UFUNCS[op].accumulate(run, dtype=self.dtype).tolist()
            wanted += folds[:-1] if exclusive else folds[1:]
        src, dst = self.in_out(items)
        keys = self.put(keys) if keyed else None
        restride.scan(src, dst, op, exclusive=exclusive, initial=initial, keys=keys)
        assert self.get(dst).tolist() == wanted

    def scan_along(self):
        shape = self.draw(st.lists(st.integers(0, 9), min_size=1, max_size=3))
        axis = self.draw(st.integers(-len(shape), len(shape) - 1))
        reverse, is_widened = self.draw(st.booleans()), self.draw(st.booleans())
        items = self.random.integers(0, 2, shape).astype("?" if is_widened else self.dtype)
        src, dst = (
            (self.put(items), self.output(length=shape)) if is_widened else self.in_out(items)
        )
        if dst is not src:
            dst = self.output(length=shape)
        restride.scan(src, dst, axis=axis, reverse=reverse)
        flipped = (lambda array: np.flip(array, axis)) if reverse else np.asarray
        assert self.get(dst).tolist() == flipped(flipped(items).cumsum(axis, self.dtype)).tolist()

    def reduce_by_key(self):
        op = self.draw(st.sampled_from([*UFUNCS]))
        keys, values = self.items("i4", 2), self.items(below=2)
        (src, dst), (src_values, dst_values) = self.in_out(keys), self.in_out(values)
        count = self.counted(restride.reduce_by_key, src, src_values, dst, dst_values, op)
        heads = self.heads(keys)
        totals = UFUNCS[op].reduceat(values, heads, dtype=self.dtype)
        self.assert_kept(count, (dst, keys[heads]), (dst_values, totals))

    def heads(self, items):
        return np.flatnonzero(np.concatenate([[True], items[1:] != items[:-1]])[: len(items)])

    def unique(self):
        items = self.items()
        src, dst = self.in_out(items)
        self.assert_kept(self.counted(restride.unique, src, dst), (dst, items[self.heads(items)]))

    def unique_by_key(self):
        keys, values = self.items(), self.items("f8", 100)
        (src, dst), (src_values, dst_values) = self.in_out(keys), self.in_out(values)
        count = self.counted(restride.unique_by_key, src, src_values, dst, dst_values)
        heads = self.heads(keys)
        self.assert_kept(count, (dst, keys[heads]), (dst_values, values[heads]))

    def select_if(self):
        op, items = self.draw(st.sampled_from([*COMPARISONS])), self.items()
        src, dst = self.in_out(items)
        count = self.counted(restride.select_if, src, dst, op, 1)
        self.assert_kept(count, (dst, items[COMPARISONS[op](items, 1)]))

    def select_flagged(self):
        items, flags = self.items(below=100), self.items(self.draw(st.sampled_from("?fl")))
        src, dst = self.in_out(items)
        count = self.counted(restride.select_flagged, src, self.put(flags), dst)
        self.assert_kept(count, (dst, items[flags != 0]))

    def select_masked(self):
        items, flags, offset = self.items(below=100), self.items("?"), self.draw(st.integers(0, 9))
        mask = np.packbits(np.concatenate([np.ones(offset, "?"), flags]), bitorder="little")
        src, dst = self.in_out(items)
        mask = self.put(mask, is_dense=True)
        count = self.counted(restride.select_masked, src, mask, dst, bit_offset=offset)
        self.assert_kept(count, (dst, items[flags]))

    def run_lengths(self):
        items = self.items()
        heads = self.heads(items)
        sizes = np.diff(heads, append=len(items))
        src, keys, lengths = self.put(items), self.output(), self.output(self.index)
        offsets = self.output(self.index)
        count = self.counted(restride.non_trivial_runs, src, offsets, lengths)
        self.assert_kept(count, (offsets, heads[sizes > 1]), (lengths, sizes[sizes > 1]))
        count = self.counted(restride.run_length_encode, src, keys, lengths)
        self.assert_kept(count, (keys, items[heads]), (lengths, sizes))
        dst = self.output()
        total = self.counted(restride.run_length_decode, keys[:count], lengths[:count], dst)
        self.assert_kept(total, (dst, items))

    def copy_buffers(self):
        items, wanted, skipped = self.items(below=100), np.full(60, 9, self.dtype), 0
        starts, lengths = self.random.integers(-3, 100, 10), self.random.integers(0, 7, 10)
        places = self.random.permutation(10) * 6
        src, dst = self.put(items, is_dense=True), self.put(wanted, is_dense=True)
        for start, place, length in zip(starts, places, lengths, strict=True):
            if 0 <= start <= len(items) - length:
                wanted[place : place + length] = items[start : start + length]
            else:
                skipped += length > 0
        lists = [self.put(each.astype(self.index)) for each in (starts, places, lengths)]
        restride.copy_buffers(src, dst, *lists, skipped=(count := self.output("i8", 1)))
        self.assert_equal((dst, wanted), (count, np.array([skipped])))

    def copy_indexed_within(self):
        """Any rows go to any others, and some are named twice."""
        rows = self.block((9, *self.shape()))
        read, written = self.random.integers(0, 9, (2, self.length)).astype(self.index)
        cache, wanted = self.put(rows), rows.copy()
        restride.copy_indexed(cache, cache, src_index=self.put(read), dst_index=self.put(written))
        for old, new in zip(read, written, strict=True):
            wanted[new] = rows[old]
        self.assert_equal((cache, wanted))


OPERATIONS = [
    Checks.scan,
    Checks.scan_along,
    Checks.reduce_by_key,
    Checks.unique,
    Checks.unique_by_key,
    Checks.select_if,
    Checks.select_flagged,
    Checks.select_masked,
    Checks.run_lengths,
    Checks.copy_buffers,
    Checks.copy_indexed_within,
    Checks.copy_indexed,
    Checks.copy_many,
    Checks.concat_and_split,
    Checks.fill,
    Checks.pad,
    Checks.roll,
]
