//! Copies between the rows that indices name.

use std::ops::Range;

use itertools::{Itertools, izip};
use restride_kernels::gpu::{BadPairs, Indices};
use restride_kernels::{Dtype, Format, PerFactor};
use restride_layout::Claim;

use super::copy::bind_converting;
use super::indices::index_type;
use super::lists::{Destinations, Options, Sources, options_of};
use super::options::{ConvertOptions, Leased};
use super::rows::{Index, Row, cut};
use super::windows::{Use, check_uses, in_windows};
use crate::base::error::Error;
use crate::base::place::Place;
use crate::exec::call::Call;
use crate::exec::small::gather_if_small;
use crate::exec::stream::Backend;
use crate::memory::bound::{BoundView, Residence};
use crate::memory::counter::Counter;
use crate::memory::footprint::Footprint;
use crate::memory::lease::Leases;
use crate::memory::view::{Untyped, View, ViewMut};
use crate::plan::copy::bound::BoundCopy;
use crate::plan::copy::rows::RowIndices;
use crate::plan::indexed::Indexed;

/// Which rows [`copy_indexed`](crate::copy_indexed) copies, and how.
///
/// An index is a view of any shape and strides, of signed or unsigned integers of 32 or 64 bits. It is
/// read where the copy runs, when it runs.
#[derive(Debug, Default)]
pub struct Indexing<'a> {
    /// That of the source and that of the destination, each with the axes that it spans.
    pub(crate) indices: [Option<(View<'a, Untyped>, usize)>; 2],
    pub(crate) skips_negative: bool,
    pub(crate) skipped: Option<Counter<'a>>,
    pub(crate) is_disjoint: bool,
    pub(crate) max_sms: Option<usize>,
}

impl Indexing<'_> {
    pub(super) fn check_max_sms(&self) -> Result<(), Error> {
        if self.max_sms == Some(0) {
            Err(Error::invalid("max_sms must be at least 1"))
        } else {
            Ok(())
        }
    }
}

/// One source with its destination, as wholes.
struct Whole<'a> {
    copy: BoundCopy<'a>,
    footprints: [Footprint<'a>; 2],
    factors: PerFactor<Option<Leased<'a>>>,
    /// Whether both sides are one view. That of a placeholder has no address to show it.
    is_one_view: bool,
}

/// The arrays of a call, which share its indices.
pub struct Arrays<'l, 's, 'd, 'o> {
    /// Without them, each destination is its own source.
    pub srcs: Option<Sources<'l, 's>>,
    pub dsts: Destinations<'l, 'd>,
    /// Those of views that have none.
    pub dtypes: [Option<Dtype>; 2],
    pub options: Options<'l, 'o>,
}

pub fn copy_indexed(
    mut arrays: Arrays<'_, '_, '_, '_>,
    indexing: &mut Indexing<'_>,
    backend: Backend<'_>,
) -> Result<(), Error> {
    let count = arrays.dsts.len();
    let sources = arrays.srcs.as_ref().map_or(count, |srcs| srcs.len());
    Error::check_lengths(("sources", sources), ("destinations", count))?;
    indexing.check_max_sms()?;
    if gather_without_a_plan(&mut arrays, indexing, backend).is_some() {
        return Ok(());
    }
    let mut first_rows = None;
    in_windows(count, backend, |range, backend| {
        copy_window(&mut arrays, range, indexing, &mut first_rows, backend)
    })
}

/// Makes a small gather of one array on the host, if the call asks for nothing more.
#[inline]
fn gather_without_a_plan(
    arrays: &mut Arrays<'_, '_, '_, '_>,
    indexing: &Indexing<'_>,
    backend: Backend<'_>,
) -> Option<()> {
    let Indexing { indices: [Some((index, 1)), None], skipped: None, .. } = indexing else {
        return None;
    };
    let is_plain = backend.place() == Place::Host
        && arrays.dsts.len() == 1
        && arrays.options.len() == 0
        && arrays.dtypes == [None; 2];
    let src = arrays.srcs.as_mut().filter(|_| is_plain)?.window(0..1).ok()?.first()?;
    gather_if_small((src, index), arrays.dsts.window_mut(0..1).ok()?.first_mut()?, backend)
}

