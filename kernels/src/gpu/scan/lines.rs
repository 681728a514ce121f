//! A scan of many lines, and the twins of `scan.cuh` and `segments.cuh`.

use restride_layout::{Dimension, PerDim, ZipDim};

use super::tiles::{Captures, Footprint, MAX_ITEM, Pace, Tiles, arena, block_scan_bytes};
use crate::gpu::core::index::{Divisor, Extent};
use crate::instance::Segments;
use crate::kernel::Kernel;
use crate::launch::{Launch, Params};
use crate::operand::{Column, ReadSlot, Slot, WriteSlot};
use crate::scratch::Scratch;
use crate::twin::{operands, twins, words};

/// The levels of `prefix.cuh`, each of which may keep a carry of its own.
const LEVELS: usize = 4;

/// Evaluates `$body` with the constant `$words`: the room for an initial value of `$item` bytes.
macro_rules! with_initial_words {
    ($item:expr, $words:ident => $body:expr) => {
        if $item <= 16 {
            const $words: usize = 2;
            $body
        } else {
            const $words: usize = $crate::gpu::MAX_ITEM / 8;
            $body
        }
    };
}
pub(crate) use with_initial_words;

/// What a scan computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Recipe {
    /// Its functions, and how a segment starts.
    pub segments: Segments,
    /// The fields of the operator.
    pub combine: Captures,
    /// Those of the equality.
    pub equal: Captures,
    /// The initial value, if the start has one, and then zeros.
    pub initial: [u8; MAX_ITEM],
}

/// A scan of each of some lines, none of which is empty.
#[derive(Clone, Debug)]
pub struct Scan {
    /// What it computes.
    pub recipe: Recipe,
    /// Those of the first line, if there are any.
    pub keys: Column<ReadSlot>,
    /// The first line's input.
    pub values: Column<ReadSlot>,
    /// As many items.
    pub output: Column<WriteSlot>,
    /// The way to the other lines in the keys, the values and the output, whose innermost dimension
    /// comes first.
    pub lines: PerDim<ZipDim<3>>,
}

operands! {
    pub(crate) struct ScanOperands {
        keys: ReadSlot,
        values: ReadSlot,
        output: WriteSlot,
        scratch: WriteSlot,
        epoch: ReadSlot,
    }
}

twins! {
    pub(crate) struct RecipeParams<const WORDS: usize> {
        combine: Captures,
        equal: Captures,
        initial: [u64; WORDS],
    }

    pub(crate) struct Lines {
        length: u64,
        by_length: Divisor,
        starts: [u64; 2],
    }

    pub(crate) struct ScanParams<const WORDS: usize> {
        keys: Extent,
        values: Extent,
        output: Extent,
        lines: Lines,
        pace: Pace,
        recipe: RecipeParams<WORDS>,
    }
}

impl Recipe {
    /// For items that are vectors of `vector` lines.
    pub(crate) fn params<const WORDS: usize>(&self, vector: usize) -> RecipeParams<WORDS> {
        let (item, mut initial) =
            (usize::from(self.segments.accumulator.operator.item), self.initial);
        (1..vector).for_each(|k| initial.copy_within(..item, k * item));
        let initial = words(&initial[..vector * item]);
        RecipeParams { combine: self.combine, equal: self.equal, initial }
    }
}

impl Lines {
    fn new(length: usize) -> Self {
        let starts = (0..u128::BITS).step_by(length).fold(0_u128, |bits, k| bits | 1 << k);
        let starts = [starts as u64, (starts >> u64::BITS) as u64];
        Self { length: length as u64, by_length: Divisor::new(length, 8), starts }
    }
}

impl Scan {
    /// The number of lines.
    pub fn line_count(&self) -> usize {
        self.lines.iter().map(|dim| dim.extent).product()
    }

    /// The dimension of the scan itself.
    #[inline]
    pub fn along(&self) -> ZipDim<3> {
        let strides = [self.keys.stride, self.values.stride, self.output.stride];
        ZipDim { extent: self.values.len, strides }
    }

    /// Its `lines`, where `vector` neighbours go as one.
    pub(crate) fn lines_of_vectors(&self, vector: usize) -> PerDim<ZipDim<3>> {
        let mut dims = self.lines.clone();
        dims.iter_mut().take(1).for_each(|dim| *dim = dim.step_by(vector));
        dims
    }

    /// The number of items in all lines.
    pub fn item_count(&self) -> usize {
        self.line_count() * self.values.len
    }

    /// Whether the output's neighbouring items belong to different lines.
    pub fn lines_interleave(&self) -> bool {
        self.lines.first().is_some_and(|dim| dim.sides().dst < self.output.stride.abs())
    }

    /// Whether it has one line, or dense ones that lie end to end.
    pub fn is_one_column(&self) -> bool {
        let along = self.along();
        match self.lines[..] {
            [] => true,
            [across] => {
                along.strides[1..] == [self.values.item as isize; 2]
                    && along.merge(across).is_some()
            }
            _ => false,
        }
    }

    /// What a block keeps in shared memory, where it is one column.
    pub fn footprint(&self) -> Footprint {
        let running = self.recipe.segments.accumulator.running_bytes();
        let fixed = arena([LEVELS * running, block_scan_bytes(running)]);
        Footprint { items: [self.keys.item, self.values.item], entry: 0, fixed }
    }

    /// The launch where it is one column, which allocates what it needs of `scratch`.
    pub fn launch(&self, tiles: &Tiles, params: &mut Params, scratch: &mut Scratch) -> Launch {
        debug_assert!(self.is_one_column());
        let (segments, has_lines) = (self.recipe.segments, !self.lines.is_empty());
        let kernel = Kernel::Scan { segments, per_thread: tiles.per_thread as u8, has_lines };
        let whole = |first: Extent| Extent { length: self.item_count() as u64, ..first };
        let lookback = scratch.alloc_tagged(tiles.lookback(segments.accumulator.running_bytes()));
        with_initial_words!(self.values.item, WORDS => {
            let own = ScanParams::<WORDS> {
                keys: whole(self.keys.into()),
                values: whole(self.values.into()),
                output: whole(self.output.into()),
                lines: Lines::new(self.values.len),
                pace: tiles.pace(),
                recipe: self.recipe.params(1),
            };
            tiles.launch((kernel, self.footprint()), self.operands(lookback), &own, params)
        })
    }

    pub(crate) fn operands(&self, lookback: WriteSlot) -> ScanOperands {
        ScanOperands {
            keys: self.keys.origin,
            values: self.values.origin,
            output: self.output.origin,
            scratch: lookback,
            epoch: Slot::Epoch.into(),
        }
    }
}
