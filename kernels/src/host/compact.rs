//! Select and run-length encoding. As on a GPU, a marker picks positions of the input, and an
//! emitter writes something for each.

use std::ops::Range;

use super::column::{
    BLOCK, Items, Of, Unsigned, Width, blocks, put_count, with_unsigned, with_width,
};
use super::marks::Marking;
use super::simd::Simd;
use super::threads::Threads;
use crate::gpu::Compact;
use crate::instance::{Emitter, Marker};
use crate::operand::{Addresses, Column};

/// The input that a thread marks at a time. It is still in L2 when the marks are emitted.
const CHUNK_BYTES: usize = 256 << 10;
/// The same for a thread that works alone, and the most blocks that it has masks for.
const BATCH_BYTES: usize = 4 << 10;
const MOST_BLOCKS: usize = 32;

/// Runs a compaction. `function` is the twin of its marker's, if that has one.
///
/// # Safety
///
/// Its columns must lie at these addresses of the host, and be used by nothing else. Its keys must
/// suit `function`. An output may meet no other column, but may be its own input.
pub unsafe fn compact(
    work: &Compact,
    function: Option<&dyn Marking>,
    at: &Addresses<'_>,
    threads: Threads,
    simd: Simd,
) {
    let [keys, values, bitmask] = [work.keys, work.values, work.bitmask].map(|c| at.column(c));
    let [first, second] = work.outputs.map(|column| at.column(column));
    // SAFETY: the caller answers for the columns, and each is taken at its own width.
    unsafe {
        let mark: Mark<'_> = match (work.marker, function) {
            (Marker::SetBits, _) => &|range, masks| {
                for (mask, block) in masks.iter_mut().zip(blocks(range)) {
                    *mask = set_bits(Items::typed(bitmask), work.bit_offset, block);
                }
            },
            (Marker::LongRunEdges(_), Some(heads)) => &move |range: Range<usize>, masks| {
                let mut before = [1];
                if range.start > 0 {
                    heads.mark(&keys, range.start - 1..range.start, simd, &mut before);
                }
                heads.mark(&keys, range.clone(), simd, masks);
                to_long_run_edges(masks, before[0], range);
            },
            (_, Some(function)) => &move |range, masks| function.mark(&keys, range, simd, masks),
            (_, None) => unreachable!("this marker has a function"),
        };
        let item = if work.emitter == Emitter::Values { values.item } else { keys.item };
        let input = Input { len: work.positions(), item, is_overwritten: false, threads, mark };
        let count = match work.emitter {
            Emitter::Values => with_width!(item, w => input.select(Moved::new(values, second, w))),
            Emitter::Items if values.item == 0 => {
                with_width!(item, w => input.select(Moved::new(keys, first, w)))
            }
            Emitter::Items => with_width!(item, k => with_width!(values.item, v => {
                input.select_both(Moved::new(keys, first, k), Moved::new(values, second, v))
            })),
            Emitter::Positions => {
                let positions = Items::<Of<u64>>::typed(first);
                input
                    .emit(move |before, position| positions.put(before.count, position as u64))
                    .count
            }
            Emitter::Coordinates => {
                unreachable!("the host unravels positions in a step of its own")
            }
            Emitter::KeysAndLengths(size) => with_width!(item, w => with_unsigned!(size, L => {
                input.encode::<_, L>(Moved::new(keys, first, w), Items::typed(second))
            })),
            Emitter::OffsetsAndLengths(size) => with_unsigned!(size, L => {
                input.long_runs::<L>(Items::typed(first), Items::typed(second))
            }),
        };
        put_count(at.of(work.count), count as u64);
    }
}

