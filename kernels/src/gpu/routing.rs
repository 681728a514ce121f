//! The twins of the headers in `cuda/routing/`.

use crate::blocks::Side;
use crate::gpu::blocks::axes::Axes;
use crate::gpu::core::index::Divisor;
use crate::gpu::pieces::lookup::LookupParams;
use crate::hardware::{MAX_SHARED, VECTOR, WARP};
use crate::kernel::Kernel;
use crate::launch::{Launch, Params};
use crate::operand::{ReadSlot, WriteSlot};
use crate::routing::{BadEntries, DenseRows, Entries, GatherSum, Grouping, Ragged, RaggedOutput};
use crate::twin::{Operands, operands, twins, words};

/// The words of each thread that copies a ragged batch.
const RAGGED_WORDS: usize = 4;

operands! {
    pub(crate) struct GroupOperands {
        keys: ReadSlot,
        order: WriteSlot,
        places: WriteSlot,
        offsets: WriteSlot,
        counts: WriteSlot,
    }
}

operands! {
    pub(crate) struct RaggedOperands {
        offsets: ReadSlot,
        rows: WriteSlot,
        padding: WriteSlot,
    }
}

operands! {
    pub(crate) struct RaggedCopyOperands {
        offsets: ReadSlot,
        src: ReadSlot,
        dst: WriteSlot,
    }
}

operands! {
    pub(crate) struct GatherSumOperands {
        src: ReadSlot,
        dst: WriteSlot,
        index: ReadSlot,
        weights: ReadSlot,
    }
}

twins! {
    pub(crate) struct EntryParams {
        count: u64,
        stride: i64,
        skips_negative: u32,
        asserts: u32,
        lookup: LookupParams,
    }

    pub(crate) struct GroupParams {
        rows: u32,
        align: u32,
        span: u32,
        key_bits: u32,
        by_align: Divisor,
        by_groups: Divisor,
        order_stride: i64,
        place_stride: i64,
        offset_stride: i64,
        keys: EntryParams,
    }

    pub(crate) struct Sequences {
        offsets: EntryParams,
        count: u64,
        length: u64,
        by_length: Divisor,
        pads_left: u64,
    }

    pub(crate) struct RaggedCopyParams {
        sequences: Sequences,
        row_words: u64,
        rounds: u64,
        to_row: Divisor,
        padding: [u64; 2],
    }

    pub(crate) struct GatherSumParams {
        row_stride: i64,
        weight_stride: i64,
        terms: EntryParams,
        axes: Axes,
    }
}

impl EntryParams {
    fn new(Entries { lookup, count, stride }: &Entries, bad: BadEntries) -> Self {
        Self {
            lookup: LookupParams::new(lookup),
            count: *count as u64,
            stride: *stride as i64,
            skips_negative: bad.skips_negative.into(),
            asserts: bad.asserts.into(),
        }
    }
}

/// How the keys of a [`Grouping`] are shared out. Each warp takes a span of them.
#[derive(Clone, Copy, Debug)]
pub struct KeyTiles {
    /// The blocks.
    pub count: usize,
    /// Those of each block. See [`Grouping::most_warps`].
    pub warps: usize,
}

impl Grouping {
    /// A block has a word for each group and warp, two more for each group, one for the end, and two for
    /// each warp that it may have.
    fn shared_bytes(&self, warps: usize) -> usize {
        ((warps + 2) * self.keys.lookup.rows + 1 + 2 * WARP) * size_of::<u32>()
    }

    /// The most warps for which a block has shared memory.
    pub fn most_warps(&self) -> usize {
        (1..=WARP)
            .rfind(|&warps| self.shared_bytes(warps) <= MAX_SHARED)
            .expect("one warp has room")
    }

