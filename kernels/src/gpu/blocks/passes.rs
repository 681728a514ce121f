//! The launches of `passes.cuh`.

use super::axes::DENSE_LANES;
use crate::blocks::{Blocks, Pass, Stored};
use crate::kernel::{Kernel, Lanes};
use crate::launch::{Launch, Params};

impl Lanes {
    /// The neighbouring numbers that must lie in one block, for the kinds that share a scale. The longest
    /// comes first.
    pub const RUNS: [(Self, usize); 3] =
        [(Self::InRunOf128, 128), (Self::InRunOf32, 32), (Self::InOneBlock, DENSE_LANES)];

    /// Those of each thread.
    fn words(self) -> usize {
        if matches!(self, Self::InRunOf32 | Self::InRunOf128) { 4 } else { 2 }
    }
}

impl Blocks {
    /// The launch of any pass but the fused one. `index` is the bytes of an integer that counts the
    /// indices with its top bit clear.
    pub fn launch(&self, lanes: Lanes, threads: usize, index: u8, params: &mut Params) -> Launch {
        let (src, dst, pass) = (self.src.stored, self.dst.stored, self.pass);
        let word = match (lanes, dst) {
            (Lanes::Apart, Stored::Nibble(_)) if pass != Pass::Maxima => 2,
            (Lanes::Apart, _) => 1,
            _ => DENSE_LANES,
        };
        let (kernel, per_thread) = match pass {
            Pass::Fused => unreachable!("it takes a team"),
            Pass::Scales => (Kernel::MakeScales { index }, 1),
            Pass::Maxima => (Kernel::Maxima { src, lanes, index }, lanes.words() * word),
            _ => (Kernel::Recode { src, dst, pass, lanes, index }, lanes.words() * word),
        };
        assert!(pass == Pass::Scales || self.count().is_multiple_of(word));
        Launch {
            kernel,
            blocks: self.count().div_ceil(threads * per_thread),
            threads,
            shared_bytes: 0,
            operands: self.operands(),
            params: params.push(&self.params(&self.axes, index)),
        }
    }
}
