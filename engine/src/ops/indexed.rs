//! Copies between the rows that indices name.

use itertools::{Itertools, izip};
use restride_kernels::copy::Indices;
use restride_kernels::{Dtype, Format, PerFactor};
use restride_layout::Claim;

use super::copy::bind_converting;
use super::indices::index_type;
use super::lists::{MAX_PIECES, check_apart};
use super::options::{ConvertOptions, Leased};
use super::rows::{Index, Row, cut};
use crate::base::error::Error;
use crate::exec::call::Call;
use crate::exec::stream::Backend;
use crate::memory::bound::{BoundView, Residence};
use crate::memory::footprint::Footprint;
use crate::memory::lease::Leases;
use crate::memory::view::{Untyped, View, ViewMut};
use crate::plan::copy::bound::{BoundCopy, Repeats};
use crate::plan::copy::indexed::{Indexed, Rows};

/// Which rows [`copy_indexed`](crate::copy_indexed) copies, and how.
///
/// An index is a view of any shape and strides, of signed or unsigned integers of 32 or 64 bits. It is
/// read where the copy runs, when it runs.
#[derive(Debug, Default)]
pub struct Indexing<'a> {
    /// That of the source and that of the destination, each with the axes that it spans.
    pub(crate) indices: [Option<(View<'a, Untyped>, usize)>; 2],
    pub(crate) skipped: Option<ViewMut<'a, u64>>,
    pub(crate) max_sms: Option<usize>,
}

/// One source with its destination, as wholes.
struct Whole<'a> {
    copy: BoundCopy<'a>,
    footprints: [Footprint<'a>; 2],
    factors: PerFactor<Option<Leased<'a>>>,
}

/// Without `srcs`, each destination is its own source. `dtypes` are those of views that have none.
/// There are no `options`, or one for all pairs of views, or one for each.
pub fn copy_indexed(
    srcs: Option<&[View<'_, Untyped>]>,
    dsts: &mut [ViewMut<'_, Untyped>],
    indexing: &mut Indexing<'_>,
    (dtypes, options): ([Option<Dtype>; 2], &[ConvertOptions<'_>]),
    backend: Backend<'_>,
) -> Result<(), Error> {
    let count = dsts.len();
    Error::check_lengths(("sources", srcs.map_or(count, <[_]>::len)), ("destinations", count))?;
    Error::check_limit("pieces", count, MAX_PIECES)?;
    if options.len() > 1 {
        Error::check_lengths(("options", options.len()), ("destinations", count))?;
    }
    if indexing.max_sms == Some(0) {
        return Err(Error::OverLimit { what: "multiprocessor", needed: 1, limit: 0 });
    }
    let name_piece =
        |position| move |error: Error| if count > 1 { error.of_piece(position) } else { error };
    let plain = ConvertOptions::new();
    let mut call = Call::new(backend);

    let mut wholes = Vec::with_capacity(count);
    for (k, dst) in dsts.iter_mut().enumerate() {
        let options = options.get(k).or(options.first()).unwrap_or(&plain);
        let whole = lease_whole(&mut call, srcs.map(|srcs| &srcs[k]), dst, (dtypes, options));
        wholes.push(whole.map_err(name_piece(k))?);
    }
    let [src_index, dst_index] = indexing.indices.each_ref().map(|index| {
        index.as_ref().map(|(view, axes)| lease_index(&mut call.leases, view, *axes)).transpose()
    });
    let indices = [src_index?, dst_index?];
    check_overlap(&wholes, indices.iter().flatten().map(|&(_, footprint)| footprint))?;
    let skipped = indexing.skipped.as_mut().map(|count| call.leases.count(count)).transpose()?;

    let indices = indices.map(|index| index.map(|(index, _)| index));
    let cuts =
        wholes.iter().enumerate().map(|(k, whole)| whole.cut(indices).map_err(name_piece(k)));
    let (rows, mut all): (Vec<_>, Vec<_>) = itertools::process_results(cuts, |cuts| cuts.unzip())?;
    check_same_rows(&all)?;
    // The pairs are the same for all, and are counted once.
    if let Some(first) = all.first_mut() {
        first.skipped = skipped;
    }

    let factors = izip!(&wholes, &rows).map(|(whole, row)| {
        let of_row =
            |k: usize| Some(BoundView { layout: row.factors[k].as_ref()?, ..whole.factors[k]?.0 });
        Some([0, 1, 2].map(of_row)).filter(|views| views.iter().any(Option::is_some))
    });
    let (factors, mut copies) = (factors.collect_vec(), Vec::with_capacity(count));
    for (k, (whole, row, indices, factors)) in izip!(&wholes, &rows, all, &factors).enumerate() {
        let (copy, rows) = whole.of_one_row(row, indices).map_err(name_piece(k))?;
        copies.push((BoundCopy { factors: factors.as_ref(), ..copy }, rows));
    }
    let (is_strict, max_multiprocessors) = (skipped.is_none(), indexing.max_sms);
    call.finish(&Indexed { copies: &copies, skipped, is_strict, max_multiprocessors })
}

fn lease_whole<'a>(
    call: &mut Call<'a>,
    src: Option<&'a View<'_, Untyped>>,
    dst: &'a mut ViewMut<'_, Untyped>,
    (dtypes, options): ([Option<Dtype>; 2], &'a ConvertOptions<'_>),
) -> Result<Whole<'a>, Error> {
    let mut dst = call.leases.write_last(dst)?;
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
    Ok(Whole { copy, footprints: [src.footprint, dst.footprint], factors })
}

fn lease_index<'a>(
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

/// A destination may meet its own source, and nothing else.
fn check_overlap<'a>(
    wholes: &[Whole<'a>],
    indices: impl Iterator<Item = Footprint<'a>>,
) -> Result<(), Error> {
    if wholes.len() > 1 {
        check_apart(wholes.iter().map(|whole| whole.footprints))?;
    }
    let factors = wholes.iter().flat_map(|whole| whole.factors.into_iter().flatten());
    let read =
        indices.chain(factors.map(|(_, footprint)| footprint)).map(|footprint| (footprint, false));
    let all = wholes.iter().map(|whole| (whole.footprints[1], true)).chain(read);
    let claim = |(footprint, is_written): (Footprint<'a>, bool)| {
        Some((footprint.claim()?.of(is_written.into(), is_written), footprint.layout))
    };
    let (claims, layouts): (Vec<_>, Vec<_>) = all.filter_map(claim).unzip();
    let Some(clash) = Claim::find_clash(&claims) else { return Ok(()) };
    let [first, second] = clash.places.map(|place| layouts[place].to_string());
    Err(Error::Aliased {
        first,
        second,
        remedy: "keep indices and factors apart from the destinations",
    })
}

/// An entry must be past the end of all arrays of a list, or of none.
fn check_same_rows(all: &[Indices]) -> Result<(), Error> {
    let rows = |indices: &Indices| indices.lookups().map(|lookup| lookup.map_or(0, |it| it.rows));
    all.iter().enumerate().try_for_each(|(position, indices)| {
        let mut sides = rows(indices).into_iter().zip(rows(&all[0]));
        let check = |(own, first)| {
            Error::check_lengths(("indexed rows", own), ("in the first piece", first))
        };
        sides.try_for_each(check).map_err(|error| error.of_piece(position))
    })
}

impl Whole<'_> {
    fn cut(&self, indices: [Option<Index<'_>>; 2]) -> Result<(Row, Indices), Error> {
        let sides = self.footprints.map(|side| (side.layout, side.element));
        cut(
            sides,
            self.factors.map(|factor| factor.map(|(view, _)| (view.layout, view.element))),
            indices,
        )
    }

    /// The copy of one row, without its factors, and the rows that it is made for.
    fn of_one_row<'a>(
        &'a self,
        row: &'a Row,
        indices: Indices,
    ) -> Result<(BoundCopy<'a>, Option<Rows>), Error> {
        let (Self { copy, footprints: [read, written], .. }, is_indexed) =
            (self, indices.lookups() != [None; 2]);
        let are_one = !read.lies_apart(written);
        if are_one
            && !(is_indexed
                && read.is(written)
                && copy.conversion.is_none()
                && row.src.shape() == row.dst.shape())
        {
            let (first, second) = (read.layout.to_string(), written.layout.to_string());
            let remedy = "within one cache, give the same view as both sides, and convert nothing";
            return Err(Error::Aliased { first, second, remedy });
        }
        let mut src = BoundView { layout: &row.src, ..copy.src };
        let dst = BoundView { layout: &row.dst, ..copy.dst };
        if is_indexed {
            // The copy engine takes no indices.
            src.residence = dst.residence;
        }
        let repeats = Repeats { count: indices.pairs(), steps: indices.steps() };
        let copy = BoundCopy { src, dst, repeats, ..*copy };
        copy.pair()?;
        Ok((copy, is_indexed.then_some(Rows { indices, are_one })))
    }
}
