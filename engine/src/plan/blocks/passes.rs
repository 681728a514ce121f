//! The step of one pass, on the host or a GPU.

use restride_kernels::blocks::{Axis, BESIDE, Blocks, DST, Pass, SCALES, SRC};
use restride_kernels::gpu::{DENSE_LANES, Team};
use restride_kernels::{Lanes, ReadSlot, WriteSlot};

use super::operands::Placed;
use crate::base::error::Error;
use crate::base::names::CopyKernel;
use crate::base::policy::Policy;
use crate::base::target::PlanContext;
use crate::plan::steps::{Choice, HostKernel, Plan, Step};

/// The sides of a pass, where it has them.
#[derive(Clone, Copy, Default)]
pub struct Sides<'a> {
    pub src: Option<&'a Placed<ReadSlot>>,
    pub dst: Option<&'a Placed<WriteSlot>>,
}

impl Sides<'_> {
    pub fn lanes(self, axes: &[Axis]) -> Lanes {
        let (first, others) = axes.split_first().expect("there is an axis");
        let strides = |side: usize| others.iter().map(move |axis| axis.strides[side]);
        let is_dense = first.extent.is_multiple_of(DENSE_LANES)
            && self
                .src
                .is_some_and(|src| first.strides[SRC] == 1 && src.has_aligned_words(strides(SRC)))
            && self
                .dst
                .is_none_or(|dst| first.strides[DST] == 1 && dst.has_aligned_words(strides(DST)));
        let shares_scales = [first.strides[SCALES], first.strides[BESIDE]] == [0; 2];
        match is_dense {
            true if shares_scales || first.block.is_multiple_of(DENSE_LANES) => Lanes::InOneBlock,
            true => Lanes::Dense,
            false => Lanes::Apart,
        }
    }
}

fn choice(pass: Pass) -> Choice {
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

fn add_on_host(work: Blocks, length: usize, policy: &Policy, plan: &mut Plan) {
    let (choice, simd) = (choice(work.pass), policy.host.simd());
    plan.steps.push(Step::Host(choice, HostKernel::Blocks(work.into(), length), simd));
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
    let (lanes, index) = (sides.lanes(&work.axes), index_bytes(work.count(), policy));
    let launch = work.launch(lanes, own.threads, index, &mut plan.params);
    plan.launch(choice(work.pass), launch)
}

/// Adds the fused pass, if its blocks can be held. Gives whether it did.
pub fn add_fused(
    mut work: Blocks,
    sides: Sides<'_>,
    context: PlanContext<'_>,
    plan: &mut Plan,
) -> Result<bool, Error> {
    let (policy, own, first) = (context.policy, &context.policy.blocks, work.axes[0]);
    if let Some(rows) = work.axes[1..].iter().position(|axis| axis.block > 1) {
        work.axes[1..=rows + 1].rotate_right(1);
    }
    let numbers: usize = work.axes.iter().map(|axis| axis.block).product();
    if numbers > own.fused_numbers {
        return Ok(false);
    }
    if context.is_host() {
        let lies_in_lines = numbers == first.block;
        if lies_in_lines {
            // A segment is whole blocks, and whole bytes of nibbles.
            let unit = first.block * (1 + first.block % 2);
            add_on_host(work, (segment_length(policy) / unit).max(1) * unit, policy, plan);
        }
        return Ok(lies_in_lines);
    }

    let is_matrix = work.axes.iter().skip(2).all(|axis| axis.block == 1);
    if !is_matrix
        || !first.block.is_multiple_of(DENSE_LANES)
        || sides.lanes(&work.axes) == Lanes::Apart
    {
        return Ok(false);
    }
    let words = numbers / DENSE_LANES;
    let held = if words <= own.few_words { words.min(2) } else { 4 };
    let team = Team { threads: words.div_ceil(held).next_power_of_two(), words: held };
    assert!(team.threads <= Team::MAX_THREADS, "the policy allows no larger block");
    let launch =
        work.launch_fused(team, own.threads, index_bytes(work.count(), policy), &mut plan.params);
    plan.launch(choice(Pass::Fused), launch).map(|()| true)
}
