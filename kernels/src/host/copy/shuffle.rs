//! Moves a box by byte shuffles: interleaving, de-interleaving and reversing channels, flips,
//! broadcasts and small steps are all the same to it.
//!
//! A contiguous row of the destination repeats a pattern, whose period is whole lanes. Each of
//! those lanes is picked from a few lane-sized windows of the source.

use std::ops::Range;

use restride_layout::{Dim, PerDim};

use super::Readable;
use super::shape::{Offsets, Shape, Site};
use crate::host::simd::{LANE, Lane, Task, Vector, prefetch};

const MAX_PERIOD: usize = 16 * LANE;
const MAX_WINDOWS: usize = 6;

const NO_PICKS: [u8; LANE] = [128; LANE];

/// A lane's worth of the source, which starts with a byte of the box.
#[derive(Clone, Copy)]
struct Window<Picks> {
    offset: isize,
    /// Which of its bytes go where in the destination's lane.
    picks: Picks,
    /// A bit for each byte that is picked.
    wanted: u16,
}

type Windows = [Window<[u8; LANE]>; MAX_WINDOWS];

#[derive(Default)]
pub struct Shuffle {
    /// The windows of each lane of a period, of which the first `windows` count.
    lanes: Vec<Windows>,
    windows: usize,
    /// Where the furthest window of a period ends.
    reach: isize,
    /// The dimension along which the pattern repeats, and the indices of a period.
    along: Option<(Dim, usize)>,
    outer: PerDim<Dim>,
}

impl Shuffle {
    /// Gives whether the box has a pattern that takes fewer loads than its runs would.
    pub fn set(&mut self, shape: &Shape) -> bool {
        // The longest row whose pattern is short enough.
        let (mut bytes, mut found) = (shape.run, None);
        for (k, dim) in shape.dims.iter().enumerate() {
            let indices = LANE >> bytes.trailing_zeros().min(LANE.ilog2());
            if dim.dst != bytes as isize || bytes * indices > MAX_PERIOD {
                break;
            }
            found = if dim.extent >= indices { Some((k, indices)) } else { found };
            bytes *= dim.extent;
            if dim.extent >= 8 * indices {
                break;
            }
        }
        let Some((k, indices)) = found else { return false };
        let mut period = PerDim::from_slice(&shape.dims[..=k]);
        period[k].extent = indices;
        let mut sources =
            Offsets::new(&period).flat_map(|(src, _)| src..src + shape.run as isize).peekable();

        self.lanes.clear();
        self.lanes.reserve(MAX_PERIOD / LANE);
        (self.windows, self.reach) = (0, 0);
        while sources.peek().is_some() {
            let lane = std::array::from_fn(|_| sources.next().expect("a period is whole lanes"));
            let Some((windows, count)) = cover(lane) else { return false };
            self.lanes.push(windows);
            self.reach = self.reach.max(windows[count - 1].offset.max(lane[0]) + LANE as isize);
            self.windows = self.windows.max(count);
        }
        (self.along, self.outer) =
            (Some((shape.dims[k], indices)), PerDim::from_slice(&shape.dims[k + 1..]));
        self.windows * shape.run < LANE
    }

    /// The source's stride along the dimension on which the pattern repeats.
    pub fn src_step(&self) -> isize {
        self.along.map_or(0, |(along, _)| along.src)
    }

    #[inline(always)]
    unsafe fn move_all<V: Vector, const WINDOWS: usize>(&self, site: Site) {
        /// The periods of which all lanes are done before the next, while their lines are in L1.
        const BATCH: usize = 64;
        let Some((along, indices)) = self.along else { return };
        let at = |index: usize| (index as isize * along.src, index as isize * along.dst);
        let (periods, step) = (along.extent / indices, at(indices));
        let row_reach = self.reach + at(along.extent - indices).0.max(0);
        let inner = inner_indices(along, indices, site.readable);
        // The periods that start in a range of indices.
        let within = |range: &Range<usize>| {
            let end = range.end.div_ceil(indices).min(periods);
            range.start.div_ceil(indices).min(end)..end
        };
        let (everywhere, inner_periods) = (0..along.extent, within(&inner));
        for offsets in Offsets::new(&self.outer) {
            let row = site.moved(offsets);
            // Where the pattern's windows may be loaded whole, in indices and in periods.
            let (whole, whole_periods) =
                match site.readable.reaches(row.src.wrapping_offset(row_reach)) {
                    true => (&everywhere, 0..periods),
                    false => (&inner, inner_periods.clone()),
                };
            let mut first = 0;
            // SAFETY: each period is inside the box.
            unsafe {
                while first < periods {
                    let is_whole = whole_periods.contains(&first);
                    let change = [whole_periods.start, whole_periods.end, periods];
                    let end = change.into_iter().find(|&end| end > first).unwrap_or(periods);
                    let (start, count) = (row.moved(at(first * indices)), BATCH.min(end - first));
                    self.move_periods::<V, WINDOWS>(start, step, count, is_whole);
                    first += count;
                }
                // The last moves back to end with the row.
                if periods * indices < along.extent {
                    let last = along.extent - indices;
                    let is_whole = whole.contains(&last);
                    self.move_periods::<V, WINDOWS>(row.moved(at(last)), step, 1, is_whole);
                }
            }
        }
    }

