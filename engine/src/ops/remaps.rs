//! Fill, pad and roll: lists whose pieces are boxes of one destination.

use itertools::Itertools;
use restride_kernels::{Slot, WriteSlot};
use restride_layout::{Boundary, Layout, Region, Remap};

use super::copy::{bind_any, residences};
use super::lists::as_piece;
use super::options::ConvertOptions;
use crate::base::error::Error;
use crate::exec::call::Call;
use crate::exec::stream::Backend;
use crate::memory::bound::BoundView;
use crate::memory::footprint::Footprint;
use crate::memory::view::{Untyped, View, ViewMut};
use crate::plan::copy::bound::{BoundCopy, compact_like};
use crate::plan::list::{List, Piece};

/// A pass of a roll moves so many axes at most, each of which doubles its pieces.
const ROLLED_AXES: usize = 6;
/// A pad that would have more pieces takes a pass for each axis.
const MOST_PIECES: usize = 1 << ROLLED_AXES;

/// What a pad puts around its source.
#[derive(Clone, Copy)]
pub enum Margin<'a> {
    /// The bytes of an element of the destination.
    Value(&'a [u8]),
    Extension(Boundary),
}

pub fn fill(
    dst: &mut ViewMut<'_, Untyped>,
    value: &[u8],
    backend: Backend<'_>,
) -> Result<(), Error> {
    check_value(value, dst)?;
    let mut call = Call::new(backend);
    let dst = call.leases.write(dst)?;
    let [residence, _] = residences([dst.place; 2], backend.place())?;
    call.finish(&List {
        passes: &[vec![Piece::Fill(dst.bound(residence), value)]],
        scratch_bytes: 0,
    })
}

pub fn pad(
    src: &View<'_, Untyped>,
    dst: &mut ViewMut<'_, Untyped>,
    before: &[usize],
    margin: Margin<'_>,
    backend: Backend<'_>,
) -> Result<(), Error> {
    if let Margin::Value(value) = margin {
        check_value(value, dst)?;
    }
    let region = Region::within(src.layout().shape(), dst.layout().shape(), before)?;
    let mut call = Call::new(backend);
    let (whole, [read, written]) = bind_any(&mut call, src, dst, &ConvertOptions::new())?;
    let (src, dst) = (read.layout, written.layout);
    let inside = dst.crop(&region)?;
    let centre = whole.through(src, &inside);
    centre.pair()?;
    let centre = Vec::from_iter(as_piece(centre, [read, Footprint { layout: &inside, ..written }]));
    let finish = |passes: &[_]| call.finish(&List { passes, scratch_bytes: 0 });
    // A source in the destination's memory must have moved before the margins are written.
    let is_apart = read.lies_apart(&written);

    let boundary = match margin {
        Margin::Extension(boundary) => boundary,
        Margin::Value(value) => {
            let boxes = dst.around(&region)?;
            let fills = boxes.iter().map(|part| Piece::Fill(whole.dst.through(part), value));
            let passes = [centre, fills.collect()];
            return if is_apart { finish(&[passes.concat()]) } else { finish(&passes) };
        }
    };
    let remap = Remap::pad(src.shape(), dst.shape(), before, boundary)?;
    if is_apart && remap.count() <= MOST_PIECES {
        return finish(&[copies(whole, &remap.pairs(src, dst)?)]);
    }
    let (within, margins) =
        (BoundCopy::new(whole.dst.into(), whole.dst), margins(dst, &region, boundary)?);
    let later = margins.iter().map(|pairs| copies(within, pairs));
    finish(&std::iter::once(centre).chain(later).collect_vec())
}

