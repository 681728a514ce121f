//! Copies between pageable memory and a GPU, which cannot reach it.
//!
//! The copy is cut into chunks along the host's outermost axes. The host moves a chunk between its
//! view and one half of a pinned block, where it is dense and in the host's order. Meanwhile the GPU
//! moves another between the other half and its own view, and does any permuting and converting.

use itertools::Itertools;

use super::Route;
use super::route::{Move, compact_like};
use crate::backend::{Backend, Runner};
use crate::side::Side;
use crate::{Error, Layout, Place};

/// The two layouts of a copy, which have one shape, cut into chunks.
struct Chunks {
    host: Layout,
    gpu: Layout,
    /// Each axis that is cut, with the length of a chunk along it.
    cuts: Vec<(usize, usize)>,
}

impl Chunks {
    /// A chunk has at most `room` of the host's elements, or one.
    fn new(host: Layout, gpu: Layout, mut room: usize) -> Self {
        let moving = (0..host.rank()).filter(|&k| host.strides()[k] != 0);
        let cuts = moving.sorted_by_key(|&k| host.strides()[k].unsigned_abs()).filter_map(|k| {
            let extent = host.shape()[k];
            let length = extent.div_ceil(extent.div_ceil(room.max(1)));
            room = if length < extent { 1 } else { room / length };
            (length < extent).then_some((k, length))
        });
        Self { cuts: cuts.collect(), host, gpu }
    }

    fn count(&self) -> usize {
        self.cuts.iter().map(|&(k, length)| self.host.shape()[k].div_ceil(length)).product()
    }

    /// A chunk's layouts in the host's view, in its half of the block, and in the GPU's view.
    fn get(&self, mut number: usize) -> Result<[Layout; 3], Error> {
        let (mut host, mut gpu) = (self.host.clone(), self.gpu.clone());
        for &(k, length) in &self.cuts {
            let count = host.shape()[k].div_ceil(length);
            let range = number % count * length..(number % count + 1) * length;
            (host, gpu, number) =
                (host.slice(k, range.clone())?, gpu.slice(k, range)?, number / count);
        }
        let (host, staged) = compact_like(&host, &host)?;
        Ok([host, staged, gpu])
    }
}

/// # Safety
///
/// As for [`Move::run`]. One side must be pageable, and the other on the backend's GPU.
pub(super) unsafe fn run(whole: &Move<'_>, backend: Backend<'_>) -> Result<(), Error> {
    backend.note(|explanation| explanation.takes(Route::Staged));
    if whole.pair()?.bytes() == 0 {
        return Ok(());
    }
    let (is_upload, dst) = (whole.src.place == Place::Host, whole.dst.layout.clone());
    let src = whole.src.layout.broadcast(dst.shape())?;
    let (host, layouts) = if is_upload { (whole.src, (src, dst)) } else { (whole.dst, (dst, src)) };
    let chunks = Chunks::new(layouts.0, layouts.1, backend.policy.staging_bytes / host.element);
    let half = (chunks.get(0)?[1].len() * host.element).next_multiple_of(4096);
    backend.note(|explanation| explanation.repeats(chunks.count()));

    // Moves a chunk into its half of the block, or out of it.
    let leg = |number: usize, is_inward: bool, block: u64, backend: Backend<'_>| {
        let [on_host, staged, on_gpu] = chunks.get(number)?;
        let staged = Side {
            layout: &staged,
            base: block + (number % 2 * half) as u64,
            place: Place::Pinned,
            ..host
        };
        let (place, layout, conversion) = match is_inward == is_upload {
            true => (Place::Host, &on_host, None),
            false => (backend.place(), &on_gpu, whole.conversion),
        };
        let (src, dst) = if is_inward {
            (whole.src.through(layout), staged)
        } else {
            (staged, whole.dst.through(layout))
        };
        // SAFETY: a chunk is a part of its view and fits its half, which nothing else is using.
        unsafe { Move { src, dst, conversion }.run_at(place, backend) }
    };
    backend.in_steps(|backend| match backend.runner {
        Runner::Device(device) => device.with_pinned(2 * half, &|block| {
            // The GPU's leg of one chunk is queued before the host's leg of another starts.
            for step in 0..=chunks.count() {
                let legs =
                    [(step.checked_sub(1), false), ((step < chunks.count()).then_some(step), true)];
                for (number, is_inward) in if is_upload { legs } else { [legs[1], legs[0]] } {
                    number.map_or(Ok(()), |number| leg(number, is_inward, block, backend))?;
                }
                device.synchronize()?;
            }
            Ok(())
        }),
        Runner::Rehearsal(_) => {
            (0..chunks.count()).try_for_each(|number| leg(number, !is_upload, 0, backend))
        }
        Runner::Host | Runner::Dry(..) => {
            leg(0, true, 0, backend).and_then(|()| leg(0, false, 0, backend))
        }
    })
}
