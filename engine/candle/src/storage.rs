//! candle's tensors as restride's views. Their buffers are vectors and cudarc's slices, which
//! restride takes as they are.

use std::cell::RefCell;

#[cfg(feature = "cuda")]
use candle_core::CudaStorage;
#[cfg(feature = "cuda")]
use candle_core::cuda_backend::CudaStorageSlice;
use candle_core::{CpuStorage, Error, InplaceOp1, Result, Storage, Tensor, bail};
use restride::{Host, Layout, Stream, Untyped, View, ViewMut};

pub type Source<'a> = View<'a, Untyped>;
pub type Destination<'a> = ViewMut<'a, Untyped>;
pub type Outcome = std::result::Result<(), restride::Error>;

/// A `$view` of the items in a storage of either kind.
macro_rules! viewed {
    ($view:ident, $kind:ident, $storage:expr, $layout:expr) => {
        viewed!($view, $kind, $storage, $layout; U8 U32 I16 I32 I64 BF16 F16 F32 F64 F8E4M3)
    };
    ($view:ident, $kind:ident, $storage:expr, $layout:expr; $($dtype:ident)*) => {
        match $storage {
            $($kind::$dtype(items) => {
                $view::new(items, layout($layout)?).map_err(Error::wrap)?.into_untyped()
            })*
            _ => bail!("restride takes no dtype that candle only stores"),
        }
    };
}

fn layout(layout: &candle_core::Layout) -> Result<Layout> {
    let strides: Vec<_> = layout.stride().iter().map(|&stride| stride as isize).collect();
    // An empty tensor may start anywhere.
    let offset = if layout.shape().elem_count() == 0 { 0 } else { layout.start_offset() };
    Layout::new(layout.dims(), strides, offset).map_err(Error::wrap)
}

fn view<'a>(storage: &'a Storage, own: &candle_core::Layout) -> Result<Source<'a>> {
    Ok(match storage {
        Storage::Cpu(storage) => viewed!(View, CpuStorage, storage, own),
        #[cfg(feature = "cuda")]
        Storage::Cuda(storage) => viewed!(View, CudaStorageSlice, &storage.slice, own),
        _ => bail!("restride runs on the CPU, and with its feature `cuda` on NVIDIA GPUs"),
    })
}

/// Gives `work` views of `srcs` and of `dst`, and the stream of that.
pub fn write(
    srcs: &[&Tensor],
    dst: &Tensor,
    work: impl Fn(&[Source<'_>], Destination<'_>, &dyn Stream) -> Outcome,
) -> Result<()> {
    if srcs.iter().chain([&dst]).any(|tensor| tensor.track_op()) {
        bail!("restride has no gradients; detach the tensor first");
    }
    let written = std::ptr::from_ref::<Storage>(&dst.storage_and_layout().0);
    let held: Vec<_> = srcs.iter().map(|src| src.storage_and_layout()).collect();
    // Writing would wait for ever for the lock that reading holds.
    if held.iter().any(|(storage, _)| std::ptr::eq(&**storage, written)) {
        bail!("a source shares its storage with the destination; copy it first");
    }
    let views: Vec<_> =
        held.iter().map(|(storage, own)| view(storage, own)).collect::<Result<_>>()?;
    dst.inplace_op1(&Write(|dst: Destination<'_>, stream: &dyn Stream| work(&views, dst, stream)))
}

/// The same for two destinations, which must have storages of their own.
pub fn write_both(
    srcs: &[&Tensor],
    [first, second]: [&Tensor; 2],
    work: impl Fn(&[Source<'_>], [Destination<'_>; 2], &dyn Stream) -> Outcome,
) -> Result<()> {
    let inner = RefCell::new(Ok(()));
    write(srcs, first, |views, first, _| {
        let first = RefCell::new(first);
        *inner.borrow_mut() = write(&[], second, |_, second, on| {
            work(views, [first.borrow_mut().reborrow(), second], on)
        });
        Ok(())
    })?;
    inner.into_inner()
}

/// An operation of candle, which gives it a tensor's storage to write.
struct Write<F>(F);

impl<F: Fn(Destination<'_>, &dyn Stream) -> Outcome> InplaceOp1 for Write<F> {
    fn name(&self) -> &'static str {
        "restride"
    }

    fn cpu_fwd(&self, storage: &mut CpuStorage, own: &candle_core::Layout) -> Result<()> {
        self.0(viewed!(ViewMut, CpuStorage, storage, own), &Host::new()).map_err(Error::wrap)
    }

    #[cfg(feature = "cuda")]
    fn cuda_fwd(&self, storage: &mut CudaStorage, own: &candle_core::Layout) -> Result<()> {
        let stream = storage.device.cuda_stream();
        self.0(viewed!(ViewMut, CudaStorageSlice, &mut storage.slice, own), &stream)
            .map_err(Error::wrap)
    }
}
