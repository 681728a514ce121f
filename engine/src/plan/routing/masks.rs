//! The positions at which a mask of any rank is set, and what is made of those.

use restride_kernels::gpu::{Compact, Emitter};
use restride_kernels::routing::Unravel;
use restride_kernels::{Column, ReadSlot, WriteSlot};
use restride_layout::Layout;

use super::entries::gather_by;
use crate::base::error::Error;
use crate::base::names::CopyKernel;
use crate::base::target::PlanContext;
use crate::memory::bound::BoundView;
use crate::plan::copy::column::{as_column, dense_copy};
use crate::plan::copy::rows::RowCopy;
use crate::plan::list::{List, Piece};
use crate::plan::sequence::add_compact;
use crate::plan::steps::{Choice, HostKernel, Plan, Request};

const POSITION_BYTES: usize = size_of::<u64>();

#[derive(Hash)]
pub struct Mask<'a> {
    pub flags: BoundView<'a, ReadSlot>,
    /// What finds and counts their positions. It has no columns yet.
    pub search: Compact,
}

impl Mask<'_> {
    /// The search that writes these outputs. Flags that are no column are first copied to one.
    fn search(
        &self,
        outputs: [Column<WriteSlot>; 2],
        context: PlanContext<'_>,
        plan: &mut Plan,
    ) -> Result<Compact, Error> {
        let keys = match as_column(self.flags) {
            Some(column) => column,
            None => dense_copy(self.flags, (None, self.flags.element), context, plan)?,
        };
        Ok(Compact { keys, outputs, ..self.search })
    }

    fn find(
        &self,
        positions: Column<WriteSlot>,
        context: PlanContext<'_>,
        plan: &mut Plan,
    ) -> Result<(), Error> {
        self.search([positions, Column::default()], context, plan)?.plan(context, plan)
    }
}

fn in_scratch(len: usize, plan: &mut Plan) -> Column<WriteSlot> {
    let origin = plan.alloc(len.saturating_mul(POSITION_BYTES));
    Column { origin, len, stride: POSITION_BYTES as isize, item: POSITION_BYTES }
}

#[derive(Hash)]
pub struct NonZero<'a> {
    pub mask: Mask<'a>,
    /// Aligned integers of 64 bits, with a column for each axis of the mask.
    pub dst: BoundView<'a, WriteSlot>,
}

impl Request for NonZero<'_> {
    const NAME: &'static str = "nonzero";

    fn plan(&self, context: PlanContext<'_>, plan: &mut Plan) -> Result<(), Error> {
        let (flags, dst) = (self.mask.flags.layout, self.dst.layout);
        if flags.rank() == 1 {
            return self.mask.find(as_column(self.dst).expect("it has one column"), context, plan);
        }
        let room = if dst.is_empty() { 0 } else { dst.shape()[0].min(flags.len()) };
        if room == 0 {
            return self.mask.find(in_scratch(0, plan), context, plan);
        }
        let (origin, item) = (self.dst.origin, POSITION_BYTES);
        let strides = [0, 1].map(|axis| dst.strides()[axis].wrapping_mul(item as isize));
        if !context.is_host() {
            let extents = [(room, strides[0]), (flags.rank(), strides[1])];
            let outputs = extents.map(|(len, stride)| Column { origin, len, stride, item });
            let search = self.mask.search(outputs, context, plan)?;
            let work = Compact { emitter: Emitter::Coordinates, ..search };
            return add_compact(&work, flags.shape(), context.policy, plan);
        }

        let positions = in_scratch(room, plan);
        self.mask.find(positions, context, plan)?;
        let work = Unravel {
            positions: positions.origin.into(),
            count: self.mask.search.count.into(),
            room,
            shape: flags.shape().into(),
            dst: origin,
            strides,
        };
        let choice =
            Choice { kernel: CopyKernel::Index, reason: "each position becomes its coordinates" };
        plan.on_host(choice, HostKernel::Unravel(work.into()), context.policy);
        Ok(())
    }
}

#[derive(Hash)]
pub struct SelectRows<'a> {
    pub mask: Mask<'a>,
    /// The rows that the destination can get.
    pub room: usize,
    /// Their gather, by an index of 64 bits that lies nowhere yet.
    pub rows: RowCopy<'a>,
}

impl Request for SelectRows<'_> {
    const NAME: &'static str = "select rows";

    fn plan(&self, context: PlanContext<'_>, plan: &mut Plan) -> Result<(), Error> {
        let (positions, layout) = (in_scratch(self.room, plan), Layout::row_major([self.room])?);
        // The rows after the count stay as they are.
        let all = BoundView::at(positions.origin, &layout, POSITION_BYTES);
        List(&[Piece::Fill(all, &(-1_i64).to_ne_bytes())]).plan(context, plan)?;
        self.mask.find(positions, context, plan)?;
        gather_by(positions.origin, self.rows.clone(), context, plan)
    }
}
