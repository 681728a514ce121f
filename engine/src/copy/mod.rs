//! The strided copy.

mod choice;
mod plan;
mod tile;
mod walk;
mod work;

use restride_kernels::Job;
use restride_layout::Pair;

pub use choice::CopyKernel;
pub use plan::{CopyPlan, Geometry};
pub(crate) use work::Work;

use crate::backend::Backend;
use crate::call::{Access, Call};
use crate::view::Operand;
use crate::{Error, Layout, Stream, View, ViewMut};

/// Copies each element of `src` to the same index of `dst`.
///
/// The source broadcasts to the destination's shape by NumPy's rule. Both views must lie where
/// `stream` runs. On a GPU the copy is queued, and the first use of a kernel compiles it.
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
pub fn copy<T>(
    mut src: View<'_, T>,
    mut dst: ViewMut<'_, T>,
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error> {
    run(&mut src.0, &mut dst.0, stream.backend(), None)
}

/// Pairs two layouts, each with the size of its element. Those must be one size, and not 0.
pub(crate) fn new_pair(src: (&Layout, usize), dst: (&Layout, usize)) -> Result<Pair, Error> {
    match (src.1, dst.1) {
        (src, dst) if src != dst => Err(Error::ElementMismatch { src, dst }),
        (0, _) => Err(Error::EmptyElement),
        (element, _) => Ok(Pair::new(src.0, dst.0, element)?),
    }
}

/// Uses the work of `plan` if it suits the views' alignment, and plans now otherwise.
fn run(
    src: &mut Operand<'_>,
    dst: &mut Operand<'_>,
    backend: Backend<'_>,
    plan: Option<&CopyPlan>,
) -> Result<(), Error> {
    let pair = new_pair((&src.layout, src.element), (&dst.layout, dst.element))?;
    let mut call = Call::new(backend);
    let origins = [call.borrow(src, Access::Read)?, call.borrow(dst, Access::Write)?];
    let buffers = Work::buffers(origins);
    // SAFETY: the work is for these views, which fit their buffers and lie apart, and the call
    // holds them until it is queued.
    let run = |work: &Work, job: &Job| unsafe {
        backend.dispatch(job, buffers, || work.run_on_host(buffers[0], buffers[1]))
    };
    match plan {
        Some(plan) if plan.work.suits(origins) => run(&plan.work, &plan.job),
        _ => {
            let target = plan.map_or_else(|| backend.target(), |plan| Ok(plan.target.clone()))?;
            let mut job = Job::default();
            run(&Work::new(pair, origins, &target, &mut job)?, &job)
        }
    }
}