/// `first_rows` keeps the rows that each index can name in the list's first pair.
fn copy_window(
    arrays: &mut Arrays<'_, '_, '_, '_>,
    range: Range<usize>,
    indexing: &mut Indexing<'_>,
    first_rows: &mut Option<[usize; 2]>,
    backend: Backend<'_>,
) -> Result<(), Error> {
    let (first, count, dtypes) = (range.start, arrays.dsts.len(), arrays.dtypes);
    let name_piece = |k: usize| move |error: Error| error.of_piece_among(first + k, count);
    let options = options_of(arrays.options, range.clone(), count)?;
    let srcs = arrays.srcs.as_mut().map(|srcs| srcs.window(range.clone())).transpose()?;
    let (dsts, plain) = (arrays.dsts.window_mut(range)?, ConvertOptions::new());
    let mut call = Call::new(backend);

    let mut wholes = Vec::with_capacity(dsts.len());
    for (k, dst) in dsts.iter_mut().enumerate() {
        let options = options.get(k).or(options.first()).unwrap_or(&plain);
        let whole = lease_whole(&mut call, srcs.map(|srcs| &srcs[k]), dst, (dtypes, options));
        wholes.push(whole.map_err(name_piece(k))?);
    }
    let [src_index, dst_index] = indexing.indices.each_ref().map(|index| {
        index.as_ref().map(|(view, axes)| lease_index(&mut call.leases, view, *axes)).transpose()
    });
    let indices = [src_index?, dst_index?];
    check_inputs_apart(&wholes, indices.iter().flatten().map(|&(_, footprint)| footprint))?;
    let uses = (first..).zip(&wholes).flat_map(|(k, whole)| whole.uses(k));
    check_uses(uses, wholes.len() > 1, backend)?;
    // The pairs are the same for all arrays, so only the first window counts them.
    let bad_pairs = match indexing.skipped.as_mut().map(|it| call.count(it, None)).transpose()? {
        Some(count) if first == 0 => BadPairs::Counted(count),
        Some(_) => BadPairs::Skipped,
        None => BadPairs::Refused,
    };

    let indices = indices.map(|index| index.map(|(index, _)| index));
    let cuts = wholes.iter().enumerate().map(|(k, whole)| {
        let (row, indices) = whole.cut(indices, indexing.skips_negative).map_err(name_piece(k))?;
        check_same_rows(&indices, first_rows).map_err(name_piece(k))?;
        Ok::<_, Error>((row, indices))
    });
    let (rows, all): (Vec<_>, Vec<_>) = itertools::process_results(cuts, |cuts| cuts.unzip())?;

    let factors = izip!(&wholes, &rows).map(|(whole, row)| {
        let of_row =
            |k: usize| Some(BoundView { layout: row.factors[k].as_ref()?, ..whole.factors[k]?.0 });
        Some([0, 1, 2].map(of_row)).filter(|views| views.iter().any(Option::is_some))
    });
    let (factors, mut copies) = (factors.collect_vec(), Vec::with_capacity(wholes.len()));
    for (k, (whole, row, indices, factors)) in izip!(&wholes, &rows, all, &factors).enumerate() {
        let (copy, rows) = whole.of_one_row(row, indices).map_err(name_piece(k))?;
        copies.push((BoundCopy { factors: factors.as_ref(), ..copy }, rows));
    }
    let (is_disjoint, max_multiprocessors) = (indexing.is_disjoint, indexing.max_sms);
    call.finish(&Indexed { copies: &copies, bad_pairs, is_disjoint, max_multiprocessors })
}

fn lease_whole<'a>(
    call: &mut Call<'a>,
    src: Option<&'a View<'_, Untyped>>,
    dst: &'a mut ViewMut<'_, Untyped>,
    (dtypes, options): ([Option<Dtype>; 2], &'a ConvertOptions<'_>),
) -> Result<Whole<'a>, Error> {
    let mut dst = call.leases.write_last(dst)?;
    let is_within = src.is_none();
    let mut src = src.map_or(Ok(dst.to_read()), |src| call.leases.read(src))?;
    [src.place, dst.place].into_iter().try_for_each(|place| call.leases.check_reach(place))?;
    let [from, to] = dtypes.map(|dtype| dtype.map(|dtype| Format::new(dtype, false)));
    (src.format, dst.format) = (from.or(src.format), to.or(dst.format));
    let mut copy = bind_converting(src, dst, options, call.backend)?;
    // Bools would convert to 0 or 1, which rows within one cache cannot.
    if src.format == dst.format && !options.is_scaled() {
        copy.conversion = None;
    }
    let factors = options.lease_for(&mut call.leases, src.footprint.layout.shape())?;
    let is_one_view = is_within
        || (!src.footprint.lies_apart(&dst.footprint) && src.footprint.is(&dst.footprint));
    Ok(Whole { copy, footprints: [src.footprint, dst.footprint], factors, is_one_view })
}

