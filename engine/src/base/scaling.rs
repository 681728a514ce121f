//! What a conversion does besides changing a type.

/// Makes each number `number * scale + offset` on its way.
///
/// The product and the sum each round, in `f32` if that holds every value of both types and
/// otherwise in `f64`. Where either type is an integer of 64 bits, a step also keeps what `f64` would
/// lose from 2^53 on, so such integers are added and multiplied exactly. The destination takes the
/// value nearest to the result, with ties to even, also if it has integers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scaling {
    pub(crate) scale: f64,
    pub(crate) offset: f64,
}

impl Scaling {
    /// Multiplies by `scale`, and then adds `offset`.
    pub fn new(scale: f64, offset: f64) -> Self {
        Self { scale, offset }
    }
}
