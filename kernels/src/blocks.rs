//! Work on numbers that have a scale for each block, or only 4 bits each. The host and a GPU take the
//! same description. Its strides count elements.

use std::fmt;
use std::hash::{Hash, Hasher};

use smallvec::SmallVec;

use crate::conversion::Format;
use crate::dtype::{Dtype, Nibble};
use crate::operand::{Operand, ReadSlot, WriteSlot};

/// The most axes of some [`Blocks`].
pub const MAX_AXES: usize = 8;

/// The places of the operands in [`Axis::strides`]. The first two move with each index.
pub const SRC: usize = 0;
/// See [`SRC`].
pub const DST: usize = 1;
/// This one and the next move with each block.
pub const SCALES: usize = 2;
/// See [`Blocks::beside`].
pub const BESIDE: usize = 3;

/// An axis that is cut into blocks, of which the last may be shorter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Axis {
    /// The number of indices.
    pub extent: usize,
    /// The indices of a block. It is at most the extent.
    pub block: usize,
    /// Those of [`SRC`], [`DST`], [`SCALES`] and [`BESIDE`].
    pub strides: [isize; 4],
}

impl Axis {
    /// One index.
    pub const ONCE: Self = Self { extent: 1, block: 1, strides: [0; 4] };

    /// The number of blocks.
    pub fn blocks(&self) -> usize {
        self.extent.div_ceil(self.block)
    }

    /// The axis that counts parts of this length. Those must be whole blocks, unless there is only one.
    pub(crate) fn in_parts_of(&self, length: usize) -> Self {
        let steps = [length, length, length / self.block, length / self.block];
        let strides = std::array::from_fn(|k| self.strides[k].wrapping_mul(steps[k] as isize));
        Self { extent: self.extent.div_ceil(length), block: 1, strides }
    }

    /// The offset of an index in each operand.
    #[inline]
    pub fn offsets(&self, index: usize) -> [isize; 4] {
        let steps = [index, index, index / self.block, index / self.block];
        std::array::from_fn(|k| self.strides[k] * steps[k] as isize)
    }
}

/// The type of a side's numbers. It prints for people.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stored {
    /// Real numbers of whole bytes.
    Number(Format),
    /// Two to a byte, with the first in the low half.
    Nibble(Nibble),
}

impl Stored {
    /// The scale of a block brings its largest magnitude to this. Only types to quantise to have one.
    pub fn largest(self) -> Option<f32> {
        match self {
            Self::Number(Format { dtype: Dtype::F8E4M3, .. }) => Some(448.0),
            Self::Number(Format { dtype: Dtype::F8E5M2, .. }) => Some(57344.0),
            Self::Number(Format { dtype: Dtype::I8, .. }) => Some(127.0),
            Self::Nibble(Nibble::E2M1) => Some(6.0),
            Self::Nibble(Nibble::I4) => Some(7.0),
            _ => None,
        }
    }

    /// Whether its numbers have no fractions.
    pub fn is_whole(self) -> bool {
        match self {
            Self::Number(Format { dtype, .. }) => dtype.is_integer() || dtype == Dtype::Bool,
            Self::Nibble(nibble) => nibble != Nibble::E2M1,
        }
    }

    /// The bits of a number.
    pub fn bits(self) -> usize {
        match self {
            Self::Number(format) => 8 * format.dtype.size(),
            Self::Nibble(_) => 4,
        }
    }
}

impl fmt::Display for Stored {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(format) => format.dtype.fmt(f),
            Self::Nibble(nibble) => nibble.fmt(f),
        }
    }
}

/// Where nibbles lie, if the words that hold them have gaps along the packed axis.
///
/// No one stride describes such an axis. So an element's *place* has its index on that axis in the low
/// bits, and the offset that the other axes give above those. Places are strided, and any view of a
/// layout works on them. The default is for places that are plain offsets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Packing {
    /// The bits of a place that count along the packed axis.
    pub index_bits: u32,
    /// A word holds 2 to the power of this many nibbles.
    pub word_bits: u32,
    /// The nibbles from one word of that axis to the next.
    pub word_stride: isize,
}

impl Packing {
    /// The nibbles from index zero to a place.
    #[inline(always)]
    pub fn offset(self, place: isize) -> isize {
        let index = place & ((1 << self.index_bits) - 1);
        let (word, lane) = (index >> self.word_bits, index & ((1 << self.word_bits) - 1));
        (place >> self.index_bits) + word * self.word_stride + lane
    }
}

/// The source or the destination.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Side<Slot> {
    /// Where index zero is.
    pub origin: Slot,
    /// Its type.
    pub stored: Stored,
    /// Only nibbles have any but the default.
    pub packing: Packing,
}

impl<Slot: Default> Side<Slot> {
    /// One that a pass does not use.
    pub fn unused() -> Self {
        let stored = Stored::Number(Format::new(Dtype::F32, false));
        Self { origin: Slot::default(), stored, packing: Packing::default() }
    }
}

