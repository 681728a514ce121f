//! Between packed rows and a padded batch. One kernel copies dense rows. Any others take an index from
//! the offsets, and two gathers by that.

use itertools::Itertools;
use restride_kernels::routing::{DenseRows, Ragged, RaggedOutput};
use restride_kernels::{VECTOR, alignment};

use super::entries::{Integers, gather_by};
use crate::base::error::Error;
use crate::base::names::CopyKernel;
use crate::base::target::PlanContext;
use crate::memory::bound::BoundView;
use crate::plan::copy::bound::BoundCopy;
use crate::plan::copy::rows::RowCopy;
use crate::plan::list::{List, Piece};
use crate::plan::steps::{Choice, HostKernel, Plan, Request};

/// The indices of both gathers lie nowhere yet, and neither does the source of the second.
#[derive(Hash)]
pub struct Padding<'a> {
    pub offsets: Integers<'a>,
    pub packed_rows: usize,
    pub length: usize,
    pub pads_left: bool,
    pub to_padded: bool,
    pub entry_bytes: usize,
    /// Both sides, with all their axes.
    pub whole: BoundCopy<'a>,
    /// The gather of the source's rows.
    pub rows: RowCopy<'a>,
    /// That of one dense row of padding, and the bytes of its elements.
    pub padding: (RowCopy<'a>, &'a [u8]),
}

impl Request for Padding<'_> {
    const NAME: &'static str = "padding";

    fn plan(&self, context: PlanContext<'_>, plan: &mut Plan) -> Result<(), Error> {
        if let Some(rows) = self.dense_rows(context) {
            let reason = "each sequence is one run of bytes, and so is its padding";
            return self.add(
                RaggedOutput::Rows(rows),
                Choice { kernel: CopyKernel::Memcpy, reason },
                context,
                plan,
            );
        }
        let (entry_bytes, shape) = (self.entry_bytes, self.whole.dst.layout.shape());
        let dst_rows: usize = shape[..=usize::from(self.to_padded)].iter().product();
        let [rows, padding] = [(); 2].map(|()| plan.alloc(dst_rows.saturating_mul(entry_bytes)));
        let choice = Choice {
            kernel: CopyKernel::Index,
            reason: "the offsets say where each row comes from",
        };
        self.add(RaggedOutput::Indices { rows, padding, entry_bytes }, choice, context, plan)?;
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

impl Padding<'_> {
    /// `None` unless both sides are row-major, keep their bytes, and are made of words that suit.
    fn dense_rows(&self, context: PlanContext<'_>) -> Option<DenseRows> {
        let (BoundCopy { src, dst, conversion, .. }, value) = (self.whole, self.padding.1);
        let row_bytes = self.rows.0.dst.layout.len() * dst.element;
        let word = alignment((src.misalignment | dst.misalignment | row_bytes) as isize, VECTOR);
        let are_dense =
            src.layout.is_row_major() && dst.layout.is_row_major() && !dst.layout.is_empty();
        let padding_repeats = word.is_multiple_of(value.len()) || value.iter().all_equal();
        // A GPU's indexed copy realigns long rows of narrow words.
        let words_suit = context.is_host()
            || word == VECTOR
            || row_bytes < context.policy.indexed.thread_group_run;
        (conversion.is_none() && are_dense && padding_repeats && words_suit).then(|| {
            let padding = std::array::from_fn(|k| value[k % value.len()]);
            DenseRows { src: src.origin, dst: dst.origin, row_bytes, word, padding }
        })
    }

    /// Adds the step that reads and checks the offsets.
    fn add(
        &self,
        output: RaggedOutput,
        choice: Choice,
        context: PlanContext<'_>,
        plan: &mut Plan,
    ) -> Result<(), Error> {
        let Self { length, pads_left, to_padded, .. } = *self;
        let offsets = self.offsets.entries(self.packed_rows, context, plan)?;
        let work = Ragged { offsets, length, pads_left, to_padded, output };
        if context.is_host() {
            plan.on_host(choice, HostKernel::Ragged(work.into()), context.policy);
            return Ok(());
        }
        // Only a packed row takes a search for its sequence, which more rounds then share.
        let (policy, dst) = (&context.policy.routing, self.whole.dst);
        let wanted =
            if to_padded { 1 } else { dst.layout.len() * dst.element / policy.round_bytes.max(1) };
        let rounds = wanted.clamp(1, policy.most_rounds);
        let launch = work.launch(policy.threads, rounds, &mut plan.params);
        plan.launch(choice, launch)
    }
}
