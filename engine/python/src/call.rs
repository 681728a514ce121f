//! One call: imports its arrays, finds where it runs, and orders it among its libraries' work.

use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyTuple;
use restride::cuda::cudarc::driver::CudaStream;
use restride::{Error, Host, Place, Stream, Target, ViewMut};
use restride_foreign::gpu::{Gpu, beside_captures, is_capturing, keeping_current};
use smallvec::SmallVec;

use crate::array::Array;
use crate::error::raise;
use crate::import::{Imported, LEGACY_STREAM, Ordering, Owner, Way};
use crate::keeper;

/// Work of fewer bytes on the host is over sooner than another thread would have the GIL.
pub const DETACHED_BYTES: usize = 64 << 10;

static HAS_THREADS: AtomicBool = AtomicBool::new(true);

/// For a child of `fork`, which has none of its parent's threads.
#[pyfunction]
pub fn stay_on_one_thread() {
    HAS_THREADS.store(false, Relaxed);
}

#[pyfunction]
pub fn load_nvrtc(folder: PathBuf) -> bool {
    restride::cuda::load_nvrtc(folder).is_ok()
}

type Outcome = Result<(), Error>;

pub type Object<'py> = Bound<'py, PyAny>;

/// Destinations are imported first, because the first array on a GPU decides where the call runs.
pub struct Call<'py> {
    py: Python<'py>,
    /// The caller's choice of stream.
    given: Option<usize>,
    queue: Option<Queue>,
    has_host_arrays: bool,
    bytes: usize,
    owners: SmallVec<[Owner; 2]>,
    /// The tensors of PyTorch that it writes, and whether any came in a capsule.
    written: SmallVec<[Object<'py>; 1]>,
    has_capsules: bool,
}

/// Where a call runs on a GPU.
struct Queue {
    gpu: usize,
    stream: usize,
    /// The other streams whose work so far must come first.
    after: SmallVec<[usize; 2]>,
    /// Those whose later work must follow.
    before: SmallVec<[usize; 2]>,
}

impl<'py> Call<'py> {
    #[inline]
    pub fn new(py: Python<'py>, stream: Option<&Object<'py>>) -> PyResult<Self> {
        let handle_of =
            |stream| py.import("restride._dlpack")?.call_method1("handle_of", (stream,))?.extract();
        let given = stream.map(handle_of).transpose()?;
        let (owners, written) = (SmallVec::new(), SmallVec::new());
        Ok(Self {
            py,
            given,
            queue: None,
            has_host_arrays: false,
            bytes: 0,
            owners,
            written,
            has_capsules: false,
        })
    }