pub(super) fn lease_index<'a>(
    leases: &mut Leases<'a>,
    view: &'a View<'_, Untyped>,
    axes: usize,
) -> Result<(Index<'a>, Footprint<'a>), Error> {
    let is_signed = matches!(index_type("an index", &view.0)?, Dtype::I32 | Dtype::I64);
    if view.0.is_swapped {
        return Err(Error::ByteOrder);
    }
    leases.check_reach(view.0.memory.place)?;
    let lease = leases.read(view)?;
    Ok((Index { entries: lease.bound(Residence::Own), is_signed, axes }, lease.footprint))
}

/// No destination may meet an index or a factor.
fn check_inputs_apart<'a>(
    wholes: &[Whole<'a>],
    indices: impl Iterator<Item = Footprint<'a>>,
) -> Result<(), Error> {
    let factors = wholes.iter().flat_map(|whole| whole.factors.into_iter().flatten());
    let read =
        indices.chain(factors.map(|(_, footprint)| footprint)).map(|footprint| (footprint, false));
    let all = wholes.iter().map(|whole| (whole.footprints[1], true)).chain(read);
    let claim = |(footprint, is_written): (Footprint<'a>, bool)| {
        Some((footprint.claim()?.of(is_written.into(), is_written), footprint.layout))
    };
    let (claims, layouts): (Vec<_>, Vec<_>) = all.filter_map(claim).unzip();
    let Some(clash) = Claim::find_clash(&claims) else { return Ok(()) };
    let [first, second] = clash.places.map(|place| layouts[place]);
    Err(Error::aliased(first, second, "keep indices and factors apart from the destinations"))
}

/// An entry must be past the end of all arrays of a list, or of none.
pub(super) fn check_same_rows(
    indices: &Indices,
    first: &mut Option<[usize; 2]>,
) -> Result<(), Error> {
    let rows = indices.lookups().map(|lookup| lookup.map_or(0, |it| it.rows));
    rows.into_iter().zip(*first.get_or_insert(rows)).try_for_each(|(own, first)| {
        Error::check_lengths(("indexed rows", own), ("in the first piece", first))
    })
}

impl<'v> Whole<'v> {
    fn uses(&self, piece: usize) -> impl Iterator<Item = Use<'v>> {
        let [src, dst] = self.footprints;
        let factors =
            self.factors.into_iter().flatten().map(move |(_, bytes)| (piece, bytes, false));
        [(piece, src, false), (piece, dst, true)].into_iter().chain(factors)
    }

    fn cut(
        &self,
        indices: [Option<Index<'_>>; 2],
        skips_negative: bool,
    ) -> Result<(Row, Indices), Error> {
        let sides = self.footprints.map(|side| (side.layout, side.element));
        let factors =
            self.factors.map(|factor| factor.map(|(view, _)| (view.layout, view.element)));
        cut(sides, factors, indices, skips_negative)
    }

    /// The copy of one row, without its factors, and the rows that it is made for.
    fn of_one_row<'a>(
        &'a self,
        row: &'a Row,
        indices: Indices,
    ) -> Result<(BoundCopy<'a>, Option<RowIndices>), Error> {
        let (Self { copy, footprints: [read, written], .. }, is_indexed) =
            (self, indices.lookups() != [None; 2]);
        let are_one = (self.is_one_view && !written.layout.is_empty()) || !read.lies_apart(written);
        if are_one
            && !(is_indexed
                && self.is_one_view
                && copy.conversion.is_none()
                && row.src.shape() == row.dst.shape())
        {
            let remedy =
                "to move rows within one array, give it whole as both sides, and convert nothing";
            return Err(Error::aliased(read.layout, written.layout, remedy));
        }
        let src = BoundView { layout: &row.src, ..copy.src };
        let dst = BoundView { layout: &row.dst, ..copy.dst };
        let copy = BoundCopy { src, dst, ..*copy };
        copy.pair()?;
        Ok((copy, is_indexed.then_some(RowIndices { indices, are_one, reads_first: false })))
    }
}
