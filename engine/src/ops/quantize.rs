//! Scales from the data, and the codes that go with them.

use restride_kernels::WriteSlot;
use restride_kernels::blocks::{Rule, ScaleRounding, Stored};
use restride_kernels::gpu::{BadPairs, Indices};
use restride_layout::Layout;

use super::blocks::{bind_scales, check_shape, read_codes, read_global_scale, write_codes};
use super::indexed::{Indexing, check_same_rows, lease_index};
use super::options::Factor;
use super::rows::{Index, Row, cut};
use crate::base::error::{Error, SIDES};
use crate::exec::call::Call;
use crate::exec::stream::Backend;
use crate::memory::bound::BoundView;
use crate::memory::codes::{Codes, CodesMut};
use crate::memory::lease::Leases;
use crate::memory::view::{Untyped, ViewMut};
use crate::plan::blocks::{self, Grid, Quantize, Scatter};
use crate::plan::copy::bound::BoundCopy;
use crate::plan::copy::rows::RowIndices;
use crate::plan::indexed::Indexed;

/// The most results of one call.
const MAX_RESULTS: usize = 64;

/// Where one result of [`quantize_many`](crate::quantize_many) goes.
#[derive(Debug)]
pub struct Quantized<'a> {
    pub(crate) codes: CodesMut<'a>,
    pub(crate) block: Vec<usize>,
    pub(crate) scales: ViewMut<'a, Untyped>,
}

/// What [`quantize`](crate::quantize) takes besides its arrays.
#[derive(Debug, Default)]
pub struct QuantizeOptions<'a> {
    pub(crate) floor: f32,
    pub(crate) rounding: Option<ScaleRounding>,
    pub(crate) global_scale: Option<Factor<'a>>,
    pub(crate) are_tiled: bool,
    pub(crate) indexing: Indexing<'a>,
}

pub fn quantize(
    src: &Codes<'_>,
    results: &mut [Quantized<'_>],
    options: &mut QuantizeOptions<'_>,
    backend: Backend<'_>,
) -> Result<(), Error> {
    let QuantizeOptions { floor, rounding, ref global_scale, are_tiled, ref mut indexing } =
        *options;
    if !(floor.is_finite() && floor >= 0.0) {
        return Err(Error::invalid(format_args!(
            "the floor must be a finite f32 from 0 on, not {floor}"
        )));
    }
    let count = results.len();
    Error::check_limit("results", count, MAX_RESULTS)?;
    indexing.check_max_sms()?;
    let Indexing { indices: [None, index], skipped, .. } = indexing else {
        return Err(Error::invalid("only the destination of a quantisation takes an index"));
    };

    let (mut call, mut rule) =
        (Call::new(backend), Rule { floor: floor.abs(), rounding, ..Rule::default() });
    let leases = &mut call.leases;
    let src = read_codes(SIDES[0], src, leases)?.placed()?;
    let global_scale = read_global_scale(global_scale.as_ref(), &mut rule, leases)?;
    let index = index.as_ref().map(|(view, axes)| lease_index(leases, view, *axes)).transpose()?;
    let index = index.map(|(index, _)| index);
    let mut leased = Vec::with_capacity(count);
    for (k, result) in results.iter_mut().enumerate() {
        let checked = lease_result(result, src.places.shape(), are_tiled, leases)
            .and_then(|result| check_shapes(&result, index).map(|()| result));
        leased.push(checked.map_err(|error| error.of_piece_among(k, count))?);
    }
    let quantize = Quantize { src, results: leased, rule, global_scale };

    let bad_pairs = match (skipped, index) {
        (Some(_), None) => return Err(Error::invalid("a count of skipped rows needs an index")),
        (Some(skipped), _) => BadPairs::Counted(call.count(skipped, None)?),
        (None, _) => BadPairs::Refused,
    };
    let Some(index) = index else { return call.finish(&quantize) };
    let (is_disjoint, max_multiprocessors) = (indexing.is_disjoint, indexing.max_sms);
    let rules = Indexed { copies: &[], bad_pairs, is_disjoint, max_multiprocessors };
    scatter(&call, &quantize, (index, indexing.skips_negative), &rules)
}

fn lease_result<'a>(
    Quantized { codes, block, scales }: &'a mut Quantized<'_>,
    shape: &[usize],
    are_tiled: bool,
    leases: &mut Leases<'a>,
) -> Result<blocks::Quantized<'a>, Error> {
    let codes = write_codes(codes, leases)?;
    if codes.stored.largest().is_none() {
        return Err(Error::dtype(format_args!(
            "the destination holds {}, but numbers are quantised to f8e4m3, f8e5m2, i8, e2m1 or i4",
            codes.stored
        )));
    }
    let scales = bind_scales(leases.write(scales)?, are_tiled, leases)?;
    Ok(blocks::Quantized { codes, grid: Grid::new(shape, block)?, scales })
}

