//! A scan along an axis: its lines, and the kernel that suits how they lie.

use restride_kernels::gpu::{ColumnScan, Recipe, RowScan, Scan};
use restride_kernels::{Column, MAX_SHARED, Operand, ReadSlot, SECTOR, VECTOR, WARP, alignment};
use restride_layout::{Dim, Dimension, Layout, Zip, ZipDim};

use super::copy::bound::BoundCopy;
use super::sequence::{on_host, scan_column};
use super::steps::{Choice, HostKernel, Plan, Request};
use crate::base::error::Error;
use crate::base::names::CopyKernel;
use crate::base::policy::Policy;
use crate::base::target::PlanContext;
use crate::memory::bound::BoundView;

/// All views have one shape. The values are the output, or lie apart from it.
#[derive(Clone, Copy, Hash)]
pub struct AxisScan<'a> {
    pub recipe: &'a Recipe,
    pub axis: usize,
    pub keys: Option<BoundView<'a, ReadSlot>>,
    /// From the values to the output.
    pub items: BoundCopy<'a>,
}

impl Request for AxisScan<'_> {
    const NAME: &'static str = "scan";

    fn plan(&self, context: PlanContext<'_>, plan: &mut Plan) -> Result<(), Error> {
        let (policy, output) = (context.policy, self.items.dst);
        if output.layout.is_empty() {
            return Ok(());
        }
        let scan = self.lines()?;
        // A copy converts and transposes faster than a scan's loader would.
        if self.items.conversion.is_some() || reads_across_sectors(&scan) {
            self.items.plan(context, plan)?;
            return Self { items: BoundCopy::new(output.into(), output), ..*self }
                .plan(context, plan);
        }
        if context.is_host() {
            on_host(CopyKernel::Scan, HostKernel::Scan(scan), policy, plan);
            return Ok(());
        }
        if scan.is_one_column() {
            return scan_column(&scan, policy, plan);
        }
        let misalignments =
            misalignment(self.items.src, scan.values) | misalignment(output, scan.output);
        if let Some(kernel) = column_scan(&scan, misalignments, policy) {
            let launch = kernel.launch(&scan, &mut plan.params, &mut plan.scratch);
            let reason = "long lines lie side by side, and each lane scans one in its registers";
            return plan.launch(Choice { kernel: CopyKernel::ColumnScan, reason }, launch);
        }
        let kernel = row_scan(&scan, misalignments, policy);
        let reason = match kernel.tiles(&scan) {
            1 => "each block holds some lines whole",
            _ => "each block takes a tile of some lines, and each of those looks back by itself",
        };
        let launch = kernel.launch(&scan, &mut plan.params, &mut plan.scratch);
        plan.launch(Choice { kernel: CopyKernel::RowScan, reason }, launch)
    }
}

impl AxisScan<'_> {
    /// Takes the axis out, and normalises the others as a copy does.
    fn lines(&self) -> Result<Scan, Error> {
        let (axis, values, output) = (self.axis, self.items.src, self.items.dst);
        let keys =
            self.keys.unwrap_or(BoundView { element: 0, origin: ReadSlot::default(), ..values });
        let first_items = |layout: &Layout| layout.select(axis, 0);
        let lines = Zip::new([
            (&first_items(keys.layout)?, keys.element),
            (&first_items(values.layout)?, values.element),
            (&first_items(output.layout)?, output.element),
        ])?
        .normalize();
        let starts = lines.offsets(0);
        Ok(Scan {
            recipe: *self.recipe,
            keys: line(keys, axis, starts[0]),
            values: line(values, axis, starts[1]),
            output: line(output, axis, starts[2]),
            lines: lines.dims().into(),
        })
    }
}

/// The line that starts `start` bytes from where the view's layout counts.
fn line<S: std::ops::Add<isize, Output = S>>(
    view: BoundView<'_, S>,
    axis: usize,
    start: isize,
) -> Column<S> {
    let BoundView { layout, element, origin, .. } = view;
    let len = layout.shape()[axis];
    let stride = if len > 1 { layout.strides()[axis] } else { 1 } * element as isize;
    let origin = origin + (start - (layout.offset() * element) as isize);
    Column { origin, len, stride, item: element }
}

/// The low bits of the address of the first line, which after a flip is not that of index zero.
fn misalignment<S: Into<Operand>>(view: BoundView<'_, S>, first: Column<S>) -> isize {
    let (zero, first): (Operand, Operand) = (view.origin.into(), first.origin.into());
    view.misalignment as isize + (first.offset - zero.offset)
}

