//! Between packed rows and a padded batch: an index from the offsets, and two gathers by that.

use restride_kernels::WriteSlot;
use restride_kernels::routing::Ragged;

use super::entries::{Integers, gather_by};
use crate::base::error::Error;
use crate::base::names::CopyKernel;
use crate::base::target::PlanContext;
use crate::memory::bound::BoundView;
use crate::plan::copy::rows::RowCopy;
use crate::plan::list::{List, Piece};
use crate::plan::steps::{Choice, HostKernel, Plan, Request, Step};

/// The indices of both gathers lie nowhere yet, and neither does the source of the second.
#[derive(Hash)]
pub struct Padding<'a> {
    pub offsets: Integers<'a>,
    pub packed_rows: usize,
    pub length: usize,
    pub pads_left: bool,
    pub to_padded: bool,
    pub entry_bytes: usize,
    /// The gather of the source's rows.
    pub rows: RowCopy<'a>,
    /// That of one dense row of padding, and the bytes of its elements.
    pub padding: (RowCopy<'a>, &'a [u8]),
}

impl Request for Padding<'_> {
    const NAME: &'static str = "padding";

    fn plan(&self, context: PlanContext<'_>, plan: &mut Plan) -> Result<(), Error> {
        let Self { length, pads_left, to_padded, entry_bytes, .. } = *self;
        let (offsets, nowhere) =
            (self.offsets.entries(self.packed_rows, context, plan)?, WriteSlot::default());
        let mut work = Ragged {
            offsets,
            length,
            pads_left,
            to_padded,
            rows: nowhere,
            padding: nowhere,
            entry_bytes,
        };
        let dst_rows = work.count();
        let indices @ [rows, padding] =
            [(); 2].map(|()| plan.alloc(dst_rows.saturating_mul(entry_bytes)));
        [work.rows, work.padding] = indices;
        let choice = Choice {
            kernel: CopyKernel::Index,
            reason: "the offsets say where each row comes from",
        };
        if context.is_host() {
            plan.steps.push(Step::Host(
                choice,
                HostKernel::Ragged(work.into()),
                context.policy.host.simd(),
            ));
        } else {
            let launch = work.launch(context.policy.routing.threads, &mut plan.params);
            plan.launch(choice, launch)?;
        }
        gather_by(rows, self.rows.clone(), context, plan)?;

        if dst_rows == 0 {
            return Ok(());
        }
        let (mut spread, value) = self.padding.clone();
        let layout = spread.0.src.layout;
        let row = BoundView::at(plan.alloc(layout.len() * value.len()), layout, value.len());
        List(&[Piece::Fill(row, value)]).plan(context, plan)?;
        spread.0.src.origin = row.origin.into();
        gather_by(padding, spread, context, plan)
    }
}
