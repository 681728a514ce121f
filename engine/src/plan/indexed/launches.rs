//! The steps of indexed copies.

use restride_kernels::LINE;
use restride_kernels::gpu::{BadPairs, Indices};
use restride_layout::Pair;

use super::pairs::follow_memory;
use crate::base::error::Error;
use crate::base::target::PlanContext;
use crate::plan::copy::alike::plan_alike;
use crate::plan::copy::bound::{BoundCopy, Repeats};
use crate::plan::copy::kernel::plan_kernel;
use crate::plan::copy::normal::Normal;
use crate::plan::copy::rows::{RowCopy, RowIndices};
use crate::plan::steps::Plan;

/// A row as a GPU's kernel will see it.
pub fn normalized_row(copy: &BoundCopy<'_>, indices: &Indices) -> Result<Pair, Error> {
    let copy = &BoundCopy { repeats: Repeats::of_rows(indices), ..*copy };
    let mut normal = Normal::of(copy.pair()?, copy);
    normal.simplify(copy, true).map(|()| normal.pair)
}

pub struct Launcher<'a> {
    pub context: PlanContext<'a>,
    /// A block stays on one multiprocessor, so a grid of this many blocks takes no more of those.
    pub most_blocks: usize,
    /// What the next step is to do with bad pairs.
    pub bad_pairs: BadPairs,
    /// Whether the copies to a row that is named twice must be made in the index's order.
    pub keeps_order: bool,
}

impl Launcher<'_> {
    /// Adds the steps of copies that may run at the same time.
    pub fn add(&mut self, copies: &mut [RowCopy<'_>], plan: &mut Plan) -> Result<(), Error> {
        for (copy, rows) in copies.iter_mut() {
            let Some(RowIndices { indices, .. }) = rows else { continue };
            if !(self.keeps_order && indices.dst.is_some()) {
                let row = copy.src.layout;
                follow_memory(
                    &mut indices.dims,
                    row.is_row_major() && row.len() * copy.src.element >= LINE,
                );
            }
            copy.repeats = Repeats::of_rows(indices);
            // All copies have the same pairs, which are counted once.
            indices.bad_pairs = self.bad_pairs;
            if let BadPairs::Counted(_) = self.bad_pairs {
                self.bad_pairs = BadPairs::Skipped;
            }
        }
        if self.context.is_host() || (copies.len() == 1 && self.most_blocks == usize::MAX) {
            copies.iter().try_for_each(|(copy, rows)| {
                plan_kernel(copy, rows.as_ref(), self.context, plan).map(drop)
            })
        } else {
            plan_alike(copies, self.most_blocks, self.context, plan)
        }
    }
}
