//! Copies a normalised pair, a tile at a time.

use restride_layout::{Dim, Pair, PerDim};

/// Copies `pair` in boxes of `extents`. Its shared run is never cut.
///
/// # Safety
///
/// The pair's bytes, counted from `src` and `dst`, must be valid to read and to write, and no byte
/// may be on both sides.
pub unsafe fn copy(pair: &Pair, extents: &[usize], src: *const u8, dst: *mut u8) {
    let (run, dims) = pair.shared_run();
    let extents = &extents[extents.len() - dims.len()..];
    // A run of constant length becomes a move or two.
    let copy_box = match run {
        1 => copy_box::<1>,
        2 => copy_box::<2>,
        3 => copy_box::<3>,
        4 => copy_box::<4>,
        8 => copy_box::<8>,
        12 => copy_box::<12>,
        16 => copy_box::<16>,
        _ => copy_box::<0>,
    };
    let origin = (src.wrapping_offset(pair.src_offset()), dst.wrapping_offset(pair.dst_offset()));
    let mut tile = PerDim::from_slice(dims);
    for_each_tile(dims, extents, &mut tile, origin, &|tile, (src, dst)| {
        // SAFETY: a tile is a part of the pair.
        unsafe { copy_box(tile, run, src, dst) }
    });
}

type Origin = (*const u8, *mut u8);

/// Cuts `dims`, which are the first of the tile's, from the outside in.
fn for_each_tile(
    dims: &[Dim],
    extents: &[usize],
    tile: &mut [Dim],
    (src, dst): Origin,
    visit: &impl Fn(&[Dim], Origin),
) {
    let Some((dim, inner)) = dims.split_last() else { return visit(tile, (src, dst)) };
    let length = extents[inner.len()];
    for start in (0..dim.extent).step_by(length) {
        tile[inner.len()].extent = length.min(dim.extent - start);
        let at = start as isize;
        let origin = (src.wrapping_offset(at * dim.src), dst.wrapping_offset(at * dim.dst));
        for_each_tile(inner, extents, tile, origin, visit);
    }
}

/// Copies a run at each index of `dims`. `RUN` is its length, or 0 if only `run` knows.
unsafe fn copy_box<const RUN: usize>(dims: &[Dim], run: usize, src: *const u8, dst: *mut u8) {
    let run = if RUN == 0 { run } else { RUN };
    // SAFETY: every offset is that of an index of the box.
    unsafe {
        match *dims {
            [] => dst.copy_from_nonoverlapping(src, run),
            [dim] => (0..dim.extent as isize).for_each(|i| {
                dst.offset(i * dim.dst).copy_from_nonoverlapping(src.offset(i * dim.src), run);
            }),
            [ref inner @ .., dim] => (0..dim.extent as isize).for_each(|i| {
                copy_box::<RUN>(inner, run, src.offset(i * dim.src), dst.offset(i * dim.dst));
            }),
        }
    }
}
