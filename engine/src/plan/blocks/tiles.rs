//! The tiles of a GPU, for codes that are transposed, blocks that run down columns, and two results from
//! one read.

use itertools::Itertools;
use restride_kernels::blocks::{Blocks, DST, MAX_AXES, Pass, SRC};
use restride_kernels::gpu::{DENSE_LANES, TILE_SIDE, block_tiles};
use restride_kernels::{BlockLines, ReadSlot, TileResult};

use super::grid::joint_axes;
use super::operands::{Output, Placed};
use crate::base::error::Error;
use crate::base::names::CopyKernel;
use crate::base::target::PlanContext;
use crate::plan::steps::{Choice, Plan, check_grid};

/// Adds one launch for one or two outputs, if tiles suit them and gain. Gives whether it did.
pub fn add_tiles(
    src: &Placed<ReadSlot>,
    outputs: &[Output<'_>],
    context: PlanContext<'_>,
    plan: &mut Plan,
) -> Result<bool, Error> {
    if context.is_host() || src.places.is_empty() {
        return Ok(false);
    }
    let Some(results) = in_tiles(src, outputs) else { return Ok(false) };
    let (first, tiles) = (&results[0], results[0].tile_count());
    let room = tiles.saturating_mul(TILE_SIDE * TILE_SIDE);
    if first.count() < room / 100 * context.policy.blocks.least_tile_percent {
        return Ok(false);
    }
    let (kernel, reason) = match first.as_tile_result() {
        _ if results.len() > 1 => (CopyKernel::Quantize, "each tile is read once for two results"),
        Some(TileResult { lines: BlockLines::None, is_transposed: true, .. }) => {
            (CopyKernel::Recode, "each tile is transposed while it is converted")
        }
        Some(
            TileResult { is_transposed: true, .. } | TileResult { lines: BlockLines::Columns, .. },
        ) => (
            CopyKernel::Quantize,
            "a tile is held, since its blocks or its codes run down the columns",
        ),
        _ => return Ok(false),
    };
    check_grid(tiles)?;
    let launch = block_tiles(&results, &mut plan.params);
    plan.launch(Choice { kernel, reason }, launch).map(|()| true)
}

/// The work of each output, with the two axes of a tile first. The first of those is the source's dense
/// one. The second is that along which any output has its blocks or its dense codes.
fn in_tiles(src: &Placed<ReadSlot>, outputs: &[Output<'_>]) -> Option<Vec<Blocks>> {
    let grids = outputs.iter().map(|it| (it.grid, it.strides(src))).collect_vec();
    let with_axes = |(output, axes): (&Output<'_>, _)| Blocks { axes, ..output.work.clone() };
    let mut results = outputs.iter().zip(joint_axes(&grids, SRC)).map(with_axes).collect_vec();
    let rank = results[0].axes.len();
    if !(2..=MAX_AXES).contains(&rank) || !src.has_words(DENSE_LANES, &results[0].axes, 0, SRC) {
        return None;
    }
    let is_needed = |k: usize, work: &Blocks| {
        work.axes[k].strides[DST] == 1 || (work.pass != Pass::Cast && work.axes[k].block > 1)
    };
    let rows = (1..rank).find(|&k| results.iter().any(|work| is_needed(k, work))).unwrap_or(1);
    for (work, output) in results.iter_mut().zip(outputs) {
        work.axes[1..=rows].rotate_right(1);
        let dense = usize::from(work.as_tile_result()?.is_transposed);
        output.dst.has_words(DENSE_LANES, &work.axes, dense, DST).then_some(())?;
    }
    Some(results)
}