/// The bits of a block, where bit `offset` of the dense `mask` is the first item's.
fn set_bits(mask: Items<Of<u8>>, offset: usize, block: Range<usize>) -> u64 {
    let (first, end) = (offset + block.start, offset + block.end);
    let bytes = if first / 8 + size_of::<u128>() <= mask.len() {
        // SAFETY: the mask has these bytes. The compiler makes one load of them.
        u128::from_le_bytes(std::array::from_fn(|k| unsafe { mask.as_dense().read(first / 8 + k) }))
    } else {
        (first / 8..end.div_ceil(8)).rfold(0, |bits, k| bits << 8 | u128::from(mask.get(k)))
    };
    (bytes >> (first % 8) & ((1 << block.len()) - 1)) as u64
}

/// Replaces the heads of runs by the second item of each that has one, and the first item after it.
/// `follows_head` is 1 if the item before the range is a head, or missing.
fn to_long_run_edges(masks: &mut [u64], mut follows_head: u64, range: Range<usize>) {
    for (mask, block) in masks.iter_mut().zip(blocks(range)) {
        let (heads, existing) = (*mask, u64::MAX >> (BLOCK - block.len()));
        *mask = (heads ^ (heads << 1 | follows_head)) & existing;
        follows_head = heads >> (BLOCK - 1);
    }
}

/// Fills a mask for each block of a range that is not empty.
type Mark<'a> = &'a (dyn Fn(Range<usize>, &mut [u64]) + Sync);

/// Takes a range, its masks and the marks before it, and adds its marks.
type Emit<'a> = &'a (dyn Fn(Range<usize>, &[u64], Marks) -> Marks + Sync);

/// An input, and the output for those of its items that are marked.
#[derive(Clone, Copy)]
struct Moved<W> {
    from: Items<W>,
    to: Items<W>,
}

impl<W: Width> Moved<W> {
    unsafe fn new(from: Column<u64>, to: Column<u64>, width: W) -> Self {
        // SAFETY: the caller answers for the columns.
        unsafe { Self { from: Items::new(from, width), to: Items::new(to, width) } }
    }

    fn is_in_place(self) -> bool {
        self.from.starts_as(self.to)
    }

    #[inline(always)]
    fn append(self, before: Marks, position: usize) {
        self.to.put(before.count, self.from.get(position));
    }
}

/// The marks so far: their number, and the position of the last.
#[derive(Clone, Copy, Default)]
struct Marks {
    count: usize,
    last: usize,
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
struct Input<'a> {
    len: usize,
    /// The bytes that are read for each position.
    item: usize,
    /// Whether the emitter overwrites the input, and so must run in order.
    is_overwritten: bool,
    threads: Threads,
    mark: Mark<'a>,
}

