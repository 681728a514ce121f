//! The host or a GPU, with the few things that workloads do on either.

use std::cell::RefCell;
use std::ffi::c_void;
use std::ops::Range;
use std::ptr::null_mut;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use cudarc::driver::sys::{self, CUevent_flags};
use cudarc::driver::{CudaEvent, CudaGraph, CudaSlice, CudaStream, DevicePtr, result};
use restride::{Buffer, BufferMut, Error, Host, Place, Stream};

pub enum Device {
    Host(Host),
    Cuda(Arc<CudaStream>),
}

/// An allocation. Its start is aligned for any element.
pub enum Memory {
    Host(Vec<u128>),
    Cuda(CudaSlice<u8>),
}

/// An allocation that the device has no room for.
#[derive(Debug, thiserror::Error)]
pub enum NoRoom {
    #[error("needs {} but can have only {} of what is free on {place}", size(*needed), size(*usable))]
    Full { needed: usize, usable: usize, place: Place },
    #[error("needs {} but {place} refused that, as under a limit such as ulimit -v", size(*needed))]
    Refused { needed: usize, place: Place },
}

pub fn size(bytes: usize) -> indicatif::BinaryBytes {
    indicatif::BinaryBytes(bytes as u64)
}

impl Device {
    pub fn host() -> Self {
        Self::Host(Host::new())
    }

    /// The first GPU, if it and NVRTC can be used.
    pub fn cuda() -> Result<Self, Error> {
        let context = restride::cuda::open(0)?;
        // SAFETY: workloads use one stream. A graph can capture neither the default one nor events.
        unsafe { context.disable_event_tracking() };
        let device = Self::Cuda(context.new_stream()?);
        restride::cuda::compile("", capability(&context.default_stream())?).map(|_| device)
    }

    pub fn stream(&self) -> &dyn Stream {
        match self {
            Self::Host(host) => host,
            Self::Cuda(stream) => stream,
        }
    }

    /// As `--device` spells it.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Host(_) => "host",
            Self::Cuda(_) => "cuda",
        }
    }

    pub fn name(&self) -> Result<String, Error> {
        match self {
            Self::Host(_) => Ok("the host".into()),
            Self::Cuda(stream) => Ok(format!("cuda ({})", stream.context().name()?)),
        }
    }

    /// Zeroed allocations of these sizes, or [`NoRoom`] before any is made.
    pub fn allocate<const N: usize>(&self, sizes: [usize; N]) -> Result<[Memory; N]> {
        let needed = sizes.iter().fold(0_usize, |sum, &bytes| sum.saturating_add(bytes));
        let (free, place) = match self {
            Self::Host(_) => (free_on_host(), Place::Host),
            Self::Cuda(stream) => {
                // Memory that was freed on the stream comes back at a synchronisation.
                stream.synchronize()?;
                (stream.context().mem_get_info()?.0, Place::Gpu(0))
            }
        };
        let usable = free - free / 16;
        if needed > usable {
            return Err(NoRoom::Full { needed, usable, place }.into());
        }
        let memories = sizes.map(|bytes| match self {
            Self::Host(_) => touched(bytes.div_ceil(16)).map(Memory::Host),
            Self::Cuda(stream) => {
                stream.alloc_zeros(bytes.max(1).next_multiple_of(16)).ok().map(Memory::Cuda)
            }
        });
        let memories: Vec<Memory> = memories.into_iter().flatten().collect();
        Ok(memories.try_into().map_err(|_| NoRoom::Refused { needed, place })?)
    }

    /// A graph of what `work` queues, unless this is the host.
    pub fn capture(&self, work: impl FnOnce() -> Result<()>) -> Result<Option<CudaGraph>> {
        let Self::Cuda(stream) = self else { return Ok(None) };
        stream.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)?;
        let outcome = work();
        let flags = sys::CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
        let graph = stream.end_capture(flags);
        outcome.and(graph.map_err(Into::into))
    }

    /// The seconds that `work` keeps the device busy.
    pub fn time(&self, work: impl FnOnce() -> Result<()>) -> Result<f64> {
        let Self::Cuda(stream) = self else {
            let start = Instant::now();
            return work().map(|()| start.elapsed().as_secs_f64());
        };
        let timed = Some(CUevent_flags::CU_EVENT_DEFAULT);
        let start = stream.context().new_event(timed)?;
        let end = stream.context().new_event(timed)?;
        start.record(stream)?;
        work()?;
        end.record(stream)?;
        Ok(seconds_between(&start, &end)?)
    }
}

/// Waits for `end`. cudarc's `elapsed_ms` calls a function that drivers before 12.8 lack.
fn seconds_between(start: &CudaEvent, end: &CudaEvent) -> Result<f64, Error> {
    type Elapsed = unsafe extern "C" fn(*mut f32, sys::CUevent, sys::CUevent) -> sys::CUresult;
    end.synchronize()?;
    let (mut function, mut milliseconds) = (null_mut(), 0.0);
    // SAFETY: that is the function's type in CUDA 12.0, which every supported driver has.
    unsafe {
        sys::cuGetProcAddress_v2(
            c"cuEventElapsedTime".as_ptr(),
            &mut function,
            12_000,
            0,
            null_mut(),
        )
        .result()?;
        let elapsed = std::mem::transmute::<*mut c_void, Elapsed>(function);
        elapsed(&mut milliseconds, start.cu_event(), end.cu_event()).result()?;
    }
    Ok(f64::from(milliseconds) / 1e3)
}

