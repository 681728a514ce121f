//! The launches of `passes.cuh`.

use super::axes::DENSE_LANES;
use crate::blocks::{Blocks, Pass, Stored};
use crate::kernel::{Kernel, Lanes};
use crate::launch::{Launch, Params};

impl Lanes {
    /// The numbers of a run, for the kinds that have those.
    pub const RUN: usize = 128;

    /// The words of each thread, and the numbers to which a row is rounded up.
    fn words_and_run(self) -> (usize, usize) {
        match self {
            Self::Apart | Self::Dense | Self::InOneBlock => (2, 1),
            Self::InRun | Self::BlocksInRun => (4, Self::RUN),
            Self::UnalignedInRun => (2, Self::RUN),
        }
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
        let ((words, run), mut axes) = (lanes.words_and_run(), self.axes.clone());
        axes[0].extent = axes[0].extent.next_multiple_of(run);
        let count: usize = axes.iter().map(|axis| axis.extent).product();
        let (kernel, per_thread) = match pass {
            Pass::Fused => unreachable!("it takes a team"),
            Pass::Scales => (Kernel::MakeScales { index }, 1),
            Pass::Maxima => (Kernel::Maxima { src, lanes, index }, words * word),
            _ => (Kernel::Recode { src, dst, pass, lanes, index }, words * word),
        };
        assert!(pass == Pass::Scales || count.is_multiple_of(word));
        Launch {
            kernel,
            blocks: count.div_ceil(threads * per_thread),
            threads,
            shared_bytes: 0,
            operands: self.operands(),
            params: params.push(&self.params(&axes, index)),
        }
    }
}
