//! A copy that is planned once, to run many times.

use restride_kernels::{ReadSlot, SECTOR, Slot, WriteSlot};
use restride_layout::Layout;

use crate::base::error::Error;
use crate::base::names::CopyKernel;
use crate::base::target::Target;
use crate::exec::call::Call;
use crate::exec::compile::compile;
use crate::exec::explain::Explanation;
use crate::exec::stream::{Backend, Stream};
use crate::memory::bound::{BoundView, Residence};
use crate::memory::view::{AnyView, Untyped, View, ViewMut, check_writable};
use crate::ops::copy::bind;
use crate::plan::copy::bound::BoundCopy;
use crate::plan::steps::{Plan, Request, Step};

/// How a [`copy`](crate::copy) between two layouts will run. Planning needs no buffers or GPU.
/// [`Plans`](crate::Plans) keeps any operation.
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
    /// How far each side starts into a sector.
    misalignments: [usize; 2],
    target: Target,
    pub(super) plan: Plan,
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
        let misalignments =
            [src, dst].map(|layout| layout.offset().wrapping_mul(element_size) % SECTOR);
        Self::at([src, dst], element_size, misalignments, target.clone())
    }

    #[inline]
    pub(super) fn at(
        [src, dst]: [&Layout; 2],
        element: usize,
        misalignments: [usize; 2],
        target: Target,
    ) -> Result<Self, Error> {
        // A run leases the source, and then the destination.
        let (from, to) = (ReadSlot::from(Slot::Lease(0)), WriteSlot::from(Slot::Lease(1)));
        let residence = Residence::Own;
        let copy = BoundCopy::new(
            BoundView {
                layout: src,
                element,
                origin: from,
                misalignment: misalignments[0],
                residence,
            },
            BoundView {
                layout: dst,
                element,
                origin: to,
                misalignment: misalignments[1],
                residence,
            },
        );
        check_writable(dst)?;
        let mut plan = Plan::new();
        copy.plan(target.context(), &mut plan)?;
        Ok(Self { layouts: [src.clone(), dst.clone()], element, misalignments, target, plan })
    }

    /// The kernel that was chosen.
    pub fn kernel(&self) -> CopyKernel {
        let [Step::Copy(copy)] = &self.plan.steps[..] else { unreachable!("its route is direct") };
        copy.choice.kernel
    }

    /// The plan in full.
    pub fn explain(&self) -> Explanation {
        Explanation::of(std::slice::from_ref(&self.plan))
    }

    /// Compiles and loads the kernel now, so that the first run does not wait for that.
    pub fn compile(&self, stream: &(impl Stream + ?Sized)) -> Result<(), Error> {
        let backend = stream.backend();
        self.target.check_runs_at(backend.place())?;
        backend.device().map_or(Ok(()), |device| compile(&self.plan, device))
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
        self.run_untyped(src.erased(), dst.erased(), stream.backend())
    }

    pub(super) fn run_untyped(
        &self,
        src: &View<'_, Untyped>,
        dst: &mut ViewMut<'_, Untyped>,
        backend: Backend<'_>,
    ) -> Result<(), Error> {
        let backend = Backend { policy: Some(&self.target.policy), ..backend };
        self.target.check_runs_at(backend.place())?;
        src.0.check_same_dtype(&dst.0)?;
        self.check_view(&self.layouts[0], &src.0)?;
        self.check_view(&self.layouts[1], &dst.0)?;
        let mut call = Call::new(backend);
        let copy = bind(call.leases.read(src)?, call.leases.write(dst)?, backend)?;
        if copy.residences() == [Residence::Own; 2]
            && [copy.src.misalignment, copy.dst.misalignment] == self.misalignments
        {
            call.finish_with(&copy, &self.plan)
        } else {
            call.finish(&copy)
        }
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
