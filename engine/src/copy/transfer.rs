//! The routes between the host and a GPU that go in chunks.

use super::Route;
use super::chunks::{Chunks, Leg};
use super::route::Move;
use crate::backend::{Backend, Runner};
use crate::{Error, Place};

/// A GPU cannot reach pageable memory. The host moves a chunk between that and one half of a pinned
/// block, while the GPU moves another between the other half and its own view.
///
/// # Safety
///
/// As for [`Move::run`]. One side must be pageable, and the other on the backend's GPU.
pub(super) unsafe fn staged(whole: Move<'_>, backend: Backend<'_>) -> Result<(), Error> {
    backend.note(|explanation| explanation.takes(Route::Staged));
    if whole.pair()?.bytes() == 0 {
        return Ok(());
    }
    let chunks = Chunks::new(whole, backend.policy.staging_bytes)?;
    let (count, half) = (chunks.count(), chunks.block_bytes.next_multiple_of(4096));
    // The first chunk is the largest. Deciding by it alone makes its scratch enough for all.
    let relays =
        chunks.with_leg((0, Leg::Gpu), (0, Place::Pinned), |part| part.is_relayed(backend))?;
    let run = |number: usize, leg: Leg, block: u64, backend: Backend<'_>| {
        let own_half = (block + (number % 2 * half) as u64, Place::Pinned);
        // SAFETY: a chunk is a part of its view and fits its half, which nothing else is using.
        chunks.with_leg((number, leg), own_half, |part| unsafe {
            match leg {
                Leg::Host => part.run_at(Place::Host, backend),
                Leg::Gpu if relays => relayed(part, backend),
                Leg::Gpu => part.run_at(backend.place(), backend),
            }
        })
    };
    backend.in_steps(|backend| match backend.runner {
        Runner::Device(device) => device.with_pinned(2 * half, &|block| {
            // The second leg is one chunk behind. The GPU's is queued before the host's starts.
            for step in 0..=count {
                for leg in [Leg::Gpu, Leg::Host] {
                    let number = step.checked_sub(usize::from(leg == chunks.legs[1]));
                    if let Some(number) = number.filter(|&number| number < count) {
                        run(number, leg, block, backend)?;
                    }
                }
                device.synchronize()?;
            }
            Ok(())
        }),
        Runner::Rehearsal(_) => (0..count).try_for_each(|number| run(number, Leg::Gpu, 0, backend)),
        Runner::Host | Runner::Dry(..) => {
            chunks.legs.iter().try_for_each(|&leg| run(0, leg, 0, backend))
        }
    })?;
    backend.note(|explanation| explanation.repeats(count));
    Ok(())
}

/// A tile's short rows cross the bus at half its speed. So chunks cross it whole, and are permuted
/// between the GPU's view and scratch.
///
/// # Safety
///
/// As for [`Move::run`]. One side must be pinned and the other on the backend's GPU, and neither
/// empty.
pub(super) unsafe fn relayed(whole: Move<'_>, backend: Backend<'_>) -> Result<(), Error> {
    let chunks = Chunks::new(whole, backend.policy.relay_chunk_bytes)?;
    backend.note(|explanation| explanation.takes(Route::Relayed));
    backend.note(|explanation| explanation.repeats(chunks.count()));
    backend.in_steps(|backend| {
        let gpu = backend.place();
        let count = if matches!(backend.runner, Runner::Dry(..)) { 1 } else { chunks.count() };
        backend.with_scratch(chunks.block_bytes, &|block| {
            itertools::iproduct!(0..count, chunks.legs).try_for_each(|leg| {
                // SAFETY: a chunk is a part of its view and fits the block, and legs run in order.
                chunks.with_leg(leg, (block, gpu), |part| unsafe { part.run_at(gpu, backend) })
            })
        })
    })
}
