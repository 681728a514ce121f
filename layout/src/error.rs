//! The crate's one error.

use std::fmt::Display;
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

    /// Shapes, axes or regions do not fit together.
    #[error("{message}")]
    #[non_exhaustive]
    Shape { message: String },

    #[error("shape {shape:?} overflows: counts and addresses, in bytes too, must stay under 2^63")]
    #[non_exhaustive]
    Overflow { shape: Vec<usize> },

    #[error("the layout reaches address -{by}, before its buffer; add {by} to its offset")]
    #[non_exhaustive]
    NegativeAddress { by: usize },

    #[error("there is no axis {axis} in a layout of rank {rank}")]
    #[non_exhaustive]
    NoSuchAxis { axis: usize, rank: usize },

    /// An index lies outside its axis or its layout.
    #[error("{message}")]
    #[non_exhaustive]
    NoSuchIndex { message: String },

    #[error("the step of a slice, or the length of a tile, cannot be 0")]
    ZeroStep,

    #[error("no strides view {layout} as shape {to:?}; copy it to a row-major layout first")]
    #[non_exhaustive]
    NoView { layout: String, to: Vec<usize> },

    /// The ranks' boxes are not one for each, or are too many to plan.
    #[error("{message}")]
    #[non_exhaustive]
    Ranks { message: String },

    #[error("rank {rank} wants the region {region:?}, which no rank holds")]
    #[non_exhaustive]
    NotHeld { rank: usize, region: Vec<Range<usize>> },

    #[error("cannot apply {pattern:?}: {problem}")]
    #[non_exhaustive]
    Pattern { pattern: String, problem: String },

    #[error("cannot read {text:?}: {problem}")]
    #[non_exhaustive]
    Syntax { text: String, problem: String },
}

impl LayoutError {
    #[cold]
    pub(crate) fn no_such_index(message: impl Display) -> Self {
        Self::NoSuchIndex { message: message.to_string() }
    }

    #[cold]
    pub(crate) fn shape(message: impl Display) -> Self {
        Self::Shape { message: message.to_string() }
    }

    #[cold]
    pub(crate) fn ranks(message: impl Display) -> Self {
        Self::Ranks { message: message.to_string() }
    }

    pub(crate) fn count_mismatch(from: &[usize], to: &[usize]) -> Self {
        Self::shape(format_args!("shape {from:?} cannot become {to:?}: the element counts differ"))
    }

    pub(crate) fn check_ranks(ranks: usize) -> Result<(), Self> {
        if (1..=MAX_RANKS).contains(&ranks) {
            Ok(())
        } else {
            Err(Self::ranks(format_args!(
                "there are {ranks} ranks, but there must be from 1 to {MAX_RANKS}"
            )))
        }
    }

    pub(crate) fn check_per_axis(
        what: &'static str,
        given: usize,
        rank: usize,
    ) -> Result<(), Self> {
        if given == rank {
            Ok(())
        } else {
            Err(Self::shape(format_args!(
                "there are {given} {what} for {rank} axes; give one for each"
            )))
        }
    }
}
