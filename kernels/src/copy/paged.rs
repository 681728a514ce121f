//! The parameters of `paged.cuh`.

use super::flat::nothing;
use crate::{Column, Job, Kernel, Launch, WARP};

/// One side of a paged copy.
#[derive(Clone, Copy, Debug)]
pub struct Pages {
    /// The page of each pair. If there are none, the k-th pair has page k.
    pub numbers: Column,
    /// The number of pages. A pair that names a later one is skipped.
    pub count: usize,
    /// From one page to the next, in bytes.
    pub pitch: isize,
}

/// Turns a job that copies one page into one that copies `pairs` of them. It counts at `skipped`
/// those that name a page that does not exist, and `missing` more. Blocks of a kernel without tiles
/// grow to `threads`, as several teams.
pub fn paged(
    sides: [Pages; 2],
    (pairs, missing): (usize, usize),
    skipped: Option<u64>,
    threads: usize,
    job: &mut Job,
) {
    let [src, dst] = sides.map(|side| side.numbers);
    job.buffers[2..].copy_from_slice(&[src.origin, dst.origin, 0, skipped.unwrap_or(0)]);
    job.counter = skipped;
    if job.first().is_none() && skipped.is_some() && (pairs, missing) != (0, 0) {
        nothing(job);
    }
    let Some((launch, params)) = job.first() else { return };
    let Launch {
        kernel: Kernel::Copy(copier),
        blocks: teams_per_page,
        threads: team,
        shared_bytes,
    } = *launch
    else {
        unreachable!("the job is a copy");
    };
    let threads = if shared_bytes > 0 { team } else { threads.max(team).max(WARP) };
    let kernel = Kernel::Paged { copier, number: src.item.max(dst.item).max(4) as u8 };
    let blocks = pairs.saturating_mul(teams_per_page).div_ceil(threads / team).max(1);
    *launch = Launch { kernel, blocks, threads, shared_bytes };

    for side in sides {
        params.extents([side.numbers]);
        params.offsets([side.count as isize, side.pitch]);
    }
    params.wide([pairs, missing, teams_per_page]);
    params.divisor(teams_per_page, 8);
    params.wide([team.ilog2() as usize]);
}
