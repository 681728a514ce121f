//! A copy that is planned once, to inspect or to run many times.

use restride_kernels::{Job, VECTOR};
use restride_layout::{Pair, Pass};

use super::{CopyKernel, Work, new_pair};
use crate::view::{Operand, check_writable};
use crate::{Error, Layout, Stream, Target, View, ViewMut};

/// How a copy between two layouts will run. Making a plan needs no buffers and no GPU.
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
    pub(super) target: Target,
    pub(super) work: Work,
    pub(super) job: Job,
}

/// A kernel launch.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Geometry {
    /// The CUDA template with its arguments. Plans that agree in this share one compilation.
    pub instance: String,
    /// The length of the grid.
    pub blocks: usize,
    /// The threads of a block.
    pub threads: usize,
    /// The shared memory of a block.
    pub shared_bytes: usize,
    /// The width of the loads from global memory.
    pub load_bytes: usize,
    /// The width of the stores to global memory, other than at the ends of rows.
    pub store_bytes: usize,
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
        let given = new_pair((src, element_size), (dst, element_size))?;
        check_writable(dst)?;
        let origins = [given.src_offset() as u64, given.dst_offset() as u64];
        let mut job = Job::default();
        let work = Work::new(given.clone(), origins, target, &mut job)?;
        let layouts = [src.clone(), dst.clone()];
        Ok(Self { layouts, given, element: element_size, target: target.clone(), work, job })
    }

    /// The kernel that was chosen.
    pub fn kernel(&self) -> CopyKernel {
        self.work.choice.kernel
    }

    /// Why it was chosen, in words for people.
    pub fn reason(&self) -> &'static str {
        self.work.choice.reason
    }

    /// Each pass of normalisation, with the pair that it leaves.
    pub fn passes(&self) -> impl Iterator<Item = (Pass, Pair)> {
        Pass::ALL.iter().scan(self.given.clone(), |pair, &pass| {
            pair.apply(pass);
            Some((pass, pair.clone()))
        })
    }

    /// The extents of a tile along the dimensions of the last pass, if the kernel has tiles.
    pub fn tile(&self) -> Option<&[usize]> {
        (self.kernel() == CopyKernel::Transpose).then_some(&self.work.tile)
    }

    /// The launch, unless the plan is for the host or copies nothing.
    pub fn geometry(&self) -> Option<Geometry> {
        let (launch, pair) = (self.job.launches().next()?.0, &self.work.pair);
        let width = if self.kernel() == CopyKernel::Generic { pair.element() } else { VECTOR };
        Some(Geometry {
            instance: launch.kernel.to_string(),
            blocks: launch.blocks,
            threads: launch.threads,
            shared_bytes: launch.shared_bytes,
            load_bytes: width,
            store_bytes: if pair.dst_run().0 < VECTOR { pair.element() } else { width },
        })
    }

    /// Compiles and loads the kernel now, so that the first run does not wait for that.
    pub fn compile(&self, stream: &(impl Stream + ?Sized)) -> Result<(), Error> {
        let device = stream.backend().device;
        self.check_target(device.is_some())?;
        device
            .into_iter()
            .zip(self.job.launches())
            .try_for_each(|(device, (launch, _))| device.prepare(&launch.kernel))
    }

    /// Like [`copy`](crate::copy), for views with the plan's shapes, strides and element size.
    ///
    /// Offsets may differ. Views that lie otherwise than planned modulo 32 bytes are planned anew,
    /// and may need another kernel.
    pub fn run<T>(
        &self,
        mut src: View<'_, T>,
        mut dst: ViewMut<'_, T>,
        stream: &(impl Stream + ?Sized),
    ) -> Result<(), Error> {
        let backend = stream.backend();
        self.check_target(backend.device.is_some())?;
        self.check_view(&self.layouts[0], &src.0)?;
        self.check_view(&self.layouts[1], &dst.0)?;
        super::run(&mut src.0, &mut dst.0, backend, Some(self))
    }

    fn check_target(&self, on_gpu: bool) -> Result<(), Error> {
        let name = |gpu| if gpu { "a GPU" } else { "the host" }.into();
        match self.target.multiprocessors.is_some() {
            planned if planned == on_gpu => Ok(()),
            planned => Err(Error::PlanMismatch { planned: name(planned), given: name(on_gpu) }),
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
