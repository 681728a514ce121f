//! A copy that is planned once, to run many times.

use restride_kernels::Job;
use restride_layout::Pair;

use super::route::Move;
use super::{CopyKernel, Setting, Work, new_pair};
use crate::backend::{Backend, prepare};
use crate::call::{Access, Call};
use crate::view::{Operand, check_same_dtype, check_writable};
use crate::{Error, Explanation, Layout, Place, Stream, Target, View, ViewMut};

/// How a [`copy`](crate::copy) between two layouts will run. Planning needs no buffers or GPU.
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
    given: Pair,
    element: usize,
    target: Target,
    pub(super) work: Work,
    pub(super) job: Job,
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
        let origins = [src, dst].map(|layout| layout.offset().wrapping_mul(element_size) as u64);
        Self::at([src, dst], element_size, origins, target.clone())
    }

    pub(super) fn at(
        [src, dst]: [&Layout; 2],
        element: usize,
        origins: [u64; 2],
        target: Target,
    ) -> Result<Self, Error> {
        let given = new_pair((src, element), (dst, element))?;
        check_writable(dst)?;
        let setting = Setting::plain(&target.policy, target.multiprocessors);
        let mut job = Job::default();
        let work = Work::new(given.clone(), origins, &setting, &mut job)?;
        Ok(Self { layouts: [src.clone(), dst.clone()], given, element, target, work, job })
    }

    /// The kernel that was chosen.
    pub fn kernel(&self) -> CopyKernel {
        self.work.choice.kernel
    }

    /// The plan in full.
    pub fn explain(&self) -> Explanation {
        let mut explanation = Explanation::new();
        explanation.add(self.given.clone(), &self.work, &self.job);
        explanation
    }

    /// Compiles and loads the kernel now, so that the first run does not wait for that.
    pub fn compile(&self, stream: &(impl Stream + ?Sized)) -> Result<(), Error> {
        let backend = stream.backend();
        self.check_target(backend.place())?;
        backend.device().map_or(Ok(()), |device| prepare(device, &self.job))
    }

    /// Like [`copy`](crate::copy), for views with the plan's shapes, strides and element size.
    ///
    /// Offsets may differ. Views that lie otherwise than planned modulo 32 bytes, or not on the
    /// stream's own device, are planned anew, and may need another kernel.
    pub fn run<T>(
        &self,
        mut src: View<'_, T>,
        mut dst: ViewMut<'_, T>,
        stream: &(impl Stream + ?Sized),
    ) -> Result<(), Error> {
        self.run_untyped(&mut src.0, &mut dst.0, stream.backend())
    }

    pub(super) fn run_untyped(
        &self,
        src: &mut Operand<'_>,
        dst: &mut Operand<'_>,
        backend: Backend<'_>,
    ) -> Result<(), Error> {
        let backend = Backend { policy: &self.target.policy, ..backend };
        let place = backend.place();
        self.check_target(place)?;
        check_same_dtype(src, dst)?;
        self.check_view(&self.layouts[0], src)?;
        self.check_view(&self.layouts[1], dst)?;
        let mut call = Call::new(backend);
        let whole = Move::of(&mut call, src, dst, Access::Write)?;
        let origins = [whole.src.origin(), whole.dst.origin()];
        // SAFETY: the call holds both views, which lie apart and have the plan's layouts.
        unsafe {
            if [whole.src.place, whole.dst.place] != [place; 2] || !self.work.suits(origins) {
                return whole.run(backend);
            }
            backend.note(|explanation| explanation.add(self.given.clone(), &self.work, &self.job));
            self.work.run(&self.job, origins, whole.src.owns_gaps, backend)
        }
    }

    fn check_target(&self, stream: Place) -> Result<(), Error> {
        let name = |gpu| if gpu { "a GPU" } else { "the host" }.into();
        match [self.target.place, stream].map(|place| place != Place::Host) {
            [planned, given] if planned == given => Ok(()),
            [planned, given] => {
                Err(Error::PlanMismatch { planned: name(planned), given: name(given) })
            }
        }
    }

    fn check_view(&self, planned: &Layout, view: &Operand<'_>) -> Result<(), Error> {
        let given = (view.layout.shape(), view.layout.strides(), view.element);
        if given == (planned.shape(), planned.strides(), self.element) {
            return Ok(());
        }
        let planned = format!("{planned} of {}-byte elements", self.element);
        Err(Error::PlanMismatch { planned, given: view.to_string() })
    }
}
