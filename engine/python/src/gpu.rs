//! Copies on a framework's CUDA stream.

use std::ptr::with_exposed_provenance_mut;
use std::sync::Arc;

use pyo3::prelude::*;
use restride::Error;
use restride::cuda::cudarc::driver::sys::{
    self, CUevent_flags, CUstreamCaptureMode, CUstreamCaptureStatus,
};
use restride::cuda::cudarc::driver::{CudaEvent, CudaStream, DriverError};

use crate::array::{Array, views};
use crate::device::{self, keeping_current};
use crate::error::raise;

/// A copy that is queued, which keeps its arrays alive.
#[pyclass(frozen)]
pub struct Pending {
    /// A copy that a graph captured has none.
    done: Option<CudaEvent>,
    _arrays: [Array; 2],
}

#[pymethods]
impl Pending {
    fn wait(&self, py: Python<'_>) -> PyResult<()> {
        let Some(done) = &self.done else { return Ok(()) };
        let wait = || if done.is_complete() { Ok(()) } else { py.detach(|| done.synchronize()) };
        keeping_current(|| relaxed(wait)).map_err(raise)
    }
}

impl Drop for Pending {
    /// Dropping an event makes its GPU the current one.
    fn drop(&mut self) {
        keeping_current(|| {
            self.done = None;
            Ok(())
        })
        .ok();
    }
}

/// In CUDA's default mode, a look at an event would break a graph that another thread is capturing.
fn relaxed(work: impl FnOnce() -> Result<(), DriverError>) -> Result<(), Error> {
    let mut mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
    // SAFETY: the call only swaps the thread's mode with this one.
    let mut swap = || unsafe { sys::cuThreadExchangeStreamCaptureMode(&mut mode) }.result();
    swap()?;
    let outcome = work();
    Ok(swap().and(outcome)?)
}

fn borrow(gpu: usize, handle: usize) -> Result<Arc<CudaStream>, Error> {
    // SAFETY: frameworks use the primary context, and the Python side holds the stream.
    Ok(unsafe { device::open(gpu)?.wrap_borrowed_stream(with_exposed_provenance_mut(handle)) })
}

/// Queues the copy on `stream`, and makes the `followers` wait for it.
#[pyfunction]
pub fn copy_on_gpu(
    py: Python<'_>,
    src: Array,
    dst: Array,
    gpu: usize,
    stream: usize,
    followers: Vec<usize>,
) -> PyResult<Pending> {
    let (from, to) = views(&src, &dst)?;
    let queue = || -> Result<_, Error> {
        let stream = borrow(gpu, stream)?;
        restride::assign(from, to, &stream)?;
        if stream.capture_status()? != CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE {
            return Ok(None);
        }
        let done = stream.record_event(Some(CUevent_flags::CU_EVENT_BLOCKING_SYNC))?;
        for follower in followers {
            borrow(gpu, follower)?.wait(&done)?;
        }
        Ok(Some(done))
    };
    Ok(Pending { done: py.detach(|| keeping_current(queue)).map_err(raise)?, _arrays: [src, dst] })
}
