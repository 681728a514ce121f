//! The step of one pass, on the host or a GPU.

use restride_kernels::blocks::{Axis, BESIDE, Blocks, DST, Pass, SCALES, SRC, Stored};
use restride_kernels::gpu::DENSE_LANES;
use restride_kernels::{Lanes, ReadSlot, WriteSlot};

use super::operands::Placed;
use crate::base::error::Error;
use crate::base::names::CopyKernel;
use crate::base::policy::{BlocksPolicy, Policy};
use crate::base::target::PlanContext;
use crate::plan::steps::{Choice, HostKernel, Plan};

/// The sides of a pass, where it has them.
#[derive(Clone, Copy, Default)]
pub struct Sides<'a> {
    pub src: Option<&'a Placed<ReadSlot>>,
    pub dst: Option<&'a Placed<WriteSlot>>,
}

impl Sides<'_> {
    /// Whether both are dense, aligned words of this many numbers along the first axis.
    pub fn have_words(self, lanes: usize, axes: &[Axis]) -> bool {
        self.src.is_some_and(|src| src.has_words(lanes, axes, 0, SRC))
            && self.dst.is_none_or(|dst| dst.has_words(lanes, axes, 0, DST))
    }

    /// Whether such words also lie in one block each.
    pub fn have_words_in_blocks(self, axes: &[Axis]) -> bool {
        self.have_words(DENSE_LANES, axes) && keeps_in_one_block(axes[0], DENSE_LANES)
    }

    /// Whether any destination is dense along the first axis, in aligned numbers of whole bytes.
    pub fn may_have_edges(self, axes: &[Axis]) -> bool {
        let is_dense = |dst: &Placed<WriteSlot>| {
            matches!(dst.side.stored, Stored::Number(_)) && dst.has_words(1, axes, 0, DST)
        };
        self.src.is_some() && self.dst.is_none_or(is_dense)
    }

    fn lanes(self, axes: &[Axis], policy: &BlocksPolicy) -> Lanes {
        let row @ Axis { extent, block, .. } = axes[0];
        let fills_runs =
            extent.next_multiple_of(Lanes::RUN) - extent <= extent / policy.run_divisor;
        let is_in_one_block = fills_runs && keeps_in_one_block(row, Lanes::RUN);
        if self.have_words_in_blocks(axes) {
            return match is_in_one_block {
                true => Lanes::InRun,
                false if fills_runs && Lanes::RUN.is_multiple_of(block) => Lanes::BlocksInRun,
                false => Lanes::InOneBlock,
            };
        }
        if self.have_words(DENSE_LANES, axes) {
            Lanes::Dense
        } else if is_in_one_block && self.may_have_edges(axes) {
            Lanes::UnalignedInRun
        } else {
            Lanes::Apart
        }
    }
}

/// Whether each aligned group of this many indices shares its scale.
fn keeps_in_one_block(Axis { block, strides, .. }: Axis, length: usize) -> bool {
    [strides[SCALES], strides[BESIDE]] == [0; 2] || block.is_multiple_of(length)
}

pub fn choice(pass: Pass) -> Choice {
    let (kernel, reason) = match pass {
        Pass::Cast => (CopyKernel::Recode, "each number is converted where it lies"),
        Pass::Maxima => (CopyKernel::Maxima, "a first read finds each block's largest magnitude"),
        Pass::Scales => (CopyKernel::Maxima, "each block's largest magnitude becomes its scale"),
        Pass::Quantize => (CopyKernel::Recode, "a second read divides by the scales"),
        Pass::Dequantize => (CopyKernel::Recode, "each number is multiplied by its block's scale"),
        Pass::Fused => (CopyKernel::Quantize, "each block is held while its scale is found"),
    };
    Choice { kernel, reason }
}

/// The bytes of an index that counts these numbers, and a thread block's more.
pub fn index_bytes(count: usize, policy: &Policy) -> u8 {
    if count <= policy.flat.narrow_items.min(1 << 30) { 4 } else { 8 }
}

pub fn segment_length(policy: &Policy) -> usize {
    (policy.host.tile_bytes / policy.blocks.segment_divisor / size_of::<f32>()).max(2)
}

pub fn add_on_host(work: Blocks, length: usize, policy: &Policy, plan: &mut Plan) {
    plan.on_host(choice(work.pass), HostKernel::Blocks(work.into(), length), policy);
}

/// Adds any pass but the fused one.
pub fn add_pass(
    mut work: Blocks,
    sides: Sides<'_>,
    context: PlanContext<'_>,
    plan: &mut Plan,
) -> Result<(), Error> {
    let (policy, own) = (context.policy, &context.policy.blocks);
    if context.is_host() {
        if let Some(long) = work.axes.iter().position(|axis| axis.extent >= own.short_line) {
            work.axes[..=long].rotate_right(1);
        }
        let is_gathered = work.axes[0].strides[SRC].unsigned_abs() > 1;
        let most = if is_gathered { own.gathered_segment } else { usize::MAX };
        add_on_host(work, segment_length(policy).min(most), policy, plan);
        return Ok(());
    }
    let (lanes, index) = (sides.lanes(&work.axes, own), index_bytes(work.count(), policy));
    let launch = work.launch(lanes, own.threads, index, &mut plan.params);
    plan.launch(choice(work.pass), launch)
}
