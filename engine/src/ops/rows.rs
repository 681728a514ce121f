//! Cuts the two sides of an indexed copy into one row of each, and the ways to the others.

use restride_kernels::gpu::{BadPairs, Indices, Lookup};
use restride_kernels::{Duplicates, PerFactor, ReadSlot};
use restride_layout::{Layout, PerDim, ZipDim, merged};

use crate::base::error::Error;
use crate::memory::bound::BoundView;
use crate::plan::copy::bound::BoundCopy;
use crate::plan::copy::rows::{RowCopy, RowIndices};
use crate::plan::routing::BoundIndex;

/// A leased index.
#[derive(Clone, Copy)]
pub struct Index<'a> {
    pub entries: BoundView<'a, ReadSlot>,
    pub is_signed: bool,
    /// The leading axes of its side, through which an entry counts.
    pub axes: usize,
}

/// A layout, and the bytes of its element.
pub type Strided<'a> = (&'a Layout, usize);

/// The layouts of one row.
pub struct Row {
    pub src: Layout,
    pub dst: Layout,
    pub factors: PerFactor<Option<Layout>>,
}

/// Without any index all is one row. The factors broadcast to the source. The pairs count in the
/// row-major order of the index.
pub fn cut(
    [src, dst]: [Strided<'_>; 2],
    factors: PerFactor<Option<Strided<'_>>>,
    [src_index, dst_index]: [Option<Index<'_>>; 2],
    skips_negative: bool,
) -> Result<(Row, Indices), Error> {
    let pairs = dst_index.or(src_index).map_or(&[][..], |index| index.entries.layout.shape());
    let dst_shape = dst.0.shape();
    let dst_axes = leading_axes("destination", dst_shape, dst_index, pairs)?;
    // A source without an index broadcasts as a whole, and one with an index row by row.
    let src_shape = match src_index {
        Some(_) => src.0.shape().to_vec(),
        None => [pairs, &dst_shape[dst_axes..]].concat(),
    };
    let src_axes = leading_axes("source", &src_shape, src_index, pairs)?;

    let of_src = |strided| Split::new(strided, &src_shape, src_axes);
    let (src, dst) = (of_src(src)?, Split::new(dst, dst_shape, dst_axes)?);
    let [scale, offset, divisor] = factors.map(|factor| factor.map(of_src).transpose());
    let factors = [scale?, offset?, divisor?];
    let of_index = |Index { entries, .. }: Index<'_>| {
        Split::new((entries.layout, entries.element), pairs, pairs.len())
    };
    let entries = [src_index.map(of_index).transpose()?, dst_index.map(of_index).transpose()?];

    // The source and its factors move along the axes of its index, or else with the pairs.
    let [scale, offset, divisor] = factors.each_ref().map(Option::as_ref);
    let of_src = [scale, offset, divisor, Some(&src)];
    let [scale, offset, divisor, src_rows] = if src_index.is_none() { of_src } else { [None; 4] };
    let [src_entries, dst_entries] = entries.each_ref().map(Option::as_ref);
    let dst_rows = dst_index.is_none().then_some(&dst);
    let of_pairs = [scale, offset, divisor, src_entries, dst_entries, src_rows, dst_rows];
    let of_dst = [None, None, None, Some(&dst)];
    let indices = Indices {
        src: src_index.map(|index| lookup(index, &src_shape[..src_axes], of_src)).transpose()?,
        dst: dst_index.map(|index| lookup(index, &dst_shape[..dst_axes], of_dst)).transpose()?,
        dims: leading_dims(if pairs.contains(&0) { &[0] } else { pairs }, of_pairs),
        skips_negative,
        bad_pairs: BadPairs::Skipped,
        duplicates: Duplicates::Ignored,
    };
    let factors = factors.map(|factor| factor.map(|it| it.row));
    Ok((Row { src: src.row, dst: dst.row, factors }, indices))
}

/// A gather by a dense index that the plan makes itself, and that has -1 for the rows to leave.
pub struct PlannedGather(Row, Indices);

impl PlannedGather {
    /// An entry counts through `src_axes` axes, and there is one for each index of `dst_axes` axes.
    pub fn new(
        sides: [Strided<'_>; 2],
        [src_axes, dst_axes]: [usize; 2],
        entry_bytes: usize,
    ) -> Result<Self, Error> {
        let layout = Layout::row_major(&sides[1].0.shape()[..dst_axes])?;
        let entries = BoundView::at(ReadSlot::default(), &layout, entry_bytes);
        let index = Index { entries, is_signed: true, axes: src_axes };
        cut(sides, [None; 3], [Some(index), None], true).map(|(row, indices)| Self(row, indices))
    }

    /// `whole` has the origins of the sides that this was made for.
    pub fn of<'a>(&'a self, whole: BoundCopy<'a>) -> Result<RowCopy<'a>, Error> {
        let Self(row, indices) = self;
        let (src, dst) = (
            BoundView { layout: &row.src, ..whole.src },
            BoundView { layout: &row.dst, ..whole.dst },
        );
        let copy = BoundCopy { src, dst, ..whole };
        copy.pair()?;
        Ok((
            copy,
            Some(RowIndices { indices: indices.clone(), are_one: false, reads_first: false }),
        ))
    }
}

/// How many axes of a side's `shape` come before those of a row.
fn leading_axes(
    side: &'static str,
    shape: &[usize],
    index: Option<Index<'_>>,
    pairs: &[usize],
) -> Result<usize, Error> {
    let wanted = match index {
        Some(Index { axes, .. }) if (1..=shape.len()).contains(&axes) => return Ok(axes),
        Some(Index { axes, .. }) => {
            format!("its index spans {axes} axes; it must span from 1 to all")
        }
        None if shape.starts_with(pairs) => return Ok(pairs.len()),
        None => format!("without an index it must start with the other index's shape, {pairs:?}"),
    };
    Err(Error::shape(format_args!("the {side} has shape {shape:?}, but {wanted}")))
}

/// The strides of an operand's leading axes, in bytes, and the layout of the others.
struct Split {
    leading: PerDim<isize>,
    row: Layout,
}

impl Split {
    fn new((layout, element): Strided<'_>, shape: &[usize], axes: usize) -> Result<Self, Error> {
        let layout = layout.broadcast(shape)?;
        let (leading, strides) = layout.strides().split_at(axes);
        // Only a stride that is never taken can overflow.
        let in_bytes = |(&extent, stride): (&usize, &isize)| {
            if extent > 1 && !layout.is_empty() { stride * element as isize } else { 0 }
        };
        let row = match layout.is_empty() {
            true => Layout::row_major(&shape[axes..])?,
            false => Layout::strided(&shape[axes..], strides)?,
        };
        Ok(Self { leading: shape.iter().zip(leading).map(in_bytes).collect(), row })
    }
}

/// The fewest dimensions that count through the operands' leading axes in row-major order. An operand
/// that is absent does not move.
fn leading_dims<const N: usize>(
    shape: &[usize],
    operands: [Option<&Split>; N],
) -> PerDim<ZipDim<N>> {
    merged(shape.iter().enumerate().rev().map(|(k, &extent)| ZipDim {
        extent,
        strides: operands.map(|operand| operand.map_or(0, |it| it.leading[k])),
    }))
}

/// `shape` is that of the axes through which an entry counts.
fn lookup(
    index: Index<'_>,
    shape: &[usize],
    operands: [Option<&Split>; 4],
) -> Result<Lookup, Error> {
    let rows = shape.iter().fold(1_usize, |rows, &extent| rows.saturating_mul(extent));
    let (rows, axes) = (rows.min(isize::MAX as usize), leading_dims(shape, operands));
    Error::check_limit("indexed axes that do not merge", axes.len(), Lookup::MAX_AXES)?;
    let entries = BoundIndex { view: index.entries, is_signed: index.is_signed };
    Ok(Lookup { axes: axes[..].into(), ..entries.lookup(rows) })
}