pub fn capability(stream: &CudaStream) -> Result<(u32, u32), Error> {
    let (major, minor) = stream.context().compute_capability()?;
    Ok((major as u32, minor as u32))
}

/// Writing the zeros maps the pages, so that they count as used and no timing includes their
/// faults.
fn touched(words: usize) -> Option<Vec<u128>> {
    let mut memory = Vec::new();
    memory.try_reserve_exact(words).ok()?;
    memory.resize(words, 0);
    Some(memory)
}

fn free_on_host() -> usize {
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    let allowed = system.cgroup_limits().map_or(u64::MAX, |c| c.total_memory.saturating_sub(c.rss));
    system.available_memory().min(allowed) as usize
}

impl Memory {
    fn raw<T>(&self, bytes: Range<usize>) -> (Place, *mut T, usize) {
        let Self::Cuda(slice) = self else { unreachable!("host memory is borrowed as a slice") };
        assert!(bytes.end <= slice.len());
        let start = slice.device_ptr(slice.stream()).0 as usize + bytes.start;
        (Place::Gpu(slice.ordinal()), start as *mut T, bytes.len() / size_of::<T>())
    }

    /// Where it starts, for the device that has it.
    pub fn address(&mut self) -> u64 {
        match self {
            Self::Host(words) => words.as_mut_ptr().expose_provenance() as u64,
            Self::Cuda(slice) => slice.device_ptr(slice.stream()).0,
        }
    }

    pub fn buffer<T: bytemuck::Pod>(&self, bytes: Range<usize>) -> Buffer<'_, T> {
        if let Self::Host(words) = self {
            return bytemuck::cast_slice::<u8, T>(&bytemuck::cast_slice(words)[bytes]).into();
        }
        let (place, start, len) = self.raw(bytes);
        // SAFETY: the range is inside the allocation, which is used and freed on one stream.
        unsafe { Buffer::from_raw(place, start, len) }
    }

    pub fn buffer_mut<T: bytemuck::Pod>(&mut self, bytes: Range<usize>) -> BufferMut<'_, T> {
        if let Self::Host(words) = self {
            return bytemuck::cast_slice_mut::<u8, T>(&mut bytemuck::cast_slice_mut(words)[bytes])
                .into();
        }
        let (place, start, len) = self.raw(bytes);
        // SAFETY: the range is inside the allocation, which is used and freed on one stream.
        unsafe { BufferMut::from_raw(place, start, len) }
    }

    /// The platform's own copy of the first bytes of `source`, which is on the same device.
    pub fn memcpy(&mut self, source: &Self, bytes: usize) -> Result<()> {
        match (self, source) {
            (Self::Host(to), Self::Host(from)) => {
                let to: &mut [u8] = bytemuck::cast_slice_mut(to);
                std::hint::black_box(to)[..bytes]
                    .copy_from_slice(&bytemuck::cast_slice(from)[..bytes]);
            }
            (to, from) => {
                let Self::Cuda(slice) = from else { unreachable!("both are on one device") };
                let [to, from] = [&*to, from].map(|memory| memory.raw::<u8>(0..bytes).1 as u64);
                // SAFETY: both hold the bytes, and are used and freed on this stream.
                unsafe { result::memcpy_dtod_async(to, from, bytes, slice.stream().cu_stream())? }
            }
        }
        Ok(())
    }

    /// Replaces the first bytes.
    pub fn upload(&mut self, bytes: &[u8]) -> Result<()> {
        match self {
            Self::Host(words) => {
                bytemuck::cast_slice_mut(words)[..bytes.len()].copy_from_slice(bytes)
            }
            Self::Cuda(slice) => slice.stream().clone().memcpy_htod(bytes, slice)?,
        }
        Ok(())
    }

    /// Shows some bytes to `inspect`.
    pub fn read<R>(
        &self,
        bytes: Range<usize>,
        inspect: impl FnOnce(&[u8]) -> Result<R>,
    ) -> Result<R> {
        match self {
            Self::Host(words) => inspect(&bytemuck::cast_slice(words)[bytes]),
            Self::Cuda(slice) => STAGING.with_borrow_mut(|staging| {
                staging.resize(staging.len().max(bytes.len()), 0);
                let staged = &mut staging[..bytes.len()];
                slice.stream().memcpy_dtoh(&slice.slice(bytes), staged)?;
                slice.stream().synchronize()?;
                inspect(staged)
            }),
        }
    }
}

thread_local! {
    /// Kept between reads, because fresh pages cost more than the transfer.
    static STAGING: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}
