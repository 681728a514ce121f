//! The twins of `table.cuh`: how many pieces a launch of the list kernel holds.

use smallvec::SmallVec;

use super::list::{Listed, Shape, THREADS, narrowest};
use crate::conversion::Cast;
use crate::gpu::core::index::{DependentLaunch, Offsets};
use crate::kernel::{Kernel, Table};
use crate::launch::{Launch, Params};
use crate::operand::{Operand, Slot};
use crate::twin::{as_words, padded, twins};

/// The driver queues an upload of up to this many bytes without a wait, whatever memory they are in.
pub(crate) const MOST_TABLE_BYTES: usize = 64 << 10;
/// A piece shares its shape if that is among the latest this many.
const REMEMBERED_SHAPES: usize = 30;

/// Evaluates `$body` with the room of the smallest kernel that holds the pieces and the shapes.
macro_rules! with_capacity {
    ($counts:expr, $pieces:ident, $shapes:ident => $body:expr, $otherwise:expr) => {
        with_capacity!(@ $counts, $pieces, $shapes, $body, $otherwise; (4, 4) (30, 30) (128, 4))
    };
    (@ $counts:expr, $pieces:ident, $shapes:ident, $body:expr, $otherwise:expr;
        $(($most_pieces:literal, $most_shapes:literal))*) => {
        match $counts {
            $((pieces, shapes) if pieces <= $most_pieces && shapes <= $most_shapes => {
                const $pieces: usize = $most_pieces;
                const $shapes: usize = $most_shapes;
                $body
            })*
            _ => $otherwise,
        }
    };
}
pub(crate) use with_capacity;

twins! {
    pub(crate) struct ListOperands<const MAX_PIECES: usize> {
        ends: [Offsets; MAX_PIECES],
    }

    pub(crate) struct ListParams<const MAX_PIECES: usize, const MAX_SHAPES: usize> {
        dependent_launch: DependentLaunch,
        count: u64,
        entries: [Entry; MAX_PIECES],
        shapes: [Shape; MAX_SHAPES],
    }

    pub(crate) struct TableOperands {
        table: u64,
    }

    pub(crate) struct TableParams {
        dependent_launch: DependentLaunch,
        count: u32,
        shapes: u32,
    }

    pub(crate) struct Entry {
        end_block: u32,
        items: u32,
        shape: u32,
    }
}

/// The pieces of one launch.
pub struct Tabled<'a> {
    pieces: &'a [Listed],
    entries: Vec<Entry>,
    shapes: Vec<Shape>,
    blocks: usize,
}

impl<'a> Tabled<'a> {
    /// Takes as many of `pieces` as one table holds, in the kernel's parameters or else in memory.
    /// `None` if none is left.
    pub fn take(pieces: &mut &'a [Listed], is_in_memory: bool) -> Option<Self> {
        let (mut entries, mut shapes, mut blocks) = (Vec::new(), Vec::new(), 0);
        for piece in *pieces {
            let mut latest = shapes.iter().enumerate().rev().take(REMEMBERED_SHAPES);
            let place = latest.find(|(_, shape)| **shape == piece.shape).map(|(place, _)| place);
            let counts = (entries.len() + 1, shapes.len() + usize::from(place.is_none()));
            if !if is_in_memory { fits_in_memory(counts) } else { fits_in_params(counts) } {
                break;
            }
            let place = place.unwrap_or_else(|| {
                shapes.push(piece.shape);
                shapes.len() - 1
            });
            blocks += piece.blocks;
            let (end_block, items, shape) = (blocks as u32, piece.items as u32, place as u32);
            entries.push(Entry { end_block, items, shape });
        }
        let pieces = pieces.split_off(..entries.len()).filter(|taken| !taken.is_empty())?;
        Some(Self { pieces, entries, shapes, blocks })
    }

    /// All its pieces have this cast. A sibling follows a launch of this kernel or the interleave
    /// kernel, and may run beside that.
    pub fn launch(self, cast: Option<Cast>, is_sibling: bool, params: &mut Params) -> Launch {
        let Self { pieces, entries, shapes, blocks } = self;
        let (dependent_launch, count) =
            (DependentLaunch { is_sibling: is_sibling.into() }, entries.len());
        let mut operands = SmallVec::with_capacity(2 * count);
        pieces.iter().for_each(|piece| operands.extend_from_slice(&piece.ends));

        let (table, params) = with_capacity!((count, shapes.len()), PIECES, SHAPES => {
            operands.resize(2 * PIECES, Operand::default());
            let (count, entries, shapes) = (count as u64, padded(entries), padded(shapes));
            let list = ListParams::<PIECES, SHAPES> { dependent_launch, count, entries, shapes };
            (Table::InParams { pieces: PIECES as u8, shapes: SHAPES as u8 }, params.push(&list))
        }, {
            let constants = as_words(&shapes).chain(as_words(&entries));
            operands.extend(constants.map(|word| Operand { slot: Slot::Null, offset: word as isize }));
            let (count, shapes) = (count as u32, shapes.len() as u32);
            (Table::InMemory, params.push(&TableParams { dependent_launch, count, shapes }))
        });
        let kernel = Kernel::List { word: narrowest(cast), table };
        Launch { kernel, blocks, threads: THREADS, shared_bytes: 0, operands, params }
    }
}

fn fits_in_params(counts: (usize, usize)) -> bool {
    with_capacity!(counts, _PIECES, _SHAPES => true, false)
}

fn fits_in_memory((pieces, shapes): (usize, usize)) -> bool {
    let per_piece = size_of::<Offsets>() + size_of::<Entry>();
    pieces * per_piece + shapes * size_of::<Shape>() <= MOST_TABLE_BYTES
}
