//! Select and run-length encoding. As on a GPU, a marker picks positions of the input, and an
//! emitter writes something for each.

use std::ops::Range;

use super::column::{BLOCK, blocks};
use super::{Items, Simd, Threads};

/// The input that a thread marks at a time. It is still in L2 when the marks are emitted.
const CHUNK_BYTES: usize = 256 << 10;

/// The marks so far: their number, and the position of the last.
#[derive(Clone, Copy, Default)]
pub struct Marks {
    /// Their number.
    pub count: usize,
    /// The position of the last, if there is one.
    pub last: usize,
}

impl Marks {
    /// Calls `emit` with the marks before each of a block's, and its position. Gives all of them.
    #[inline(always)]
    fn each(mut self, first: usize, mut mask: u64, emit: impl Fn(Self, usize)) -> Self {
        while mask != 0 {
            let position = first + mask.trailing_zeros() as usize;
            emit(self, position);
            self = Self { count: self.count + 1, last: position };
            mask &= mask - 1;
        }
        self
    }
}

#[derive(Clone, Default)]
struct Chunk {
    masks: Vec<u64>,
    marks: Marks,
}

/// An input to compact.
#[derive(Clone, Copy)]
pub struct Input {
    /// The number of items.
    pub len: usize,
    /// The bytes that are read for each.
    pub item: usize,
    /// Whether the emitter overwrites the input, and so must run in order.
    pub is_overwritten: bool,
    /// What may share the work.
    pub threads: Threads,
}

impl Input {
    /// Out of place.
    pub fn of<T: Copy>(items: Items<T>, threads: Threads) -> Self {
        Self { len: items.len(), item: size_of::<T>(), is_overwritten: false, threads }
    }

    /// `mark` gives the mask of a block of up to 64 positions. Gives all the marks.
    #[inline]
    pub fn compact(
        self,
        mark: impl Fn(Range<usize>) -> u64 + Sync,
        emit: impl Fn(Marks, usize) + Sync + Copy,
    ) -> Marks {
        self.compact_blocks(mark, move |before, first, mask| before.each(first, mask, emit))
    }

    /// `emit` takes the marks before a block, its first position and its mask, and adds its marks.
    #[inline]
    fn compact_blocks(
        self,
        mark: impl Fn(Range<usize>) -> u64 + Sync,
        emit: impl Fn(Marks, usize, u64) -> Marks + Sync + Copy,
    ) -> Marks {
        let threads = self.threads.count(self.len.saturating_mul(self.item));
        let mut marks = Marks::default();
        if threads == 1 {
            return blocks(0..self.len)
                .fold(marks, |marks, block| emit(marks, block.start, mark(block)));
        }
        let size = (CHUNK_BYTES.min(self.threads.grain) / self.item + 1).next_multiple_of(BLOCK);
        let mut chunks = vec![Chunk::default(); 2 * threads];
        Threads::inside(|| {
            for wave in (0..self.len).step_by(size * chunks.len()) {
                let range =
                    |k: usize| self.len.min(wave + k * size)..self.len.min(wave + (k + 1) * size);
                Threads::each(&mut chunks, &|k, Chunk { masks, marks }| {
                    masks.clear();
                    masks.extend(blocks(range(k)).map(&mark));
                    let last = masks.iter().rposition(|&mask| mask != 0);
                    marks.last =
                        last.map_or(0, |b| range(k).start + b * BLOCK + masks[b].ilog2() as usize);
                    marks.count = masks.iter().map(|mask| mask.count_ones() as usize).sum();
                });
                for Chunk { marks: own, .. } in &mut chunks {
                    let last = if own.count > 0 { own.last } else { marks.last };
                    (*own, marks) = (marks, Marks { count: marks.count + own.count, last });
                }
                let emit_chunk = |k: usize, chunk: &mut Chunk| {
                    let masks = blocks(range(k)).zip(&chunk.masks);
                    masks.fold(chunk.marks, move |marks, (block, &mask)| {
                        emit(marks, block.start, mask)
                    });
                };
                match self.is_overwritten {
                    true => {
                        chunks.iter_mut().enumerate().for_each(|(k, chunk)| emit_chunk(k, chunk))
                    }
                    false => Threads::each(&mut chunks, &emit_chunk),
                }
            }
        });
        marks
    }
}

/// Writes the marked items, and gives their number. `output` may be `items`.
pub fn select<T: Copy + Sync>(
    items: Items<T>,
    output: Items<T>,
    threads: Threads,
    mark: impl Fn(Range<usize>) -> u64 + Sync,
) -> u64 {
    let input = Input { is_overwritten: items.starts_as(output), ..Input::of(items, threads) };
    let emit = move |before: Marks, first: usize, mask: u64| {
        if mask == u64::MAX {
            output.put_block(before.count, items, first);
            return Marks { count: before.count + BLOCK, last: first + BLOCK - 1 };
        }
        before.each(first, mask, |before, position| output.put(before.count, items.get(position)))
    };
    input.compact_blocks(mark, emit).count as u64
}

/// Writes the first key and the length of each run, and gives their number.
pub fn encode<T: Copy + Sync, L: Copy + Sync>(
    items: Items<T>,
    equal: impl Fn(T, T) -> bool + Sync,
    (keys, lengths): (Items<T>, Items<L>),
    narrow: impl Fn(usize) -> L + Sync + Copy,
    threads: Threads,
    simd: Simd,
) -> u64 {
    // Each head ends the run before it.
    let end_run = move |before: Marks, end| {
        lengths.put(before.count.wrapping_sub(1), narrow(end - before.last))
    };
    let all = Input::of(items, threads).compact(
        |block| items.heads(block, simd, &equal),
        move |before, position| {
            keys.put(before.count, items.get(position));
            end_run(before, position);
        },
    );
    end_run(all, items.len());
    all.count as u64
}

/// Writes the offset and the length of each run longer than one item, and gives their number.
pub fn long_runs<T: Copy + Sync, L: Copy + Sync>(
    items: Items<T>,
    equal: impl Fn(T, T) -> bool + Sync,
    (offsets, lengths): (Items<L>, Items<L>),
    narrow: impl Fn(usize) -> L + Sync + Copy,
    threads: Threads,
    simd: Simd,
) -> u64 {
    // The second item of each such run, and the first after it.
    let edges = |block: Range<usize>| {
        let follows_head =
            block.start < 2 || !equal(items.get(block.start - 2), items.get(block.start - 1));
        let heads = items.heads(block.clone(), simd, &equal);
        (heads ^ (heads << 1 | u64::from(follows_head))) & u64::MAX >> (BLOCK - block.len())
    };
    let end_run = move |before: Marks, end: usize| {
        if before.count % 2 == 1 {
            offsets.put(before.count / 2, narrow(before.last - 1));
            lengths.put(before.count / 2, narrow(end - before.last + 1));
        }
    };
    let all = Input::of(items, threads).compact(edges, end_run);
    end_run(all, items.len());
    all.count.div_ceil(2) as u64
}
