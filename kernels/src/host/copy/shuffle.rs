//! Moves a box by byte shuffles: interleaving, de-interleaving and reversing channels, flips,
//! broadcasts and small steps are all the same to it.
//!
//! A contiguous row of the destination repeats a pattern, whose period is whole lanes. Each of
//! those lanes is picked from a few lane-sized windows of the source.

use restride_layout::{Dim, PerDim};
use smallvec::SmallVec;

use super::shape::{Offsets, Shape, Site};
use crate::host::simd::{LANE, Lane, Task, Vector, prefetch};

const MAX_PERIOD: usize = 16 * LANE;
const MAX_WINDOWS: usize = 6;

/// A window's offset in the source, and which of its bytes go where in the lane.
type Window = (isize, [u8; LANE]);
const NO_PICKS: [u8; LANE] = [128; LANE];

#[derive(Default)]
pub struct Shuffle {
    /// The windows of each lane of a period, of which the first `windows` count.
    lanes: SmallVec<[[Window; MAX_WINDOWS]; MAX_PERIOD / LANE]>,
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
        (self.windows, self.reach) = (0, 0);
        while sources.peek().is_some() {
            let lane = std::array::from_fn(|_| sources.next().expect("a period is whole lanes"));
            let Some((windows, count)) = cover(lane) else { return false };
            self.lanes.push(windows);
            self.reach = self.reach.max(windows[count - 1].0.max(lane[0]) + LANE as isize);
            self.windows = self.windows.max(count);
        }
        (self.along, self.outer) =
            (Some((shape.dims[k], indices)), PerDim::from_slice(&shape.dims[k + 1..]));
        self.windows * shape.run < LANE
    }

    /// Takes one lane of the period at a time, so that its picks stay in registers.
    #[inline(always)]
    unsafe fn move_all<V: Lane, const WINDOWS: usize>(&self, site: Site) {
        /// The periods of which all lanes are done before the next, while their lines are in L1.
        const BATCH: usize = 64;
        let Some((along, indices)) = self.along else { return };
        let at = |index: usize| (index as isize * along.src, index as isize * along.dst);
        let (periods, step) = (along.extent / indices, at(indices));
        for offsets in Offsets::new(&self.outer) {
            let row = site.moved(offsets);
            // SAFETY: each period is inside the box.
            unsafe {
                for first in (0..periods).step_by(BATCH) {
                    self.move_periods::<V, WINDOWS>(
                        row.moved(at(first * indices)),
                        step,
                        BATCH.min(periods - first),
                    );
                }
                // The last moves back to end with the row.
                if periods * indices < along.extent {
                    self.move_periods::<V, WINDOWS>(row.moved(at(along.extent - indices)), step, 1);
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn move_periods<V: Lane, const WINDOWS: usize>(
        &self,
        site: Site,
        step: (isize, isize),
        count: usize,
    ) {
        let furthest = site.src.wrapping_offset(self.reach + step.0.max(0) * (count as isize - 1));
        let is_clear = furthest <= site.src_end;
        for (k, windows) in self.lanes.iter().enumerate() {
            // SAFETY: the site holds the periods, and each window starts in their source.
            unsafe {
                let zero = V::load([0; LANE].as_ptr());
                let mut held = [(0, zero); WINDOWS];
                for (held, (offset, picks)) in held.iter_mut().zip(windows) {
                    *held = (*offset, V::load(picks.as_ptr()));
                }
                let site = site.moved((0, (k * LANE) as isize));

                if is_clear {
                    pick_lanes(&held, site, step, count, None);
                } else {
                    pick_lanes(&held, site, step, count, Some(site.src_end));
                }
            }
        }
    }
}

/// Writes the same lane of `count` periods.
#[inline(always)]
unsafe fn pick_lanes<V: Lane, const WINDOWS: usize>(
    windows: &[(isize, V); WINDOWS],
    mut site: Site,
    step: (isize, isize),
    count: usize,
    end: Option<*const u8>,
) {
    for _ in 0..count {
        // SAFETY: the caller answers for the periods, and for the end.
        unsafe {
            let mut lane = V::load([0; LANE].as_ptr());
            for &(offset, picks) in windows {
                lane = lane.pick(V::load_loosely(site.src.wrapping_offset(offset), end), picks);
            }
            prefetch(site.src.wrapping_offset(site.ahead));
            lane.store(site.dst);
        }
        site = site.moved(step);
    }
}

/// The fewest windows that hold the bytes at these offsets, and their number.
fn cover(mut sources: [isize; LANE]) -> Option<([Window; MAX_WINDOWS], usize)> {
    const DONE: isize = isize::MAX;
    let lowest =
        |sources: &[isize; LANE]| sources.iter().fold(DONE, |low, &source| low.min(source));
    let mut windows = [(sources[0], NO_PICKS); MAX_WINDOWS];
    for (k, (start, picks)) in windows.iter_mut().enumerate() {
        *start = lowest(&sources);
        for (source, pick) in sources.iter_mut().zip(picks) {
            if source.abs_diff(*start) < LANE {
                (*pick, *source) = ((*source - *start) as u8, DONE);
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
                1 => shuffle.move_all::<V::Lane, 1>(site),
                2 => shuffle.move_all::<V::Lane, 2>(site),
                3 => shuffle.move_all::<V::Lane, 3>(site),
                4 => shuffle.move_all::<V::Lane, 4>(site),
                _ => shuffle.move_all::<V::Lane, MAX_WINDOWS>(site),
            }
        }
    }
}
