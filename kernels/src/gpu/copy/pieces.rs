//! What every mover is given, and how its thread groups become a launch.

use restride_layout::{Pair, ZipDim};
use smallvec::SmallVec;

use crate::conversion::{Conversion, Factors};
use crate::gpu::element::factors::FactorOperands;
use crate::gpu::pieces::lookup::{IndexedEnds, Indices};
use crate::kernel::{Copying, Kernel, Word};
use crate::launch::{Launch, Params};
use crate::operand::{Operand, ReadSlot, WriteSlot};
use crate::twin::{Operands, Twin, operands, twins};

/// What every copy kernel is given.
#[derive(Clone, Copy)]
pub struct Pieces<'a> {
    /// Normalised, and not empty.
    pub pair: &'a Pair,
    /// What becomes of each number.
    pub conversion: Option<&'a Conversion>,
    /// Where its factors lie, if any is a view.
    pub factors: Option<&'a Factors>,
    /// The destination's element is this many copies of the source's. See [`Pair::splat`].
    pub copies: usize,
    /// Where else each word goes.
    pub fanout: Fanout,
    /// From where the pair's offset counts. That is the start of a sector, unless a batch moves it.
    pub src: ReadSlot,
    /// The same for the destination.
    pub dst: WriteSlot,
    /// The rows, if there are several pieces.
    pub indices: Option<&'a Indices>,
    /// The threads of a block that holds several small rows.
    pub page_threads: usize,
}

/// The threads that copy one piece. A thread group is a block, unless it shares that with other rows.
pub(crate) struct ThreadGroups {
    pub kernel: Copying,
    pub count: usize,
    pub size: usize,
    pub shared_bytes: usize,
}

operands! {
    pub(crate) struct Ends {
        src: ReadSlot,
        dst: WriteSlot,
    }
}

twins! {
    /// The offsets at which each word is stored: the multiples of `step` under `last`, and `last`.
    /// The default stores it once.
    #[derive(Debug, Default, PartialEq, Eq)]
    pub struct Fanout {
        /// In bytes.
        step: u64,
        /// In bytes.
        last: u64,
    }
}

impl<'a> Pieces<'a> {
    /// One pair, whose bytes stay as they are.
    #[inline]
    pub fn plain(pair: &'a Pair, src: ReadSlot, dst: WriteSlot) -> Self {
        let (conversion, factors, indices, fanout) = Default::default();
        Self { pair, conversion, factors, copies: 1, fanout, src, dst, indices, page_threads: 0 }
    }

    pub(crate) fn word(&self) -> Word {
        let cast = self.conversion.map(|conversion| conversion.cast);
        Word { bytes: self.pair.element() as u8, copies: self.copies as u8, cast }
    }

    /// The pair's dimensions, with the strides of any factors.
    #[inline]
    pub(crate) fn dims(&self) -> impl Iterator<Item = ZipDim<5>> + Clone {
        self.pair.dims().iter().enumerate().map(|(k, &dim)| Factors::beside(self.factors, k, dim))
    }

    /// Whether all indices of dimension `k` have the same factors.
    #[inline]
    pub fn is_steady(&self, k: usize) -> bool {
        self.factors.is_none_or(|factors| factors.is_steady(k))
    }

    /// Whether each number is aligned, and has the same factors as all others.
    #[inline]
    pub fn has_plain_numbers(&self) -> bool {
        let is_aligned = |it: &Conversion| !it.cast.from.is_unaligned && !it.cast.to.is_unaligned;
        self.conversion.is_none_or(is_aligned) && self.factors.is_none_or(Factors::is_uniform)
    }

    /// The launch in which `thread_groups` copy each piece, by these parameters of their kernel.
    #[inline]
    pub(crate) fn launch<C: Twin>(
        &self,
        thread_groups: ThreadGroups,
        copy: &C,
        params: &mut Params,
    ) -> Launch {
        let ThreadGroups { kernel, count, size, shared_bytes } = thread_groups;
        match self.indices {
            Some(indices) if !kernel.mover.takes_indices() => {
                self.launch_paged(indices, thread_groups, copy, params)
            }
            _ => Launch {
                kernel: Kernel::Copy(kernel),
                blocks: count,
                threads: size,
                shared_bytes,
                operands: self.operands(kernel),
                params: params.push(copy),
            },
        }
    }

    /// The two sides, any indices, and then the factors if `kernel` scales.
    #[inline]
    pub(crate) fn operands(&self, kernel: Copying) -> SmallVec<[Operand; 8]> {
        let mut operands = match self.indices {
            Some(indices) => IndexedEnds::new(self.src, self.dst, indices).list(),
            None => Ends { src: self.src, dst: self.dst }.list(),
        };
        if kernel.scaler.is_some() {
            let [scale, offset, divisor] = self.factors.map(|all| all.origins).unwrap_or_default();
            operands.extend(FactorOperands { scale, offset, divisor }.list());
        }
        operands
    }
}

/// Evaluates `$body` with the constant `$max`: the dimensions that a kernel for `$rank` has room
/// for. Parameters take time to send, so the usual ranks have kernels of their own.
macro_rules! with_max_rank {
    ($rank:expr, $max:ident => $body:expr) => {
        match $rank {
            ..=4 => {
                const $max: usize = 4;
                $body
            }
            5..=9 => {
                const $max: usize = 9;
                $body
            }
            _ => {
                const $max: usize = 64;
                $body
            }
        }
    };
}
pub(crate) use with_max_rank;
