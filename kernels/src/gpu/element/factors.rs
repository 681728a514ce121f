//! Where a kernel finds the scale, the offset and the divisor of a number.

use restride_layout::Dimension;

use crate::conversion::{FACTORS, PerFactor};
use crate::gpu::core::index::carries;
use crate::operand::ReadSlot;
use crate::twin::{operands, padded, twins};

operands! {
    /// What follows the operands of the kernel that is scaled.
    pub(crate) struct FactorOperands {
        scale: ReadSlot,
        offset: ReadSlot,
        divisor: ReadSlot,
    }
}

twins! {
    pub(crate) struct FactorOffsets {
        scale: i64,
        offset: i64,
        divisor: i64,
    }
}

impl FactorOffsets {
    /// The strides, each multiplied by `times`.
    pub fn of(strides: PerFactor<isize>, times: isize) -> Self {
        let [scale, offset, divisor] = strides.map(|stride| stride.wrapping_mul(times) as i64);
        Self { scale, offset, divisor }
    }

    /// The factors' part of each term of an indexer over these dimensions, and then zeros.
    pub fn carries<const N: usize, const RANK: usize>(
        dims: impl IntoIterator<Item = impl Dimension<N>>,
    ) -> [Self; RANK] {
        padded(carries(dims.into_iter().map(|dim| dim.of(FACTORS))).map(|(_, it)| Self::of(it, 1)))
    }
}
