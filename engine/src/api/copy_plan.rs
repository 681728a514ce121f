//! A copy that is planned once, to run many times.

use restride_layout::{Layout, Pair};

use super::plans::{Planned, Plans};
use crate::base::error::Error;
use crate::base::names::CopyKernel;
use crate::base::target::Target;
use crate::exec::explain::Explanation;
use crate::exec::stream::Stream;
use crate::memory::buffer::{Buffer, BufferMut};
use crate::memory::view::{AnyView, Untyped, View, ViewMut};
use crate::ops::copy::copy;

/// How a [`copy`](crate::copy) between two layouts will run. Planning needs no buffers or GPU.
/// It is the [`Plans`] of one copy, which refuse other layouts.
///
/// ```
/// use restride::{CopyKernel, CopyPlan, Layout, Target};
///
/// let src = Layout::column_major([4096, 4096])?;
/// let dst = Layout::row_major([4096, 4096])?;
/// let plan = CopyPlan::new(&src, &dst, size_of::<f32>(), &Target::h100())?;
/// assert_eq!(plan.kernel(), CopyKernel::Transpose);
/// # Ok::<(), restride::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct CopyPlan {
    layouts: [Layout; 2],
    element: usize,
    pub(super) plans: Plans,
}

impl CopyPlan {
    /// Plans for elements of `element_size` bytes, in buffers that start at multiples of 32 bytes
    /// as a GPU's allocations do.
    pub fn new(
        src: &Layout,
        dst: &Layout,
        element_size: usize,
        target: &Target,
    ) -> Result<Self, Error> {
        // This words an overflow, for which a view would blame the placeholder.
        Pair::new(src, dst, element_size)?;
        let (place, bytes) = (target.place(), isize::MAX as usize);
        let src = View::untyped(Buffer::placeholder(place, bytes), element_size, src.clone())?;
        let dst = ViewMut::untyped(BufferMut::placeholder(place, bytes), element_size, dst.clone());
        Self::of(&src, &mut dst?, target)
    }

    pub(super) fn of(
        src: &View<'_, Untyped>,
        dst: &mut ViewMut<'_, Untyped>,
        target: &Target,
    ) -> Result<Self, Error> {
        let plans = Plans::new(target, |on| copy(src, dst, on.backend()))?;
        Ok(Self {
            layouts: [src.layout().clone(), dst.layout().clone()],
            element: dst.0.element,
            plans,
        })
    }

    /// The kernel that was chosen.
    pub fn kernel(&self) -> CopyKernel {
        self.explain().steps()[0].kernel()
    }

    /// The plan in full.
    pub fn explain(&self) -> Explanation {
        self.plans.explain()
    }

    /// Compiles and loads the kernel now, so that the first run does not wait for that.
    pub fn compile(&self, stream: &(impl Stream + ?Sized)) -> Result<(), Error> {
        self.plans.compile(stream)
    }

    /// Like [`copy`](crate::copy), for views with the plan's shapes, strides and element size.
    ///
    /// Offsets may differ. Views that lie otherwise than planned modulo 32 bytes, or not on the
    /// stream's own device, are planned anew, and may need another kernel.
    pub fn run<T>(
        &self,
        src: View<'_, T>,
        mut dst: ViewMut<'_, T>,
        stream: &(impl Stream + ?Sized),
    ) -> Result<(), Error> {
        self.check_view(&self.layouts[0], &src.0)?;
        self.check_view(&self.layouts[1], &dst.0)?;
        copy(src.erased(), dst.erased(), Planned::new(stream, &self.plans).backend())
    }

    fn check_view(&self, planned: &Layout, view: &AnyView<'_>) -> Result<(), Error> {
        let given = (view.layout.shape(), view.layout.strides(), view.element);
        if given == (planned.shape(), planned.strides(), self.element) {
            return Ok(());
        }
        let planned = format!("{planned} of {}-byte elements", self.element);
        Err(Error::PlanMismatch { planned, given: view.to_string() })
    }
}