    /// Takes one lane of the period at a time, so that its picks stay in registers.
    #[inline(always)]
    unsafe fn move_periods<V: Vector, const WINDOWS: usize>(
        &self,
        site: Site,
        step: (isize, isize),
        count: usize,
        is_whole: bool,
    ) {
        for (k, windows) in self.lanes.iter().enumerate() {
            // SAFETY: the site holds the periods, and the caller answers for whole windows.
            unsafe {
                let zero = V::Lane::load([0; LANE].as_ptr());
                let mut held = [Window { offset: 0, picks: zero, wanted: 0 }; WINDOWS];
                for (held, &Window { offset, ref picks, wanted }) in held.iter_mut().zip(windows) {
                    *held = Window { offset, picks: V::Lane::load(picks.as_ptr()), wanted };
                }
                let site = site.moved((0, (k * LANE) as isize));
                if is_whole {
                    pick_lanes::<V, WINDOWS, true>(&held, site, step, count);
                } else {
                    pick_lanes::<V, WINDOWS, false>(&held, site, step, count);
                }
            }
        }
    }
}

/// The indices of a row at which a period of `length` may start and load whole windows, even if
/// nothing past the row may be read: those with a lane's worth of the row above them in memory.
#[inline(always)]
fn inner_indices(along: Dim, length: usize, readable: Readable) -> Range<usize> {
    if along.src == 0 || !readable.bridges(along.src) {
        return 0..0;
    }
    let margin = LANE.div_ceil(along.src.unsigned_abs());
    let starts = along.extent - length + 1;
    if along.src > 0 { 0..starts.saturating_sub(margin) } else { margin..starts }
}

/// Writes the same lane of `count` periods.
#[inline(always)]
unsafe fn pick_lanes<V: Vector, const WINDOWS: usize, const WHOLE: bool>(
    windows: &[Window<V::Lane>; WINDOWS],
    mut site: Site,
    step: (isize, isize),
    count: usize,
) {
    for _ in 0..count {
        // SAFETY: the caller answers for the periods, and for whole windows.
        unsafe {
            let mut lane = V::Lane::load([0; LANE].as_ptr());
            for &Window { offset, picks, wanted } in windows {
                let from = site.src.wrapping_offset(offset);
                let window = if WHOLE { V::Lane::load(from) } else { V::load_wanted(from, wanted) };
                lane = lane.pick(window, picks);
            }
            prefetch(site.src.wrapping_offset(site.ahead));
            lane.store(site.dst);
        }
        site = site.moved(step);
    }
}

/// The fewest windows that hold the bytes at these offsets, and their number.
fn cover(mut sources: [isize; LANE]) -> Option<(Windows, usize)> {
    const DONE: isize = isize::MAX;
    let lowest =
        |sources: &[isize; LANE]| sources.iter().fold(DONE, |low, &source| low.min(source));
    let mut windows = [Window { offset: sources[0], picks: NO_PICKS, wanted: 0 }; MAX_WINDOWS];
    for (k, Window { offset, picks, wanted }) in windows.iter_mut().enumerate() {
        *offset = lowest(&sources);
        for (source, pick) in sources.iter_mut().zip(picks) {
            if source.abs_diff(*offset) < LANE {
                (*pick, *source) = ((*source - *offset) as u8, DONE);
                *wanted |= 1 << *pick;
            }
        }
        if sources == [DONE; LANE] {
            return Some((windows, k + 1));
        }
    }
    None
}

impl Task for (&Shuffle, Site) {
    #[inline(always)]
    unsafe fn run<V: Vector>(self) {
        let (shuffle, site) = self;
        // SAFETY: the site holds the box.
        unsafe {
            match shuffle.windows {
                1 => shuffle.move_all::<V, 1>(site),
                2 => shuffle.move_all::<V, 2>(site),
                3 => shuffle.move_all::<V, 3>(site),
                4 => shuffle.move_all::<V, 4>(site),
                _ => shuffle.move_all::<V, MAX_WINDOWS>(site),
            }
        }
    }
}