/// Each emitter gives the count.
impl Input<'_> {
    #[inline(never)]
    fn select<W: Width>(self, items: Moved<W>) -> usize {
        let emit = move |before: Marks, first: usize, mask: u64| {
            if mask == u64::MAX {
                items.to.put_block(before.count, items.from, first);
                return Marks { count: before.count + BLOCK, last: first + BLOCK - 1 };
            }
            before.each(first, mask, |before, position| items.append(before, position))
        };
        Self { is_overwritten: items.is_in_place(), ..self }.emit_blocks(emit).count
    }

    #[inline(never)]
    fn select_both<K: Width, V: Width>(self, keys: Moved<K>, values: Moved<V>) -> usize {
        let is_overwritten = keys.is_in_place() || values.is_in_place();
        let all = Self { is_overwritten, ..self }.emit(move |before, position| {
            keys.append(before, position);
            values.append(before, position);
        });
        all.count
    }

    /// Takes the heads of runs, of which each ends the run before it.
    #[inline(never)]
    fn encode<W: Width, L: Unsigned>(self, keys: Moved<W>, lengths: Items<Of<L>>) -> usize {
        let end_run = move |before: Marks, end| {
            lengths.put(before.count.wrapping_sub(1), L::truncate(end - before.last));
        };
        let all = self.emit(move |before, position| {
            keys.append(before, position);
            end_run(before, position);
        });
        end_run(all, self.len);
        all.count
    }

    /// Takes the edges of long runs, which open and close them by turns.
    #[inline(never)]
    fn long_runs<L: Unsigned>(self, offsets: Items<Of<L>>, lengths: Items<Of<L>>) -> usize {
        let end_run = move |before: Marks, end: usize| {
            if before.count % 2 == 1 {
                offsets.put(before.count / 2, L::truncate(before.last - 1));
                lengths.put(before.count / 2, L::truncate(end - before.last + 1));
            }
        };
        let all = self.emit(end_run);
        end_run(all, self.len);
        all.count.div_ceil(2)
    }

    /// `emit` takes the marks before each, and its position. Gives all the marks.
    #[inline]
    fn emit(self, emit: impl Fn(Marks, usize) + Sync + Copy) -> Marks {
        self.emit_blocks(move |before, first, mask| before.each(first, mask, emit))
    }

    /// `emit` takes the marks before a block, its first position and its mask, and adds its marks.
    #[inline]
    fn emit_blocks(self, emit: impl Fn(Marks, usize, u64) -> Marks + Sync + Copy) -> Marks {
        let emit_all = move |range: Range<usize>, masks: &[u64], before: Marks| {
            blocks(range)
                .zip(masks)
                .fold(before, move |marks, (block, &mask)| emit(marks, block.start, mask))
        };
        match self.threads.count(self.len.saturating_mul(self.item)) {
            1 => self.in_order(&emit_all),
            threads => self.in_waves(threads, &emit_all),
        }
    }

    /// One thread marks a few blocks at a time, and emits them while they are in L1.
    fn in_order(self, emit: Emit<'_>) -> Marks {
        let mut masks = [0; MOST_BLOCKS];
        let size = (BATCH_BYTES / self.item / BLOCK).clamp(1, MOST_BLOCKS) * BLOCK;
        (0..self.len).step_by(size).fold(Marks::default(), |before, first| {
            let range = first..self.len.min(first + size);
            let masks = &mut masks[..range.len().div_ceil(BLOCK)];
            (self.mark)(range.clone(), masks);
            emit(range, masks, before)
        })
    }

    /// The threads mark a chunk or two each, learn the marks before them, and then emit them.
    fn in_waves(self, threads: usize, emit: Emit<'_>) -> Marks {
        let size = (CHUNK_BYTES.min(self.threads.grain) / self.item + 1).next_multiple_of(BLOCK);
        let (mut chunks, mut marks) = (vec![Chunk::default(); 2 * threads], Marks::default());
        Threads::inside(|| {
            for wave in (0..self.len).step_by(size * chunks.len()) {
                let range =
                    |k: usize| self.len.min(wave + k * size)..self.len.min(wave + (k + 1) * size);
                Threads::each(&mut chunks, &|k, Chunk { masks, marks }| {
                    masks.resize(range(k).len().div_ceil(BLOCK), 0);
                    if !masks.is_empty() {
                        (self.mark)(range(k), masks);
                    }
                    let last = masks.iter().rposition(|&mask| mask != 0);
                    marks.last =
                        last.map_or(0, |b| range(k).start + b * BLOCK + masks[b].ilog2() as usize);
                    marks.count = masks.iter().map(|mask| mask.count_ones() as usize).sum();
                });
                for Chunk { marks: own, .. } in &mut chunks {
                    let last = if own.count > 0 { own.last } else { marks.last };
                    (*own, marks) = (marks, Marks { count: marks.count + own.count, last });
                }
                let emit_chunk =
                    |k, chunk: &mut Chunk| _ = emit(range(k), &chunk.masks, chunk.marks);
                if self.is_overwritten {
                    chunks.iter_mut().enumerate().for_each(|(k, chunk)| emit_chunk(k, chunk));
                } else {
                    Threads::each(&mut chunks, &emit_chunk);
                }
            }
        });
        marks
    }
}
