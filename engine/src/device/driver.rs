//! A CUDA stream as a device: loads kernels and launches them.

use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError};

use cudarc::driver::sys::{self, CUdevice_attribute};
use cudarc::driver::{CudaContext, CudaStream, result};
use restride_kernels::{Kernel, Launch, MAX_SHARED};
use restride_layout::Dim;
use rustc_hash::FxHashMap;

use super::compile::compile_for;
use super::context::{BesideCapture, enter, is_capturing, version};
use super::interface::{Device, Neighbours};
use super::nvrtc::{self, Architecture};
use super::precompiled;
use crate::base::error::Error;
use crate::base::place::Place;
use crate::base::target::Gpu;

/// Kernels are never unloaded, because a captured graph may hold one. This bounds their memory.
const MAX_KERNELS: usize = 4096;

/// An early start saves 1 µs in a stream. In a graph it saves nothing unless the kernel before allows it, and
/// costs a grid of this many threads 0.2 µs.
const LARGE_GRID: usize = 1 << 17;

/// A `CUkernel`, which belongs to no context and serves every one of its GPU.
#[derive(Clone, Copy)]
struct Loaded {
    entry: sys::CUkernel,
    /// Whether it waits for the grid before it by itself, and so may be started early.
    starts_early: bool,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Loaded {}
// SAFETY: as above.
unsafe impl Sync for Loaded {}

/// The threads that want a kernel wait for the one that compiles it, and no others do.
#[derive(Default)]
struct Slot {
    loaded: OnceLock<Loaded>,
    compiling: Mutex<()>,
}

/// By GPU ordinal and kernel.
type Slots = FxHashMap<(usize, Kernel), Arc<Slot>>;

static SLOTS: LazyLock<Mutex<Slots>> = LazyLock::new(Mutex::default);

#[inline]
fn find_or_load(context: &CudaContext, kernel: &Kernel) -> Result<Loaded, Error> {
    thread_local! {
        /// What the thread has asked for before, by GPU. It takes no lock.
        static SEEN: RefCell<Vec<FxHashMap<Kernel, Loaded>>> = RefCell::default();
    }
    let gpu = context.ordinal();
    // A thread that is ending may have lost its table.
    if let Ok(Some(loaded)) = SEEN.try_with(|seen| seen.borrow().get(gpu)?.get(kernel).copied()) {
        return Ok(loaded);
    }
    let loaded = find_or_load_shared(context, kernel)?;
    let remember = |seen: &RefCell<Vec<FxHashMap<_, _>>>| {
        let mut seen = seen.borrow_mut();
        let gpus = seen.len().max(gpu + 1);
        seen.resize_with(gpus, Default::default);
        seen[gpu].insert(*kernel, loaded);
    };
    SEEN.try_with(remember).ok();
    Ok(loaded)
}

fn find_or_load_shared(context: &CudaContext, kernel: &Kernel) -> Result<Loaded, Error> {
    let key = (context.ordinal(), *kernel);
    let slot = {
        let mut slots = SLOTS.lock().unwrap_or_else(PoisonError::into_inner);
        // Forget the kernels that failed, unless some thread is trying again.
        slots.retain(|_, slot| slot.loaded.get().is_some() || Arc::strong_count(slot) > 1);
        if slots.len() >= MAX_KERNELS && !slots.contains_key(&key) {
            let needed = slots.len() + 1;
            return Err(Error::OverLimit { what: "loaded kernels", needed, limit: MAX_KERNELS });
        }
        slots.entry(key).or_default().clone()
    };
    let _compiling = slot.compiling.lock().unwrap_or_else(PoisonError::into_inner);
    let loaded = slot.loaded.get().map_or_else(|| load(context, kernel), |&loaded| Ok(loaded))?;
    Ok(*slot.loaded.get_or_init(|| loaded))
}

fn capability(context: &CudaContext) -> Result<(u32, u32), Error> {
    let (major, minor) = context.compute_capability()?;
    Ok((major as u32, minor as u32))
}

fn load(context: &CudaContext, kernel: &Kernel) -> Result<Loaded, Error> {
    let driver = version()?;
    let (major, minor) = capability(context)?;
    if (major, minor) < (7, 5) {
        return Err(Error::OldGpu { major, minor });
    }
    let _span = tracing::debug_span!("load", %kernel).entered();
    let source = kernel.source();
    let (cubin, architecture) = match precompiled::find(&source, (major, minor), driver.0) {
        Some(found) => found,
        None => {
            let architecture = nvrtc::find()?.architecture((major, minor));
            (compile_for(&source, architecture)?, architecture)
        }
    };
    let _beside = BesideCapture::begin()?;
    let (mut library, mut entry) = (null_mut(), null_mut());
    // SAFETY: the cubin is whole, as NVRTC made it or its checksum shows. The driver copies it.
    unsafe {
        let code = cubin.as_ptr().cast();
        sys::cuLibraryLoadData(
            &mut library,
            code,
            null_mut(),
            null_mut(),
            0,
            null_mut(),
            null_mut(),
            0,
        )
        .result()?;
        sys::cuLibraryGetKernel(&mut entry, library, c"entry".as_ptr()).result()?;
        let attribute = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        sys::cuKernelSetAttribute(attribute, MAX_SHARED as i32, entry, context.cu_device())
            .result()?;
        sys::cuKernelGetFunction(&mut null_mut(), entry).result()?;
    }
    // Older drivers cannot capture such a launch in a graph.
    let starts_early = matches!(architecture, Architecture::Real(90..)) && driver >= (12, 3);
    Ok(Loaded { entry, starts_early })
}

// SAFETY: a stream runs its kernels in order, in a context on that GPU.
unsafe impl Device for CudaStream {
    fn place(&self) -> Place {
        Place::Gpu(self.context().ordinal())
    }

