//! The strided copy, and all that it can mean.

mod choice;
mod chunks;
mod convert;
mod host;
mod measure;
mod overlap;
mod plan;
mod route;
mod small;
mod tile;
mod transfer;
mod walk;
mod work;

pub use choice::CopyKernel;
pub use convert::{Number, Scaling, convert};
pub use overlap::{assign, copy_within};
pub use plan::CopyPlan;
pub use route::Route;
pub(crate) use work::{Setting, Tiles, Work, new_pair};

use self::route::Move;
use crate::backend::Backend;
use crate::call::{Access, Call};
use crate::view::{Operand, check_same_dtype};
use crate::{Error, Layout, Stream, View, ViewMut};

/// Copies each element of `src` to the same index of `dst`.
///
/// The source broadcasts to the destination's shape by NumPy's rule. On a GPU the copy is queued,
/// and the first use of a kernel compiles it.
///
/// ```no_run
/// use restride::{Layout, View, ViewMut};
///
/// let stream = restride::cuda::open(0)?.default_stream();
/// let [n, h, w, c] = [8, 224, 224, 3];
/// let input = stream.alloc_zeros::<f32>(n * h * w * c)?;
/// let mut output = stream.alloc_zeros::<f32>(n * h * w * c)?;
///
/// let src = View::new(&input, Layout::row_major([n, h, w, c])?.permute([0, 3, 1, 2])?)?;
/// let dst = ViewMut::new(&mut output, Layout::row_major([n, c, h, w])?)?;
/// restride::copy(src, dst, &stream)?;
/// # Ok::<(), restride::Error>(())
/// ```
///
/// # Between the host and a GPU
///
/// Use the GPU's stream. With pinned memory the copy is queued like any other. With ordinary,
/// pageable memory the call returns when the copy is done, and a CUDA graph cannot capture it.
pub fn copy<T>(
    mut src: View<'_, T>,
    mut dst: ViewMut<'_, T>,
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error> {
    copy_untyped(&mut src.0, &mut dst.0, stream.backend())
}

fn copy_untyped(
    src: &mut Operand<'_>,
    dst: &mut Operand<'_>,
    backend: Backend<'_>,
) -> Result<(), Error> {
    check_same_dtype(src, dst)?;
    if small::copy_if_small(src, dst, backend) {
        tracing::trace!("made a small copy without a plan");
        return Ok(());
    }
    let mut call = Call::new(backend);
    call.overlap_remedy =
        "to copy as if the whole source were read first, use copy_within or assign";
    // SAFETY: the call holds both views, which lie apart.
    unsafe { Move::of(&mut call, src, dst, Access::Write)?.run(backend) }
}

/// Copies the elements of `src` to those of `dst` in row-major order. The views may have any shapes
/// and strides, but need as many elements.
///
/// If the layouts have a [common refinement](Layout::refine) this is one ordinary copy. Otherwise
/// it goes through [scratch](crate::scratch_bytes) of the size of the data.
///
/// ```
/// use restride::{Host, Layout, View, ViewMut, copy_reshaped};
///
/// let mut output = [0; 6];
/// let src = View::new(b"abcdef", Layout::column_major([2, 3])?)?;
/// let dst = ViewMut::new(&mut output, Layout::row_major([3, 2])?)?;
/// copy_reshaped(src, dst, &Host::new())?;
/// assert_eq!(&output, b"acebdf");
/// # Ok::<(), restride::Error>(())
/// ```
pub fn copy_reshaped<T>(
    mut src: View<'_, T>,
    mut dst: ViewMut<'_, T>,
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error> {
    check_same_dtype(&src.0, &dst.0)?;
    let mut call = Call::new(stream.backend());
    let whole = Move::of(&mut call, &mut src.0, &mut dst.0, Access::Write)?;
    let (src, dst) = (whole.src.layout, whole.dst.layout);
    // SAFETY: the call holds both views, which lie apart. A refinement has the same addresses.
    unsafe {
        match src.refine(dst)? {
            Some((src, dst)) => whole.through(&src, &dst).run(call.backend),
            None => whole.run_through_scratch(
                [&Layout::row_major(src.shape())?, &Layout::row_major(dst.shape())?],
                call.backend,
            ),
        }
    }
}