/// Whether, in the output's order, each value would come from another sector, though it has
/// closer neighbours.
fn reads_across_sectors(scan: &Scan) -> bool {
    let all = || scan.lines.iter().copied().chain([scan.along()]);
    let dims = || all().map(Dimension::sides).filter(|dim| dim.extent > 1);
    let step = |dim: Dim| dim.src.unsigned_abs();
    let taken = dims().min_by_key(|dim| dim.dst.unsigned_abs()).map_or(0, step);
    taken >= SECTOR && dims().map(step).any(|other| (1..taken).contains(&other))
}

/// `None` unless lines without keys lie side by side, fill most of a warp, and are at least a tile
/// long. `misalignments` has the bits of the [`misalignment`] of the values and of the output.
fn column_scan(scan: &Scan, misalignments: isize, policy: &Policy) -> Option<ColumnScan> {
    let (own, vector) =
        (&policy.scan, vector(scan, misalignments, policy.scan.column_scan_word, policy));
    let (item, lines) = (vector * scan.values.item, scan.line_count() / vector);
    let (warps, rows) = (own.threads / WARP, (own.thread_bytes / item).max(1));
    let rows = (1 << rows.ilog2()).min(ColumnScan::MOST_ROWS);
    let suits = scan.lines_interleave()
        && scan.keys.item == 0
        && alignment(misalignments, VECTOR) >= alignment(scan.values.item as isize, VECTOR)
        && scan.recipe.segments.accumulator.running_bytes() <= own.running_bytes
        && 2 * lines > WARP
        && scan.values.len >= warps * rows;
    let of_all_strips = lines.saturating_mul(item * warps * rows);
    let ahead =
        policy.sequence.prefetch_bytes / 100 * own.column_scan_prefetch_percent / of_all_strips;
    suits.then_some(ColumnScan { vector, warps, rows, delay: policy.sequence.poll_delay, ahead })
}

fn row_scan(scan: &Scan, misalignments: isize, policy: &Policy) -> RowScan {
    let (len, own, vector) =
        (scan.values.len, &policy.scan, vector(scan, misalignments, VECTOR, policy));
    let (item, lines) = (vector * scan.values.item, scan.line_count() / vector);
    // Narrow items in narrow strips would leave most of a line of the caches to other blocks.
    let widening = if scan.lines_interleave() && item < VECTOR { 2 } else { 1 };
    let threads = (widening * own.threads).min(own.most_threads);
    let all_bytes = scan.item_count().saturating_mul(scan.values.item + scan.keys.item);
    let thread_bytes = policy.sequence.thread_bytes(own.thread_bytes, all_bytes) / widening;

    // With an odd number of items each, lanes meet in no bank.
    let most = ((thread_bytes / (item + scan.keys.item)).clamp(1, RowScan::MOST_PER_LANE) - 1) | 1;
    let loading_together = if scan.lines_interleave() { 1 } else { own.run_bytes / item };
    let lanes = len.div_ceil(most).max(loading_together.min(len)).min(WARP).next_power_of_two();
    let per_lane = len.div_ceil(len.div_ceil(lanes * most) * lanes) | 1;

    let of_warp = WARP / lanes;
    let width = (threads / lanes).min(lines.next_multiple_of(of_warp));
    let mut kernel = RowScan { vector, width, lanes, per_lane, delay: policy.sequence.poll_delay };
    while kernel.width > of_warp && kernel.shared_bytes(scan) > MAX_SHARED {
        kernel.width -= of_warp;
    }
    debug_assert!(kernel.shared_bytes(scan) <= MAX_SHARED);
    kernel
}

/// How many lines go as one word of at most `widest` bytes. They must lie side by side in aligned
/// words, and have the same keys.
fn vector(scan: &Scan, misalignments: isize, widest: usize, policy: &Policy) -> usize {
    let (item, running) = (scan.values.item, scan.recipe.segments.accumulator.running_bytes());
    let Some((&ZipDim { extent, strides: across }, outer)) = scan.lines.split_first() else {
        return 1;
    };
    let vector = (widest / item).min(policy.scan.running_bytes / running);
    let along = if scan.values.len > 1 { scan.values.stride | scan.output.stride } else { 0 };
    let steps = outer
        .iter()
        .fold(misalignments | along, |bits, dim| bits | dim.sides().src | dim.sides().dst);
    let suits = (vector * item).is_power_of_two()
        && across == [0, item as isize, item as isize]
        && extent.is_multiple_of(vector)
        && alignment(steps, VECTOR) >= vector * item;
    if suits { vector } else { 1 }
}
