//! The crate's one error.

use std::ops::Range;

use crate::rank::MAX_RANK;

/// The most ranks of an exchange.
const MAX_RANKS: usize = 1 << 17;

/// Why a layout could not be made.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its fields are")]
pub enum LayoutError {
    #[error("rank {rank} is over the limit of {MAX_RANK}")]
    #[non_exhaustive]
    RankTooHigh { rank: usize },

    #[error("the shape has {extents} extents but there are {strides} strides; give one per axis")]
    #[non_exhaustive]
    RankMismatch { extents: usize, strides: usize },

    #[error("shape {shape:?} overflows: counts and addresses, in bytes too, must stay under 2^63")]
    #[non_exhaustive]
    Overflow { shape: Vec<usize> },

    #[error("the layout reaches address -{by}, before its buffer; add {by} to its offset")]
    #[non_exhaustive]
    NegativeAddress { by: usize },

    #[error("there is no axis {axis} in a layout of rank {rank}")]
    #[non_exhaustive]
    NoSuchAxis { axis: usize, rank: usize },

    #[error("index {index} is outside axis {axis}, of extent {extent}")]
    #[non_exhaustive]
    NoSuchIndex { index: usize, axis: usize, extent: usize },

    #[error("there is no element number {number} in a layout of {len}")]
    #[non_exhaustive]
    NoSuchElement { number: usize, len: usize },

    #[error(
        "a region of rank {given} cannot meet something of rank {wanted}; give one range per axis"
    )]
    #[non_exhaustive]
    RegionRank { given: usize, wanted: usize },

    #[error("axes {axes:?} must name each of the {rank} axes once")]
    #[non_exhaustive]
    NotAPermutation { axes: Vec<usize>, rank: usize },

    #[error("axis {axis} has extent {extent}, and only an extent of 1 can be squeezed")]
    #[non_exhaustive]
    NotSqueezable { axis: usize, extent: usize },

    #[error("a diagonal needs two different axes, but both are {axis}")]
    #[non_exhaustive]
    SameAxis { axis: usize },

    #[error("the step of a slice, or the length of a tile, cannot be 0")]
    ZeroStep,

    #[error(
        "shape {from:?} does not broadcast to {to:?}: matched from the last axis, \
         each extent must be equal or 1"
    )]
    #[non_exhaustive]
    ShapeMismatch { from: Vec<usize>, to: Vec<usize> },

    #[error("shape {from:?} cannot become {to:?}: the element counts differ")]
    #[non_exhaustive]
    CountMismatch { from: Vec<usize>, to: Vec<usize> },

    #[error("no strides view {layout} as shape {to:?}; copy it to a row-major layout first")]
    #[non_exhaustive]
    NoView { layout: String, to: Vec<usize> },

    #[error("the shapes {first:?} and {second:?} must be the same")]
    #[non_exhaustive]
    ShapesDiffer { first: Vec<usize>, second: Vec<usize> },

    #[error("there are {given} {what} for {rank} axes; give one for each")]
    #[non_exhaustive]
    NotOnePerAxis { what: &'static str, given: usize, rank: usize },

    #[error("piece {position} has shape {shape:?}, but must have {whole:?} apart from axis {axis}")]
    #[non_exhaustive]
    PartShape { position: usize, shape: Vec<usize>, whole: Vec<usize>, axis: usize },

    #[error("the pieces add up to {total} on axis {axis}, but the whole has {extent}")]
    #[non_exhaustive]
    PartsTotal { total: usize, axis: usize, extent: usize },

    #[error("shape {inner:?}, with {before:?} before it, does not fit into shape {outer:?}")]
    #[non_exhaustive]
    DoesNotFit { inner: Vec<usize>, outer: Vec<usize>, before: Vec<usize> },

    #[error("axis {axis} of the source is empty, so only a constant can pad it")]
    #[non_exhaustive]
    NothingToExtend { axis: usize },

    #[error("there are {ranks} ranks, but there must be from 1 to {MAX_RANKS}")]
    #[non_exhaustive]
    RankCount { ranks: usize },

    #[error(
        "there are {held} boxes before and {wanted} after, and this is rank {rank}; give both for \
         each rank, and an empty one where it has nothing"
    )]
    #[non_exhaustive]
    NotOnePerRank { held: usize, wanted: usize, rank: usize },

    #[error("rank {rank} wants the region {region:?}, which no rank holds")]
    #[non_exhaustive]
    NotHeld { rank: usize, region: Vec<Range<usize>> },

    #[error("the ranks' boxes cross in too many ways to plan; give each element fewer holders")]
    TangledBoxes,

    #[error("cannot apply {pattern:?}: {problem}")]
    #[non_exhaustive]
    Pattern { pattern: String, problem: String },

    #[error("cannot read {text:?}: {problem}")]
    #[non_exhaustive]
    Syntax { text: String, problem: String },
}

impl LayoutError {
    pub(crate) fn check_ranks(ranks: usize) -> Result<(), Self> {
        if (1..=MAX_RANKS).contains(&ranks) { Ok(()) } else { Err(Self::RankCount { ranks }) }
    }

    pub(crate) fn check_per_axis(
        what: &'static str,
        given: usize,
        rank: usize,
    ) -> Result<(), Self> {
        if given == rank { Ok(()) } else { Err(Self::NotOnePerAxis { what, given, rank }) }
    }
}
