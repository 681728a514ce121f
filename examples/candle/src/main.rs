//! `Tensor::contiguous`, by restride.
//!
//!     cargo run --release                    # on the CPU
//!     cargo run --release --features cuda    # on the first GPU

use anyhow::{Result, ensure};
use candle_core::{CpuStorage, CustomOp1, Device, Shape, Tensor};
use restride::{Buffer, BufferMut, Host, Layout, Stream, View, ViewMut};

/// An operation of candle, which gives it a tensor's storage and layout.
struct Contiguous;

impl CustomOp1 for Contiguous {
    fn name(&self) -> &'static str {
        "restride-contiguous"
    }

    fn cpu_fwd(
        &self,
        storage: &CpuStorage,
        layout: &candle_core::Layout,
    ) -> candle_core::Result<(CpuStorage, Shape)> {
        let mut output = vec![0.0; layout.shape().elem_count()];
        copy(storage.as_slice::<f32>()?, layout, &mut output, &Host::new())
            .map_err(candle_core::Error::wrap)?;
        Ok((CpuStorage::F32(output), layout.shape().clone()))
    }

    #[cfg(feature = "cuda")]
    fn cuda_fwd(
        &self,
        storage: &candle_core::CudaStorage,
        layout: &candle_core::Layout,
    ) -> candle_core::Result<(candle_core::CudaStorage, Shape)> {
        let device = &storage.device;
        // SAFETY: the copy writes every element.
        let mut output = unsafe { device.alloc::<f32>(layout.shape().elem_count()) }?;
        copy(storage.as_cuda_slice::<f32>()?, layout, &mut output, &device.cuda_stream())
            .map_err(candle_core::Error::wrap)?;
        let output = candle_core::CudaStorage::wrap_cuda_slice(output, device.clone());
        Ok((output, layout.shape().clone()))
    }
}

/// candle's buffers and streams are slices and cudarc's, which restride takes as they are.
fn copy<'a>(
    input: impl Into<Buffer<'a, f32>>,
    layout: &candle_core::Layout,
    output: impl Into<BufferMut<'a, f32>>,
    stream: &impl Stream,
) -> Result<(), restride::Error> {
    let strides: Vec<_> = layout.stride().iter().map(|&stride| stride as isize).collect();
    let src = View::new(input, Layout::new(layout.dims(), strides, layout.start_offset())?)?;
    restride::copy(src, ViewMut::new(output, Layout::row_major(layout.dims())?)?, stream)
}

fn main() -> Result<()> {
    let device = Device::cuda_if_available(0)?;
    let images = Tensor::randn(0_f32, 1.0, (8, 224, 224, 3), &device)?;
    let planes = images.narrow(1, 12, 200)?.permute((0, 3, 1, 2))?;

    let copied = planes.apply_op1_no_bwd(&Contiguous)?;

    let values = |tensor: &Tensor| tensor.flatten_all()?.to_vec1::<f32>();
    ensure!(copied.is_contiguous() && values(&copied)? == values(&planes)?, "the copy differs");
    println!("copied {:?} on {:?}; it matches candle's own", copied.shape(), device.location());
    Ok(())
}