/// Under an index, the source has the index's axes where the result has those that an entry counts through.
fn check_shapes(
    blocks::Quantized { codes, grid, scales }: &blocks::Quantized<'_>,
    index: Option<Index<'_>>,
) -> Result<(), Error> {
    let (shape, scales_shape) = (codes.shape(), scales.view.layout.shape());
    let Some(Index { entries, axes, .. }) = index else {
        check_shape(SIDES[1], &shape, &grid.shape)?;
        return check_shape("the scales", scales_shape, &grid.scales_shape(scales.are_tiled)?);
    };
    let leading = entries.layout.rank();
    if scales.are_tiled {
        return Err(Error::invalid(
            "an index cannot move tiled scales, since a row has no stride there",
        ));
    }
    if !(1..=shape.len()).contains(&axes) || grid.shape.len() < leading {
        return Err(Error::shape(format_args!(
            "the source has shape {:?} and the destination {shape:?}, but they must start with the index's \
             shape {:?} and with the {axes} axes that it spans",
            grid.shape,
            entries.layout.shape()
        )));
    }
    if grid.block[..leading].iter().any(|&length| length > 1) {
        return Err(Error::shape(format_args!(
            "under an index a block must lie within a row, so its first {leading} extents must be 1"
        )));
    }
    if matches!(codes.stored, Stored::Nibble(_)) && codes.axis < axes {
        return Err(Error::shape(
            "a row of the destination would own half a byte; pack along one of its own axes",
        ));
    }
    let of_rows = |row: &[usize]| [&shape[..axes], &row[leading..]].concat();
    check_shape(SIDES[1], &shape, &of_rows(&grid.shape))?;
    check_shape("the scales", scales_shape, &of_rows(&grid.blocks))
}

/// An array of a result, as scratch would hold it on its way to the rows.
struct Staged {
    layout: Layout,
    row: Row,
    indices: Indices,
}

/// Each row of the source is quantised once, however many entries it is broadcast to.
fn scatter(
    call: &Call<'_>,
    quantize: &Quantize<'_>,
    (index, skips_negative): (Index<'_>, bool),
    rules: &Indexed<'_>,
) -> Result<(), Error> {
    let leading = &quantize.src.places.shape()[..index.entries.layout.rank()];
    let dsts: Vec<_> =
        quantize.results.iter().flat_map(|it| [it.codes.words, it.scales.view]).collect();
    let mut first_rows = None;
    let stage = |dst: &BoundView<'_, WriteSlot>| {
        let layout = Layout::row_major([leading, &dst.layout.shape()[index.axes..]].concat())?;
        let sides = [(&layout, dst.element), (dst.layout, dst.element)];
        let (row, indices) = cut(sides, [None; 3], [None, Some(index)], skips_negative)?;
        check_same_rows(&indices, &mut first_rows).map(|()| Staged { layout, row, indices })
    };
    let staged: Vec<_> = dsts.iter().map(stage).collect::<Result<_, _>>()?;

    let (mut quantize, mut copies) = (quantize.clone(), Vec::new());
    for result in &mut quantize.results {
        result.codes.axis = (result.codes.axis + leading.len()).saturating_sub(index.axes);
        result.grid.blocks[..leading.len()].copy_from_slice(leading);
    }
    let views =
        quantize.results.iter_mut().flat_map(|it| [&mut it.codes.words, &mut it.scales.view]);
    for (view, Staged { layout, row, indices }) in views.zip(&staged) {
        let dst = BoundView { layout: &row.dst, ..*view };
        *view = BoundView::at(WriteSlot::default(), layout, view.element);
        let copy = BoundCopy::new(BoundView { layout: &row.src, ..*view }.into(), dst);
        copies.push((
            copy,
            Some(RowIndices { indices: indices.clone(), are_one: false, reads_first: false }),
        ));
    }
    call.finish(&Scatter {
        quantize,
        indexed: Indexed { copies: &copies, ..*rules },
        entries: index.entries.layout,
    })
}