/// For each axis, the copies that extend along it all of `dst` that is written so far. At first
/// that is `region`.
fn margins(
    dst: &Layout,
    region: &Region,
    boundary: Boundary,
) -> Result<Vec<Vec<[Layout; 2]>>, Error> {
    let (mut passes, mut ranges) = (Vec::new(), region.ranges().to_vec());
    for axis in (0..dst.rank()).rev() {
        let done = dst.crop(&Region::new(ranges.iter().cloned()))?;
        let mut before = vec![0; dst.rank()];
        before[axis] = std::mem::replace(&mut ranges[axis], 0..dst.shape()[axis]).start;
        let grown = dst.crop(&Region::new(ranges.iter().cloned()))?;
        let mut pairs =
            Remap::pad(done.shape(), grown.shape(), &before, boundary)?.pairs(&done, &grown)?;
        pairs.retain(|[src, dst]| src != dst);
        passes.push(pairs);
    }
    Ok(passes)
}

pub fn roll(
    src: &View<'_, Untyped>,
    dst: &mut ViewMut<'_, Untyped>,
    shifts: &[isize],
    axes: &[usize],
    backend: Backend<'_>,
) -> Result<(), Error> {
    Error::check_lengths(("shifts", shifts.len()), ("axes", axes.len()))?;
    let moves = moves(src.layout(), shifts, axes)?;
    src.layout().check_shape(dst.layout().shape())?;
    let mut call = Call::new(backend);
    let (whole, [read, written]) = bind_any(&mut call, src, dst, &ConvertOptions::new())?;
    whole.pair()?;

    // The passes write the destination and scratch by turns, and end with the destination.
    let mut rounds = moves.chunks(ROLLED_AXES).collect_vec();
    if rounds.is_empty() {
        let pieces = Vec::from_iter(as_piece(whole, [read, written]));
        return call.finish(&List { passes: &[pieces], scratch_bytes: 0 });
    }
    if rounds.len() % 2 == 1 && !read.lies_apart(&written) {
        rounds.push(&[]);
    }
    let (_, packed) = compact_like(written.layout, written.layout)?;
    let scratch = BoundView::at(WriteSlot::from(Slot::Scratch), &packed, written.element);
    let target = |round: usize| if (rounds.len() - round) % 2 == 1 { whole.dst } else { scratch };
    let leg = |round: usize| match round {
        0 => BoundCopy { dst: target(0), ..whole },
        _ => BoundCopy::new(target(round - 1).into(), target(round)),
    };
    let pairs_of = |(round, moves): (usize, &&[(usize, isize)])| {
        let (BoundCopy { src, dst, .. }, mut shifts) = (leg(round), vec![0; packed.rank()]);
        moves.iter().for_each(|&(axis, shift)| shifts[axis] = shift);
        Remap::roll(packed.shape(), &shifts)?.pairs(src.layout, dst.layout)
    };
    let pairs: Vec<_> = rounds.iter().enumerate().map(pairs_of).try_collect()?;
    let passes = pairs.iter().enumerate().map(|(round, pairs)| copies(leg(round), pairs));
    let scratch_bytes = if rounds.len() > 1 { packed.len() * written.element } else { 0 };
    call.finish(&List { passes: &passes.collect_vec(), scratch_bytes })
}

/// Each axis that moves, with all that it moves by.
fn moves(layout: &Layout, shifts: &[isize], axes: &[usize]) -> Result<Vec<(usize, isize)>, Error> {
    let mut totals = vec![0_i128; layout.rank()];
    for (&shift, &axis) in shifts.iter().zip(axes) {
        layout.extent(axis)?;
        totals[axis] += shift as i128;
    }
    let reduced = totals
        .iter()
        .zip(layout.shape())
        .map(|(total, &extent)| total.checked_rem(extent as i128).unwrap_or(0) as isize);
    Ok(reduced.enumerate().filter(|&(_, shift)| shift != 0 && !layout.is_empty()).collect())
}

fn check_value(value: &[u8], dst: &ViewMut<'_, Untyped>) -> Result<(), Error> {
    if dst.0.element == 0 {
        return Err(Error::EmptyElement);
    }
    Error::check_lengths(("bytes in the value", value.len()), ("in an element", dst.0.element))
}

/// The parts of `whole` that these layouts name.
fn copies<'a>(whole: BoundCopy<'a>, pairs: &'a [[Layout; 2]]) -> Vec<Piece<'a>> {
    pairs.iter().map(|[src, dst]| Piece::Copy(whole.through(src, dst))).collect()
}