    fn cuda(&self) -> Option<&CudaStream> {
        Some(self)
    }

    fn gpu(&self) -> Result<Gpu, Error> {
        thread_local! {
            /// The last GPU that was asked, and its answer.
            static KNOWN: Cell<Option<(usize, Gpu)>> = const { Cell::new(None) };
        }
        let context = self.context();
        if let Some((_, gpu)) = KNOWN.get().filter(|&(ordinal, _)| ordinal == context.ordinal()) {
            return Ok(gpu);
        }
        let attribute = CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT;
        let multiprocessors = context.attribute(attribute)? as usize;
        let gpu = Gpu { multiprocessors, capability: capability(context)? };
        KNOWN.set(Some((context.ordinal(), gpu)));
        Ok(gpu)
    }

    fn prepare(&self, kernel: &Kernel) -> Result<(), Error> {
        enter(self)?;
        let Loaded { entry, .. } = find_or_load(self.context(), kernel)?;
        let _beside = BesideCapture::begin()?;
        // SAFETY: the handle is live. Asking for its function loads it into the context.
        Ok(unsafe { sys::cuKernelGetFunction(&mut null_mut(), entry) }.result()?)
    }

    unsafe fn launch(
        &self,
        launch: &Launch,
        operands: &[u64],
        params: &[u8],
        Neighbours { follows, is_followed }: Neighbours,
    ) -> Result<(), Error> {
        enter(self)?;
        let Loaded { entry, starts_early } = find_or_load(self.context(), &launch.kernel)?;
        let is_large = launch.blocks * launch.threads >= LARGE_GRID;
        let starts_early = starts_early && (follows || !is_large || !is_capturing(self)?);
        let mut early = sys::CUlaunchAttribute {
            id: sys::CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
            pad: [0; 4],
            value: sys::CUlaunchAttributeValue { programmaticStreamSerializationAllowed: 1 },
        };
        let mut is_followed = u32::from(is_followed);
        let mut arguments: [*mut c_void; 3] = [
            (&raw mut is_followed).cast(),
            operands.as_ptr().cast_mut().cast(),
            params.as_ptr().cast_mut().cast(),
        ];
        let config = sys::CUlaunchConfig {
            gridDimX: launch.blocks as u32,
            gridDimY: 1,
            gridDimZ: 1,
            blockDimX: launch.threads as u32,
            blockDimY: 1,
            blockDimZ: 1,
            sharedMemBytes: launch.shared_bytes as u32,
            hStream: self.cu_stream(),
            attrs: &mut early,
            numAttrs: starts_early.into(),
        };
        // SAFETY: the arguments are those of `entry`, and the caller answers for the operands.
        let status = unsafe {
            sys::cuLaunchKernelEx(&config, entry.cast(), arguments.as_mut_ptr(), null_mut())
        };
        Ok(status.result()?)
    }

    unsafe fn zero(&self, address: u64, bytes: usize) -> Result<(), Error> {
        enter(self)?;
        // SAFETY: the caller answers for the bytes.
        Ok(unsafe { result::memset_d8_async(address, 0, bytes, self.cu_stream()) }?)
    }

    unsafe fn transfer(&self, [src, dst]: [u64; 2], bytes: usize, rows: Dim) -> Result<(), Error> {
        enter(self)?;
        let anywhere = sys::CUmemorytype::CU_MEMORYTYPE_UNIFIED;
        let plane = sys::CUDA_MEMCPY2D {
            srcXInBytes: 0,
            srcY: 0,
            srcMemoryType: anywhere,
            srcHost: null_mut(),
            srcDevice: src,
            srcArray: null_mut(),
            srcPitch: rows.src as usize,
            dstXInBytes: 0,
            dstY: 0,
            dstMemoryType: anywhere,
            dstHost: null_mut(),
            dstDevice: dst,
            dstArray: null_mut(),
            dstPitch: rows.dst as usize,
            WidthInBytes: bytes,
            Height: rows.extent,
        };
        // SAFETY: the caller answers for the rows.
        let status = unsafe {
            match rows.extent {
                1 => sys::cuMemcpyAsync(dst, src, bytes, self.cu_stream()),
                _ => sys::cuMemcpy2DAsync_v2(&plane, self.cu_stream()),
            }
        };
        Ok(status.result()?)
    }

    fn synchronize(&self) -> Result<(), Error> {
        let _beside = BesideCapture::begin()?;
        Ok(CudaStream::synchronize(self)?)
    }

    fn with_pinned(
        &self,
        bytes: usize,
        work: &dyn Fn(u64) -> Result<(), Error>,
    ) -> Result<(), Error> {
        enter(self)?;
        super::pinned::with_pinned(self, bytes, work)
    }

    fn with_memory(
        &self,
        bytes: usize,
        work: &dyn Fn(u64) -> Result<(), Error>,
    ) -> Result<(), Error> {
        enter(self)?;
        super::scratch::with_memory(self, bytes, work)
    }

    fn with_table(
        &self,
        words: &[u64],
        work: &dyn Fn(u64) -> Result<(), Error>,
    ) -> Result<(), Error> {
        enter(self)?;
        super::scratch::with_table(self, words, work)
    }

    fn resident_scratch(&self, bytes: usize) -> Result<Option<(u64, u32)>, Error> {
        enter(self)?;
        super::scratch::resident(self, bytes)
    }
}
