//! Keeps the memory of queued calls alive until the GPU is done with it, where no allocator would.
//!
//! A call adds its arrays to its stream's open batch, and records that batch's event again. A
//! thread closes the batches every so often, and finds those whose event has passed. Letting go of
//! their arrays takes the GIL, so that is left to the next call, unless none comes.

use std::mem::take;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use pyo3::prelude::*;
use restride::Error;
use restride::cuda::BesideCapture;
use restride::cuda::cudarc::driver::sys::{self, CUresult};
use restride::cuda::cudarc::driver::{CudaEvent, CudaStream};

use crate::import::Owner;

const PERIOD: Duration = Duration::from_millis(2);

struct Batch {
    /// Unlike its handle, a stream's identifier is never that of another.
    stream: u64,
    done: CudaEvent,
    owners: Vec<Owner>,
}

/// Those of some batches.
pub type Owners = Vec<Vec<Owner>>;

struct Keeper {
    open: Vec<Batch>,
    finished: Owners,
    is_stopping: bool,
}

static KEEPER: Mutex<Keeper> =
    Mutex::new(Keeper { open: Vec::new(), finished: Vec::new(), is_stopping: false });
static NEWS: Condvar = Condvar::new();

fn keeper() -> MutexGuard<'static, Keeper> {
    KEEPER.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Takes `owners` until all that is now queued on `stream` is done. Its GPU must be current. Gives
/// those of earlier calls that are done, to be dropped with the GIL.
pub fn keep(stream: &CudaStream, owners: impl Iterator<Item = Owner>) -> Result<Owners, Error> {
    let mut identifier = 0;
    // SAFETY: the stream is live.
    unsafe { sys::cuStreamGetId(stream.cu_stream(), &mut identifier) }.result()?;
    let mut keeper = keeper();
    let found = keeper.open.iter().position(|batch| batch.stream == identifier);
    if found.is_none() {
        let done = stream.context().new_event(None)?;
        keeper.open.push(Batch { stream: identifier, done, owners: Vec::new() });
        NEWS.notify_one();
    }
    let place = found.unwrap_or(keeper.open.len() - 1);
    let batch = &mut keeper.open[place];
    batch.done.record(stream)?;
    batch.owners.extend(owners);
    Ok(take(&mut keeper.finished))
}

/// The work of the keeping thread. It returns once it is stopped and keeps nothing.
#[pyfunction]
pub fn keep_until_stopped(py: Python<'_>) {
    let mut closed = Vec::new();
    while let Some(owners) = py.detach(|| next_to_free(&mut closed)) {
        drop(owners);
    }
}

#[pyfunction]
pub fn stop_keeping() {
    keeper().is_stopping = true;
    NEWS.notify_one();
}

/// Waits for some batches to be done, whose arrays no call has let go of in a period.
fn next_to_free(closed: &mut Vec<Batch>) -> Option<Owners> {
    loop {
        if closed.is_empty() {
            let is_idle = |keeper: &Keeper| keeper.open.is_empty() && keeper.finished.is_empty();
            let waits = |keeper: &mut Keeper| is_idle(keeper) && !keeper.is_stopping;
            if is_idle(&NEWS.wait_while(keeper(), waits).unwrap_or_else(PoisonError::into_inner)) {
                return None;
            }
        }
        std::thread::sleep(PERIOD);
        closed.append(&mut keeper().open);
        let done = BesideCapture::begin()
            .map(|_beside| closed.extract_if(.., |batch| has_passed(&batch.done)).collect());
        let done: Vec<_> = done.unwrap_or_else(|_| take(closed));
        let done = done.into_iter().map(|batch| batch.owners).collect();
        let left = std::mem::replace(&mut keeper().finished, done);
        if !left.is_empty() {
            return Some(left);
        }
    }
}

/// A fault of the GPU ends its work too. It is sticky, so the caller's next use of it raises.
fn has_passed(event: &CudaEvent) -> bool {
    // SAFETY: the event is live.
    let query = || unsafe { sys::cuEventQuery(event.cu_event()) };
    event.context().bind_to_thread().is_err() || query() != CUresult::CUDA_ERROR_NOT_READY
}
