//! Where a kernel finds the scale, the offset and the divisor of a number.

use crate::conversion::PerFactor;
use crate::twin::twins;

twins! {
    pub(crate) struct FactorOffsets {
        scale: i64,
        offset: i64,
        divisor: i64,
    }
}

impl FactorOffsets {
    /// So many times these strides.
    pub fn of(strides: PerFactor<isize>, times: isize) -> Self {
        let [scale, offset, divisor] = strides.map(|stride| stride.wrapping_mul(times) as i64);
        Self { scale, offset, divisor }
    }
}
