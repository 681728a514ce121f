//! One call: imports its arrays, finds where it runs, and orders it among its libraries' work.

use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyTuple;
use restride::cuda::cudarc::driver::CudaStream;
use restride::cuda::{BesideCapture, is_capturing};
use restride::untyped::Recording;
use restride::{Count, Counter, Error, Host, Place, Stream, Target};
use restride_foreign::gpu::{Gpu, keeping_current};
use smallvec::{Array as Inline, SmallVec};

use crate::array::Array;
use crate::error::raise;
use crate::import::{Allocator, Imported, Owner, Way};
use crate::keeper;
use crate::queue::Queue;
use crate::recorder::{ORDER, Order, RECORDED, Replay};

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

#[pyfunction]
pub fn use_precompiled(folder: PathBuf) {
    restride::cuda::use_precompiled(folder);
}

type Outcome = Result<(), Error>;

type Work<'a> = &'a mut (dyn FnMut(&dyn Stream) -> Outcome + Send);

pub type Object<'py> = Bound<'py, PyAny>;

/// Destinations are imported first, because the first array on a GPU decides where the call runs.
pub struct Call<'py> {
    py: Python<'py>,
    /// The caller's choice of stream, and its handle.
    given: Option<(Object<'py>, usize)>,
    queue: Option<Queue>,
    has_host_arrays: bool,
    bytes: usize,
    /// What keeps memory alive until the call returns. Its library then keeps it for queued work.
    owners: SmallVec<[Owner; 2]>,
    /// What must do so until the GPU is done.
    held: SmallVec<[Owner; 2]>,
    /// The tensors whose allocator must be told of the caller's stream.
    recorded: SmallVec<[Object<'py>; 2]>,
    /// The tensors of PyTorch that it writes, and whether any came in a capsule.
    written: SmallVec<[Object<'py>; 1]>,
    has_capsules: bool,
    /// Each dense array that is written in place of a record's field, that field, and where they lie.
    stand_ins: Vec<([Object<'py>; 2], Place)>,
    order: Option<Box<Order>>,
}

/// A list may have millions of arrays, for which there may be no memory.
#[inline]
fn push<A: Inline>(list: &mut SmallVec<A>, item: A::Item) -> PyResult<()> {
    list.try_reserve(1).map_err(|_| raise(Error::OutOfMemory))?;
    list.push(item);
    Ok(())
}

impl<'py> Call<'py> {
    #[inline]
    pub fn new(py: Python<'py>, stream: Option<&Object<'py>>) -> PyResult<Self> {
        let with_handle = |stream: &Object<'py>| {
            let handle = py.import("restride._dlpack")?.call_method1("handle_of", (stream,))?;
            PyResult::Ok((stream.clone(), handle.extract()?))
        };
        Ok(Self {
            py,
            given: stream.map(with_handle).transpose()?,
            queue: None,
            has_host_arrays: false,
            bytes: 0,
            owners: SmallVec::new(),
            held: SmallVec::new(),
            recorded: SmallVec::new(),
            written: SmallVec::new(),
            has_capsules: false,
            stand_ins: Vec::new(),
            // A replay would not know of the stream.
            order: ORDER.take().filter(|_| stream.is_none()),
        })
    }

    #[inline]
    pub fn reads(&mut self, object: &Object<'py>) -> PyResult<Array<'py>> {
        let array = self.import(Way::of(object)?, object, false)?;
        self.in_whole_strides(array, object, false)
    }

    #[inline]
    pub fn writes(&mut self, object: &Object<'py>) -> PyResult<Array<'py>> {
        let array = self.import(Way::of(object)?, object, true)?;
        self.in_whole_strides(array, object, true)
    }

    /// No layout says where the elements of a packed record's field lie, so a dense copy stands in for
    /// it. One that is written is copied back after the call.
    #[inline]
    pub fn in_whole_strides(
        &mut self,
        array: Array<'py>,
        object: &Object<'py>,
        is_written: bool,
    ) -> PyResult<Array<'py>> {
        if array.has_whole_strides() || array.element.size() == 0 {
            return Ok(array);
        }
        let stream = self.stream_of(array.place);
        let dense = self
            .py
            .import("restride")?
            .call_method1("contiguous", (object, self.py.None(), stream))?;
        self.stand_ins.extend(is_written.then(|| ([dense.clone(), object.clone()], array.place)));
        self.import(Way::of(&dense)?, &dense, is_written)
    }

    /// The caller's stream, for a call of its own on an array at this place.
    fn stream_of(&self, place: Place) -> Option<Object<'py>> {
        self.given.as_ref().filter(|_| matches!(place, Place::Gpu(_))).map(|given| given.0.clone())
    }

    /// An array that a GPU may read from pinned memory. Those that decide where the call runs come first.
    pub fn reads_anywhere(&mut self, object: &Object<'py>) -> PyResult<Array<'py>> {
        let mut array = self.reads(object)?;
        self.find_pinning(object, &mut array).map(|()| array)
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

    /// The array as it is, even if it is a record's field.
    #[inline]
    pub fn import(
        &mut self,
        way: Way,
        object: &Object<'py>,
        is_written: bool,
    ) -> PyResult<Array<'py>> {
        let imported = way.import(object, is_written, || self.stream_for_exporters())?;
        if is_written && matches!(way, Way::Torch | Way::TorchCapsule) {
            self.add_written(object)?;
            self.has_capsules |= way == Way::TorchCapsule;
        }
        self.add(imported, object)
    }

    /// A tensor of PyTorch, which has been imported.
    #[inline]
    pub fn add_written(&mut self, tensor: &Object<'py>) -> PyResult<()> {
        push(&mut self.written, tensor.clone())
    }

    /// The call's stream, if it is known yet. One that captures cannot wait for work outside its graph.
    fn stream_for_exporters(&self) -> PyResult<Option<usize>> {
        let given = self.given.as_ref().map(|given| given.1);
        let Some(Queue { gpu, stream, .. }) = self.queue else { return Ok(given) };
        let captures = keeping_current(|| Ok(is_capturing(&Gpu::open(gpu)?.stream(stream))?));
        Ok((!captures.map_err(raise)?).then_some(stream))
    }

    #[inline]
    pub fn add(&mut self, imported: Imported<'py>, object: &Object<'py>) -> PyResult<Array<'py>> {
        let Imported { array, owner, allocator, stream } = imported;
        self.bytes = self.bytes.saturating_add(array.bytes());
        let (Place::Gpu(gpu), Some(ordering)) = (array.place, stream) else {
            self.has_host_arrays = true;
            return push(&mut self.owners, owner).map(|()| array);
        };
        let given = self.given.as_ref().map(|given| given.1);
        let queue = self.queue.get_or_insert_with(|| Queue::new(gpu, given, ordering));
        match (allocator, queue.add(gpu, ordering)) {
            (Allocator::Torch | Allocator::CuPy, true) => push(&mut self.owners, owner)?,
            (Allocator::Torch, false) => {
                push(&mut self.recorded, object.clone())?;
                push(&mut self.owners, owner)?;
            }
            // CuPy has no way to be told of another stream.
            (Allocator::CuPy | Allocator::Unknown, _) => push(&mut self.held, owner)?,
        }
        Ok(array)
    }

    /// An array of the host that is `model` at another address.
    #[inline]
    pub fn add_like(&mut self, object: &Object<'py>, model: &Array<'py>) -> PyResult<()> {
        self.bytes = self.bytes.saturating_add(model.bytes());
        push(&mut self.owners, Owner::Object(object.clone().unbind()))
    }

    /// Whether any array so far is.
    pub fn is_on_a_gpu(&self) -> bool {
        self.queue.is_some()
    }

    /// Whether the call uses both a GPU and the host's memory.
    pub fn crosses_the_bus(&self) -> bool {
        self.queue.is_some() && self.has_host_arrays
    }

    /// PyTorch's table of functions does not tell of pinning, which matters only beside a GPU.
    pub fn is_pinned(&self, object: &Object<'py>, place: Place) -> PyResult<bool> {
        Ok(self.queue.is_some()
            && place == Place::Host
            && Way::of(object)? == Way::Torch
            && object.call_method0("is_pinned")?.is_truthy()?)
    }

    pub fn find_pinning(&self, object: &Object<'py>, array: &mut Array<'py>) -> PyResult<()> {
        if self.is_pinned(object, array.place)? {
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
        match self.order.take() {
            None => self.run_erased(&mut work),
            Some(order) => self.record(&order, &mut work),
        }
    }

    #[inline]
    fn run_erased(&mut self, work: Work<'_>) -> PyResult<()> {
        if self.queue.is_some() {
            self.on_gpu(false, &mut |_, stream| work(stream))
        } else {
            self.on_host(work)
        }
    }

    #[cold]
    fn record(&mut self, order: &Order, work: Work<'_>) -> PyResult<()> {
        let mut recording = None;
        self.run_erased(&mut |stream| {
            recording = Recording::of(&order.regions, stream, &mut *work)?;
            Ok(())
        })?;
        let position =
            |tensor: &Object<'_>| order.tensors.iter().position(|&it| it == tensor.as_ptr().addr());
        let both = recording.zip(self.written.iter().map(position).collect());
        RECORDED.set(both.map(|(recording, written)| Replay { recording, written }));
        Ok(())
    }

    /// The same for work that has a count. Without an array for that, this waits and returns it.
    pub fn run_counting(
        &mut self,
        count: Option<&Array<'_>>,
        work: impl FnOnce(Counter<'_>, &dyn Stream) -> Outcome + Send,
    ) -> PyResult<Option<u64>> {
        let mut work = Some(work);
        self.counting(count, &mut |count, stream| work.take().expect("it runs once")(count, stream))
    }

    fn counting(
        &mut self,
        given: Option<&Array<'_>>,
        work: &mut (dyn FnMut(Counter<'_>, &dyn Stream) -> Outcome + Send),
    ) -> PyResult<Option<u64>> {
        if let Some(count) = given.map(Array::count).transpose()? {
            return self.run(|stream| work(count, stream)).map(|()| None);
        }
        let mut found = 0;
        if self.queue.is_some() {
            self.on_gpu(true, &mut |gpu, stream| {
                found = gpu.counting(stream, |count| work(count.into(), stream))?;
                Ok(())
            })?;
        } else {
            self.on_host(&mut |stream| {
                let mut count = Count::new(stream)?;
                work((&mut count).into(), stream)?;
                found = count.get(stream)?;
                Ok(())
            })?;
        }
        Ok(Some(found))
    }

    fn on_host(&mut self, work: Work<'_>) -> PyResult<()> {
        if self.given.is_some() {
            return Err(PyValueError::new_err("a stream was given, but no array is on a GPU"));
        }
        let host = if HAS_THREADS.load(Relaxed) { Host::new() } else { Host::single_threaded() };
        let outcome =
            if self.bytes < DETACHED_BYTES { work(&host) } else { self.py.detach(|| work(&host)) };
        self.finish(outcome)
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
        let (held, has_host_arrays) = (&mut self.held, self.has_host_arrays);
        // PyTorch's own streams are never destroyed. Its allocator watches any other through a relay.
        let torch_stream =
            self.given.as_ref().map(|given| &given.0).filter(|_| !self.recorded.is_empty());
        let needs_relay =
            torch_stream.map_or(Ok(false), |it| it.hasattr("cuda_stream").map(|is| !is))?;
        let (mut finished, mut relay) = (keeper::Owners::new(), None);
        let has_run = self.py.detach(|| {
            keeping_current(|| {
                let gpu = Gpu::open(queue.gpu)?;
                let joined = queue.join(gpu)?;
                let stream = &joined.stream;
                if joined.is_capturing && waits {
                    return Ok(false);
                }
                work(gpu, stream)?;
                joined.release()?;
                relay = needs_relay.then(|| gpu.relay()).transpose()?;
                // What a graph needs is for its maker to keep.
                if joined.is_capturing || waits {
                    return Ok(true);
                }
                if has_host_arrays {
                    let _beside = BesideCapture::begin()?;
                    stream.synchronize()?;
                } else if !held.is_empty() {
                    finished = keeper::keep(stream, held.drain(..))?;
                }
                relay.map_or(Ok(()), |relay| gpu.stream(relay).join(stream))?;
                Ok(true)
            })
        });
        if has_run == Ok(false) {
            let problem = "a CUDA graph cannot wait for a count; pass an array on the GPU for it";
            return Err(PyValueError::new_err(problem));
        }
        if let Some(stream) = torch_stream.filter(|_| has_run.is_ok()) {
            let arguments = (PyTuple::new(self.py, &self.recorded)?, stream, relay);
            self.py.import("restride._gpus")?.call_method1("record_stream", arguments)?;
        }
        self.finish(has_run.map(drop))
    }

    /// What follows the work, if that has written anything.
    #[inline]
    fn finish(&mut self, outcome: Outcome) -> PyResult<()> {
        if let Ok(()) | Err(Error::OutputTooShort { .. }) = outcome {
            for ([dense, field], place) in std::mem::take(&mut self.stand_ins) {
                let stream = self.stream_of(place);
                self.py.import("restride")?.call_method1("copy", (dense, field, stream))?;
            }
            self.bump_versions()?;
        }
        outcome.map_err(raise)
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
