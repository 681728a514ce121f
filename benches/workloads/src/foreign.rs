//! The kernels of `foreign.cu`, between which small work is timed as it runs in a model.

use std::sync::Arc;

use anyhow::Result;
use cudarc::driver::{CudaFunction, CudaSlice, CudaStream, DevicePtr, LaunchConfig, PushKernelArg};
use cudarc::nvrtc::Ptx;

use crate::device::{Device, Memory, capability};

const VECTOR_BYTES: usize = 16;
const THREADS: u32 = 256;

pub struct Foreign {
    stream: Arc<CudaStream>,
    tiny: CudaFunction,
    elementwise: CudaFunction,
    /// What `tiny` counts in.
    word: CudaSlice<u32>,
}

fn grid(blocks: u32, threads: u32) -> LaunchConfig {
    LaunchConfig { grid_dim: (blocks, 1, 1), block_dim: (threads, 1, 1), shared_mem_bytes: 0 }
}

impl Foreign {
    /// The host has none.
    pub fn on(device: &Device) -> Result<Option<Self>> {
        let Device::Cuda(stream) = device else { return Ok(None) };
        let cubin = restride::cuda::compile(include_str!("foreign.cu"), capability(stream)?)?;
        let module = stream.context().load_module(Ptx::from_binary(cubin))?;
        Ok(Some(Self {
            stream: stream.clone(),
            tiny: module.load_function("tiny")?,
            elementwise: module.load_function("elementwise")?,
            word: stream.alloc_zeros(1)?,
        }))
    }

    pub fn run_tiny(&self) -> Result<()> {
        let word = self.word.device_ptr(&self.stream).0;
        // SAFETY: the argument is the kernel's, and only this stream uses the word.
        unsafe { self.stream.launch_builder(&self.tiny).arg(&word).launch(grid(1, 1))? };
        Ok(())
    }

    /// Copies the vectors that hold the first `bytes`.
    pub fn copy(&self, from: &Memory, to: &mut Memory, bytes: usize) -> Result<()> {
        let (Memory::Cuda(from), Memory::Cuda(to)) = (from, to) else {
            unreachable!("both are on this GPU")
        };
        let vectors = bytes.div_ceil(VECTOR_BYTES);
        assert!(vectors * VECTOR_BYTES <= from.len().min(to.len()));
        let mut launch = self.stream.launch_builder(&self.elementwise);
        let blocks = u32::try_from(vectors)?.div_ceil(THREADS);
        // SAFETY: the arguments are the kernel's, and both allocations hold the vectors.
        unsafe { launch.arg(from).arg(to).arg(&vectors).launch(grid(blocks, THREADS))? };
        Ok(())
    }
}