    /// The launch that places the keys, or the one before it that counts them, which only several tiles
    /// need. `counts` has a word for each tile and group.
    pub fn launch(
        &self,
        places: bool,
        tiles: KeyTiles,
        counts: WriteSlot,
        params: &mut Params,
    ) -> Launch {
        let Self { keys, order, places: of_keys, offsets, .. } = self;
        let own = GroupParams {
            keys: EntryParams::new(keys, self.bad_keys),
            order_stride: order.stride as i64,
            place_stride: of_keys.stride as i64,
            offset_stride: offsets.stride as i64,
            rows: order.len as u32,
            align: self.align as u32,
            span: keys.count.div_ceil(tiles.count * tiles.warps).next_multiple_of(WARP) as u32,
            by_align: Divisor::new(self.align, 4),
            by_groups: Divisor::new(keys.lookup.rows.max(1), 4),
            key_bits: keys.lookup.rows.next_power_of_two().ilog2(),
        };
        let (keys, order, offsets) = (keys.lookup.entries, order.origin, offsets.origin);
        Launch {
            kernel: Kernel::GroupBy { places },
            blocks: tiles.count,
            threads: tiles.warps * WARP,
            shared_bytes: self.shared_bytes(tiles.warps),
            operands: GroupOperands { keys, order, places: of_keys.origin, offsets, counts }.list(),
            params: params.push(&own),
        }
    }
}

impl Ragged {
    /// It also checks the offsets. A thread that copies rows takes its words in this many `rounds`.
    pub fn launch(&self, threads: usize, rounds: usize, params: &mut Params) -> Launch {
        let sequences = Sequences {
            offsets: EntryParams::new(
                &self.offsets,
                BadEntries { skips_negative: false, asserts: true },
            ),
            count: self.count() as u64,
            length: self.length as u64,
            by_length: Divisor::new(self.length.max(1), 8),
            pads_left: self.pads_left.into(),
        };
        let (offsets, to_padded) = (self.offsets.lookup.entries, self.to_padded);
        let (kernel, blocks, operands, params) = match self.output {
            RaggedOutput::Indices { rows, padding, entry_bytes } => (
                Kernel::RaggedIndex { to_padded, entry: entry_bytes as u8 },
                self.count().div_ceil(threads),
                RaggedOperands { offsets, rows, padding }.list(),
                params.push(&sequences),
            ),
            RaggedOutput::Rows(DenseRows { src, dst, row_bytes, word, padding }) => {
                let (row_words, padding) = (row_bytes / word, words(&padding));
                let to_row = Divisor::new(row_words, 8);
                (
                    Kernel::RaggedCopy { to_padded, word: word as u8 },
                    (self.count() * row_words).div_ceil(threads * rounds * RAGGED_WORDS),
                    RaggedCopyOperands { offsets, src, dst }.list(),
                    params.push(&RaggedCopyParams {
                        sequences,
                        row_words: row_words as u64,
                        rounds: rounds as u64,
                        to_row,
                        padding,
                    }),
                )
            }
        };
        let blocks = blocks.max(self.offsets.count.div_ceil(threads));
        Launch { kernel, blocks, threads, shared_bytes: 0, operands, params }
    }
}

impl GatherSum {
    /// Each thread takes `lanes` numbers of one row, which if they are several lie side by side and are
    /// aligned. `index` is as for [`Blocks::launch`](crate::blocks::Blocks::launch).
    pub fn launch(&self, lanes: usize, threads: usize, index: u8, params: &mut Params) -> Launch {
        let (weights, weight_stride) = self.weights.unwrap_or((Side::unused(), 0));
        let own = GatherSumParams {
            axes: Axes::new(&self.axes, index),
            terms: EntryParams::new(&self.terms, self.bad_entries),
            row_stride: self.row_stride as i64,
            weight_stride: weight_stride as i64,
        };
        let (src, dst, weight, real) =
            (self.src.stored, self.dst.stored, weights.stored, self.real());
        let operands = GatherSumOperands {
            src: self.src.origin,
            dst: self.dst.origin,
            index: self.terms.lookup.entries,
            weights: weights.origin,
        };
        // More would leave few terms too few threads, and wide words too few registers.
        let takes_eight = self.terms.count > 4 && lanes * src.bits() <= 8 * VECTOR;
        let batch = if takes_eight { 8 } else { 4 };
        Launch {
            kernel: Kernel::GatherSum { src, dst, weight, real, lanes: lanes as u8, batch, index },
            blocks: (self.count() / lanes).div_ceil(threads),
            threads,
            shared_bytes: 0,
            operands: operands.list(),
            params: params.push(&own),
        }
    }
}
