//! What becomes of each number of a copy, however the data moves.

use std::fmt;
use std::hash::{Hash, Hasher};

use restride_layout::{Dim, Dimension, Zip, ZipDim};

use crate::dtype::Dtype;
use crate::operand::ReadSlot;
use crate::wide::Wide;

/// One of something for the scale, the offset and the divisor, in that order.
pub type PerFactor<T> = [T; 3];

/// How numbers lie in memory. See `format.cuh`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Format {
    /// Their type.
    pub dtype: Dtype,
    /// Whether the bytes of each are in the other order.
    pub is_swapped: bool,
    /// Whether their addresses are no multiples of their size. Only a GPU cares.
    pub is_unaligned: bool,
}

impl Format {
    /// Numbers that are aligned.
    pub fn new(dtype: Dtype, is_swapped: bool) -> Self {
        Self { dtype, is_swapped: is_swapped && dtype.size() > 1, is_unaligned: false }
    }

    /// The same numbers, of which one lies `misalignment` bytes past the start of a sector.
    pub fn misaligned(self, misalignment: usize) -> Self {
        Self { is_unaligned: !misalignment.is_multiple_of(self.dtype.size()), ..self }
    }
}

/// The two ends of a conversion.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cast {
    /// The source's numbers.
    pub from: Format,
    /// The destination's.
    pub to: Format,
    /// Whether a finite number that is too large for an fp8 destination becomes NaN or infinity, and
    /// not the largest number. It is false for any other destination.
    pub overflows: bool,
}

/// Where a scale, an offset or a divisor comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FactorKind {
    /// Nowhere: its step is skipped.
    Absent,
    /// The plan.
    Constant,
    /// Memory, which is read when the copy runs.
    View(Format),
}

/// Each number becomes `(x * scale + offset) / divisor`, and then the nearest of the destination's type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Conversion {
    /// The types.
    pub cast: Cast,
    /// Where each factor comes from.
    pub kinds: PerFactor<FactorKind>,
    /// Those that are constants.
    pub constants: PerFactor<Wide>,
}

/// The type in which the steps of a conversion round. It prints as its name in the kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Precision {
    /// `f32`.
    Single,
    /// `f64`.
    Double,
    /// [`Wide`].
    Wide,
}

impl fmt::Display for Precision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["f32", "f64", "Wide"][*self as usize])
    }
}

/// The places of the factors among the operands of an iteration space, which they lead.
pub const FACTORS: PerFactor<usize> = [0, 1, 2];

/// Where the factors that are views lie, beside a normalised pair. Offsets count bytes.
#[derive(Clone, Debug)]
pub struct Factors {
    /// Those of the pair's index zero.
    pub origins: PerFactor<ReadSlot>,
    /// From one number of the pair's element to the next.
    pub lane: PerFactor<isize>,
    /// The [`FACTORS`], the source and the destination, along the pair's dimensions.
    pub space: Zip<5>,
}

impl Factors {
    /// The transpose kernel follows factors that vary through at most this many dimensions.
    pub const MAX_TILED_RANK: usize = 9;

    /// The factors' strides along dimension `k`.
    pub fn strides(&self, k: usize) -> PerFactor<isize> {
        self.space.dims().get(k).map_or([0; 3], |dim| dim.of(FACTORS).strides)
    }

    /// Dimension `k` of a copy with or without factors, whose sides have `dim`.
    #[inline]
    pub(crate) fn beside(factors: Option<&Self>, k: usize, dim: Dim) -> ZipDim<5> {
        let [scale, offset, divisor] = factors.map_or([0; 3], |factors| factors.strides(k));
        ZipDim { extent: dim.extent, strides: [scale, offset, divisor, dim.src, dim.dst] }
    }

    /// Whether all indices of dimension `k` have the same factors.
    pub fn is_steady(&self, k: usize) -> bool {
        self.strides(k) == [0; 3]
    }

    /// Whether all numbers do.
    pub fn is_uniform(&self) -> bool {
        self.lane == [0; 3] && (0..self.space.dims().len()).all(|k| self.is_steady(k))
    }
}

impl Conversion {
    /// The type in which each step rounds, if there are steps: the narrowest that holds every value of
    /// both types.
    pub fn real(&self) -> Option<Precision> {
        let needs = |Format { dtype, .. }| match dtype {
            Dtype::I64 | Dtype::U64 => Precision::Wide,
            Dtype::I32 | Dtype::U32 | Dtype::F64 | Dtype::C128 => Precision::Double,
            _ => Precision::Single,
        };
        (self.kinds != [FactorKind::Absent; 3])
            .then(|| needs(self.cast.from).max(needs(self.cast.to)))
    }

    /// Whether each number keeps its bits, in whatever order of bytes.
    pub fn keeps_bits(&self) -> bool {
        let (from, to) = (self.cast.from.dtype, self.cast.to.dtype);
        let only_sign_differs = from.size() == to.size() && from.is_integer() && to.is_integer();
        // Any byte may be a bool of the source, but one that is written is 0 or 1.
        self.real().is_none() && ((from == to && to != Dtype::Bool) || only_sign_differs)
    }
}

/// Plans are kept under the bits of what they were made for.
impl Hash for Conversion {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.cast, self.kinds, self.constants.map(|it| [it.high, it.low].map(f64::to_bits)))
            .hash(state);
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let unaligned = if self.is_unaligned { "unaligned " } else { "" };
        let swapped = if self.is_swapped { "byte-swapped " } else { "" };
        write!(f, "{unaligned}{swapped}{}", self.dtype)
    }
}

impl fmt::Display for Conversion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} to {}", self.cast.from, self.cast.to)?;
        if let Some(real) = self.real() {
            f.write_str(",")?;
            for (k, step) in ["times", "plus", "over"].into_iter().enumerate() {
                match self.kinds[k] {
                    FactorKind::Absent => {}
                    FactorKind::Constant => write!(f, " {step} {}", self.constants[k])?,
                    FactorKind::View(format) => write!(f, " {step} a view of {format}")?,
                }
            }
            write!(
                f,
                " in {}",
                if real == Precision::Wide { "pairs of f64".into() } else { real.to_string() }
            )?;
        }
        f.write_str(if self.cast.overflows { ", not saturating" } else { "" })
    }
}