/// cuBLAS's layout of a matrix of scales, in tiles of 128 rows by 4 columns. A scale's place then has its
/// row above [`Tiles::COLUMN_BITS`] bits for its column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tiles {
    /// The tiles that lie side by side.
    pub across: usize,
    /// The stride of the flat array that holds them.
    pub stride: isize,
}

impl Tiles {
    /// The rows and the columns of a tile.
    pub const SHAPE: [usize; 2] = [128, 4];
    /// See the type.
    pub const COLUMN_BITS: u32 = 32;

    /// The scales from the first to a place.
    #[inline(always)]
    pub fn offset(self, place: isize) -> isize {
        let (row, column) = (place >> Self::COLUMN_BITS, place & ((1 << Self::COLUMN_BITS) - 1));
        let tile = (row >> 7) * self.across as isize + (column >> 2);
        (512 * tile + 16 * (row & 31) + 4 * (row >> 5 & 3) + (column & 3)) * self.stride
    }
}

/// A scale for each block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scales {
    /// Where the first is. Only [`Pass::Scales`] and [`Pass::Fused`] write there.
    pub origin: Operand,
    /// One of [`Scales::DTYPES`]. They are aligned.
    pub dtype: Dtype,
    /// Without them, places are plain offsets.
    pub tiles: Option<Tiles>,
}

impl Scales {
    /// Their types, in the order of `ScaleType` in `scales.cuh`.
    pub const DTYPES: [Dtype; 5] =
        [Dtype::F32, Dtype::Bf16, Dtype::F16, Dtype::F8E8M0, Dtype::F8E4M3];

    /// The least normal number of their type, and its largest.
    pub(crate) fn range(&self) -> [f32; 2] {
        match self.dtype {
            Dtype::Bf16 => [f32::MIN_POSITIVE, f32::from_bits(0x7f7f << 16)],
            Dtype::F16 => [1.0 / 16384.0, 65504.0],
            Dtype::F8E8M0 => [f32::MIN_POSITIVE / 2.0, f32::from_bits(254 << 23)],
            Dtype::F8E4M3 => [1.0 / 64.0, 448.0],
            _ => [f32::MIN_POSITIVE, f32::MAX],
        }
    }
}

/// How a scale becomes a power of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ScaleRounding {
    /// To the least that is not below it, so that no element is clamped.
    Up,
    /// As the OCP's specification of MX formats says: the exponent of the block's largest magnitude,
    /// less that of the elements' largest value.
    Ocp,
}

/// How a block's largest magnitude becomes its scale, apart from the types.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rule {
    /// The least that the largest magnitude is taken to be.
    pub floor: f32,
    /// Without one, a scale is the nearest number of its type.
    pub rounding: Option<ScaleRounding>,
    /// What every scale is multiplied by, unless it is [read](Blocks::global_scale).
    pub global_scale: f32,
}

impl Default for Rule {
    fn default() -> Self {
        Self { floor: 0.0, rounding: None, global_scale: 1.0 }
    }
}

/// Plans are kept under the bits of what they were made for.
impl Hash for Rule {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.floor.to_bits(), self.rounding, self.global_scale.to_bits()).hash(state);
    }
}

/// What is done with each index of the axes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pass {
    /// Converts the source's number to the destination.
    Cast,
    /// Raises its block's maximum to the bits of its magnitude, as an `f32`.
    Maxima,
    /// Makes a scale of a maximum. The axes count blocks, and only the destination's type is used.
    Scales,
    /// Divides by its block's scale.
    Quantize,
    /// The three before, while a block is held.
    Fused,
    /// Subtracts any zero point of its block, and multiplies by the scale.
    Dequantize,
}

/// One pass over some axes.
#[derive(Clone, Debug)]
pub struct Blocks {
    /// What it does.
    pub pass: Pass,
    /// Innermost first. There is at least one. If the destination has nibbles, each even index and the next
    /// must fill a byte, unless the host runs it.
    pub axes: SmallVec<[Axis; MAX_AXES]>,
    /// What it reads.
    pub src: Side<ReadSlot>,
    /// What it writes.
    pub dst: Side<WriteSlot>,
    /// Those of its blocks.
    pub scales: Scales,
    /// An `f32` in scratch for each block, if there is one: its maximum, or its zero point.
    pub beside: Option<WriteSlot>,
    /// An `f32` that stands in for that of the rule.
    pub global_scale: Option<ReadSlot>,
    /// How scales are made.
    pub rule: Rule,
}

impl Blocks {
    /// A cast of one number between two sides that are unused.
    pub fn new() -> Self {
        Self {
            pass: Pass::Cast,
            axes: SmallVec::from_slice(&[Axis::ONCE]),
            src: Side::unused(),
            dst: Side::unused(),
            scales: Scales { origin: Operand::default(), dtype: Dtype::F32, tiles: None },
            beside: None,
            global_scale: None,
            rule: Rule::default(),
        }
    }

    /// The number of indices.
    pub fn count(&self) -> usize {
        self.axes.iter().map(|axis| axis.extent).product()
    }

    /// The number of blocks.
    pub fn block_count(&self) -> usize {
        self.axes.iter().map(Axis::blocks).product()
    }
}

impl Default for Blocks {
    fn default() -> Self {
        Self::new()
    }
}