    pub fn py(&self) -> Python<'py> {
        self.py
    }

    #[inline]
    pub fn reads(&mut self, object: &Object<'py>) -> PyResult<Array<'py>> {
        self.import(Way::of(object)?, object, false)
    }

    #[inline]
    pub fn writes(&mut self, object: &Object<'py>) -> PyResult<Array<'py>> {
        self.import(Way::of(object)?, object, true)
    }

    /// The source and the destination of a copy.
    pub fn reads_and_writes(
        &mut self,
        src: &Object<'py>,
        dst: &Object<'py>,
    ) -> PyResult<(Array<'py>, Array<'py>)> {
        let (mut to, mut from) = (self.writes(dst)?, self.reads(src)?);
        self.find_pinning(src, &mut from)?;
        self.find_pinning(dst, &mut to)?;
        Ok((from, to))
    }

    #[inline]
    pub fn import(
        &mut self,
        way: Way,
        object: &Object<'py>,
        is_written: bool,
    ) -> PyResult<Array<'py>> {
        let stream = self.queue.as_ref().map(|queue| queue.stream).or(self.given);
        let imported = way.import(object, is_written, stream)?;
        if is_written && matches!(way, Way::Torch | Way::TorchCapsule) {
            self.written.push(object.clone());
            self.has_capsules |= way == Way::TorchCapsule;
        }
        Ok(self.add(imported))
    }

    #[inline]
    pub fn add(&mut self, Imported { array, owner, stream }: Imported<'py>) -> Array<'py> {
        self.owners.push(owner);
        self.bytes = self.bytes.saturating_add(array.bytes());
        match (array.place, stream) {
            (Place::Gpu(gpu), Some(ordering)) => self.order(gpu, ordering),
            _ => self.has_host_arrays = true,
        }
        array
    }

    fn order(&mut self, gpu: usize, ordering: Ordering) {
        let current = if let Ordering::Current(stream) = ordering { stream } else { LEGACY_STREAM };
        let stream = self.given.unwrap_or(current);
        let (after, before) = Default::default();
        let queue = self.queue.get_or_insert(Queue { gpu, stream, after, before });
        // An array of another GPU is refused later.
        if queue.gpu == gpu && queue.stream != current {
            if matches!(ordering, Ordering::Current(_)) && !queue.after.contains(&current) {
                queue.after.push(current);
            }
            if self.given.is_none() && !queue.before.contains(&current) {
                queue.before.push(current);
            }
        }
    }

    /// Whether any array so far is.
    pub fn is_on_a_gpu(&self) -> bool {
        self.queue.is_some()
    }

    /// PyTorch's table of functions does not tell of pinning, which matters only beside a GPU.
    pub fn find_pinning(&self, object: &Object<'py>, array: &mut Array<'py>) -> PyResult<()> {
        if self.queue.is_some()
            && array.place == Place::Host
            && Way::of(object)? == Way::Torch
            && object.call_method0("is_pinned")?.is_truthy()?
        {
            array.place = Place::Pinned;
        }
        Ok(())
    }

    /// Says how `work` would run.
    pub fn explain(&self, work: impl FnOnce(&dyn Stream) -> Outcome) -> PyResult<String> {
        let of_gpu = |queue: &Queue| {
            keeping_current(|| Target::of(&Gpu::open(queue.gpu)?.stream(queue.stream)))
        };
        let target = self.queue.as_ref().map_or(Ok(Target::host()), of_gpu).map_err(raise)?;
        Ok(restride::explain(&target, work).map_err(raise)?.to_string())
    }

    /// Runs `work`, whose views must be of this call's arrays.
    #[inline]
    pub fn run(&mut self, work: impl FnOnce(&dyn Stream) -> Outcome + Send) -> PyResult<()> {
        // Views are large, so they stay here while the work is handed down.
        let mut work = Some(work);
        let mut work = |stream: &dyn Stream| work.take().expect("it runs once")(stream);
        if self.queue.is_some() {
            self.on_gpu(false, &mut |_, stream| work(stream))
        } else {
            self.on_host(&mut work)
        }
    }

    /// The same for work that has a count. Without an array for that, this waits and returns it.
    pub fn run_counting(
        &mut self,
        count: Option<&Array<'_>>,
        work: impl FnOnce(ViewMut<'_, u64>, &dyn Stream) -> Outcome + Send,
    ) -> PyResult<Option<u64>> {
        let mut work = Some(work);
        self.counting(count, &mut |count, stream| work.take().expect("it runs once")(count, stream))
    }

    fn counting(
        &mut self,
        given: Option<&Array<'_>>,
        work: &mut (dyn FnMut(ViewMut<'_, u64>, &dyn Stream) -> Outcome + Send),
    ) -> PyResult<Option<u64>> {
        if let Some(count) = given.map(Array::count).transpose()? {
            return self.run(|stream| work(count, stream)).map(|()| None);
        }
        let mut found = [0];
        if self.queue.is_some() {
            self.on_gpu(true, &mut |gpu, stream| {
                found = [gpu.counting(stream, |count| work(count.into(), stream))?];
                Ok(())
            })?;
        } else {
            self.on_host(&mut |stream| work((&mut found).into(), stream))?;
        }
        Ok(Some(found[0]))
    }

    fn on_host(&mut self, work: &mut (dyn FnMut(&dyn Stream) -> Outcome + Send)) -> PyResult<()> {
        if self.given.is_some() {
            return Err(PyValueError::new_err("a stream was given, but neither array is on a GPU"));
        }
        let host = if HAS_THREADS.load(Relaxed) { Host::new() } else { Host::single_threaded() };
        let outcome =
            if self.bytes < DETACHED_BYTES { work(&host) } else { self.py.detach(|| work(&host)) };
        outcome.map_err(raise)?;
        self.bump_versions()
    }

    fn on_gpu(
        &mut self,
        waits: bool,
        work: &mut (dyn FnMut(&Gpu, &CudaStream) -> Outcome + Send),
    ) -> PyResult<()> {
        static READY: PyOnceLock<()> = PyOnceLock::new();
        READY.get_or_try_init(self.py, || {
            self.py.import("restride._gpus")?.call_method0("start").map(drop)
        })?;
        let queue = self.queue.as_ref().expect("an array is on a GPU");
        let (owners, has_host_arrays) = (&mut self.owners, self.has_host_arrays);
        let mut finished = keeper::Owners::new();
        let has_run = self.py.detach(|| {
            keeping_current(|| {
                let gpu = Gpu::open(queue.gpu)?;
                let stream = gpu.stream(queue.stream);
                let is_capturing = is_capturing(&stream)?;
                if is_capturing && waits {
                    return Ok(false);
                }
                queue.after.iter().try_for_each(|&other| stream.join(&gpu.stream(other)))?;
                work(gpu, &stream)?;
                // What a graph needs is for its maker to keep and to order.
                if !is_capturing {
                    queue.before.iter().try_for_each(|&other| gpu.stream(other).join(&stream))?;
                    if has_host_arrays {
                        beside_captures(|| Ok(stream.synchronize()?))?;
                    } else if !waits {
                        finished = keeper::keep(&stream, owners.drain(..))?;
                    }
                }
                Ok(true)
            })
        });
        if !has_run.map_err(raise)? {
            let problem = "a CUDA graph cannot wait for a count; pass an array on the GPU for it";
            return Err(PyValueError::new_err(problem));
        }
        self.bump_versions()
    }

    /// Lets autograd notice a write to a tensor that it has saved.
    #[inline]
    fn bump_versions(&self) -> PyResult<()> {
        static BUMP: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        static BUMP_ALL: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        if self.has_capsules {
            let bump = BUMP.import(self.py, "torch.autograd.graph", "increment_version")?;
            self.written.iter().try_for_each(|tensor| bump.call1((tensor,)).map(drop))?;
        } else if !self.written.is_empty() {
            // That function takes four times as long as the one that it wraps, which takes a tuple
            // in each version that has the exchange API.
            let bump = BUMP_ALL.import(self.py, "torch._C", "_increment_version")?;
            bump.call1((PyTuple::new(self.py, &self.written)?,))?;
        }
        Ok(())
    }
}
