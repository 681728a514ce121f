//! A plan, for people and programs to read.

use std::fmt;

use itertools::Itertools;
use restride_kernels::host::{Simd, Tiling};
use restride_kernels::{Kernel, Launch, Mover, VECTOR};
use restride_layout::{Pair, Pass};

use super::run::room_for;
use crate::base::names::{CopyKernel, Route};
use crate::plan::steps::{self, Choice, KernelPlan, Method, Plan};

/// How some calls run. It prints for people, in a form that may change.
///
/// On the host, a copy of up to 64 KiB or a list of such copies may skip the plan that is shown,
/// because making that would take longer than the copy.
#[derive(Clone, Debug)]
pub struct Explanation {
    route: Option<Route>,
    steps: Vec<Step>,
    chunks: usize,
    scratch_bytes: usize,
}

/// The work of one kernel.
#[derive(Clone, Debug)]
pub struct Step {
    choice: Choice,
    work: Work,
}

#[derive(Clone, Debug)]
enum Work {
    Copy(Box<KernelPlan>),
    Launch(Box<Launch>),
    Host(Simd),
    /// The bytes that are sent, and those that are received.
    Wire([usize; 2]),
}

/// A kernel launch.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Geometry {
    /// The CUDA template with its arguments. Plans that agree in this share one compilation.
    pub instance: String,
    /// The source that NVRTC compiles for it. See [`compile`](crate::cuda::compile).
    pub source: String,
    /// The length of the grid.
    pub blocks: usize,
    /// The threads of a block.
    pub threads: usize,
    /// The shared memory of a block.
    pub shared_bytes: usize,
    /// The width of the widest loads from global memory.
    pub load_bytes: usize,
    /// The same for stores. A copy has narrower ones only at the ends of rows.
    pub store_bytes: usize,
}

/// How the host runs a step.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HostMethod {
    /// The instruction set, as the `host_simd` setting names it.
    pub simd: &'static str,
    /// What moves a copy's tile: `runs`, `register tiles` or `shuffles`. Other kernels move `items`.
    pub mover: &'static str,
    /// Whether stores bypass the caches.
    pub streams: bool,
}

impl Explanation {
    pub(crate) fn of(plans: &[Plan]) -> Self {
        let route = plans.iter().find_map(|plan| plan.route);
        let scratch_bytes = plans.iter().map(|plan| room_for(plan.scratch)).max().unwrap_or(0);
        let mut explanation = Self { route, steps: Vec::new(), chunks: 1, scratch_bytes };
        plans.iter().for_each(|plan| explanation.add(plan));
        explanation
    }

    /// The way that the data takes.
    pub fn route(&self) -> Route {
        self.route.unwrap_or(Route::Direct)
    }

    /// The kernels, in order. A copy in chunks has those of the first.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// The chunks of a copy that goes in several, and otherwise 1.
    pub fn chunks(&self) -> usize {
        self.chunks
    }

    /// What [`WithScratch`](crate::WithScratch) would have to lend.
    pub fn scratch_bytes(&self) -> usize {
        self.scratch_bytes
    }

    fn add(&mut self, plan: &Plan) {
        for step in &plan.steps {
            let (choice, work) = match step {
                steps::Step::Copy(copy) => (copy.choice, Work::Copy(copy.clone().into())),
                steps::Step::Launch(choice, launch) => {
                    (*choice, Work::Launch(launch.clone().into()))
                }
                steps::Step::Host(choice, _, simd) => (*choice, Work::Host(*simd)),
                steps::Step::Start(messages) => {
                    let bytes = |is_sent| {
                        messages.iter().filter(|it| it.is_sent == is_sent).map(|it| it.bytes).sum()
                    };
                    let reason = "one round of messages goes while the next is packed";
                    (
                        Choice { kernel: CopyKernel::Wire, reason },
                        Work::Wire([true, false].map(bytes)),
                    )
                }
                steps::Step::Zero(_)
                | steps::Step::Check(..)
                | steps::Step::CheckBuffers(_)
                | steps::Step::Finish => continue,
                steps::Step::Repeat(repeat) => {
                    repeat.chunks[0].legs.iter().for_each(|leg| self.add(leg));
                    self.chunks = repeat.count();
                    continue;
                }
            };
            self.steps.push(Step { choice, work });
        }
    }
}

impl Step {
    /// The kernel that was chosen.
    pub fn kernel(&self) -> CopyKernel {
        self.choice.kernel
    }

    /// Why it was chosen, in words for people.
    pub fn reason(&self) -> &'static str {
        self.choice.reason
    }

    /// Each pass of normalisation, with the pair that it leaves, if the step is a strided copy.
    pub fn passes(&self) -> impl Iterator<Item = (Pass, Pair)> {
        self.copy().into_iter().flat_map(|copy| {
            Pass::ALL.iter().scan(copy.given.clone(), |pair, &pass| {
                pair.apply(pass);
                // How far it widens depends on where the buffers start, which only the plan knows.
                let shown = if pass == Pass::Widen { &copy.normal.pair } else { &*pair };
                Some((pass, shown.clone().at(pair.src_offset(), pair.dst_offset())))
            })
        })
    }

    /// The extents of a tile along the dimensions of the last pass, if the kernel has such tiles.
    pub fn tile(&self) -> Option<&[usize]> {
        match &self.copy()?.method {
            Method::Launch(_, Some(extents)) => Some(extents),
            Method::Host(Tiling { permutes: true, extents, .. }, _) => Some(extents),
            _ => None,
        }
    }

    /// The launch, if the step is a kernel of a GPU.
    pub fn geometry(&self) -> Option<Geometry> {
        let (launch, [load_bytes, store_bytes]) = match &self.work {
            Work::Launch(launch) => (&**launch, [VECTOR; 2]),
            Work::Copy(copy) => match &copy.method {
                Method::Launch(launch, _) => {
                    (launch, access_bytes(&copy.normal.pair, launch.kernel))
                }
                _ => return None,
            },
            Work::Host(_) | Work::Wire(_) => return None,
        };
        let Launch { kernel, blocks, threads, shared_bytes, .. } = *launch;
        let (instance, source) = (kernel.to_string(), kernel.source());
        Some(Geometry { instance, source, blocks, threads, shared_bytes, load_bytes, store_bytes })
    }

    /// The method, if the step runs on the host.
    pub fn host_method(&self) -> Option<HostMethod> {
        let (simd, mover, streams) = match &self.work {
            Work::Host(simd) => (*simd, "items", false),
            Work::Copy(copy) => match &copy.method {
                Method::Host(tiling, _) => {
                    (tiling.simd, tiling.describe(&copy.normal.pair), tiling.streams)
                }
                _ => return None,
            },
            Work::Launch(_) | Work::Wire(_) => return None,
        };
        Some(HostMethod { simd: simd.name(), mover, streams })
    }

    fn copy(&self) -> Option<&KernelPlan> {
        if let Work::Copy(copy) = &self.work { Some(copy) } else { None }
    }
}

/// The widths of a GPU's loads and stores.
fn access_bytes(pair: &Pair, kernel: Kernel) -> [usize; 2] {
    let Kernel::Copy(copy) = kernel else { unreachable!("a copy has a kernel of copies") };
    let in_words =
        |words: u8| [pair.src_element(), pair.element()].map(|it| it * usize::from(words));
    match copy.mover {
        Mover::Strided { .. } | Mover::Gather { .. } => in_words(1),
        Mover::Dense { times, .. } => in_words(times),
        Mover::SimpleTranspose { lanes: [load, store], .. } => {
            [in_words(load)[0], in_words(store)[1]]
        }
        Mover::Transpose { staged: false, pack, .. } => {
            [VECTOR, usize::from(pack) * pair.element()]
        }
        _ if pair.dst_run().0 < VECTOR => [VECTOR, pair.element()],
        _ => [VECTOR; 2],
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "route         {}", self.route())?;
        if self.chunks > 1 {
            write!(f, ", in {} chunks", self.chunks)?;
        }
        if self.scratch_bytes > 0 {
            write!(f, ", with {} bytes of scratch", self.scratch_bytes)?;
        }
        self.steps.iter().try_for_each(|step| write!(f, "\n\n{step}"))
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.copy().map_or(Ok(()), |copy| writeln!(f, "{:<14}{}", "given", copy.given))?;
        self.passes().try_for_each(|(pass, pair)| writeln!(f, "{:<14}{pair}", pass.name()))?;
        write!(f, "kernel        {}: {}", self.kernel(), self.reason())?;
        if let Some(conversion) = self.copy().and_then(|copy| copy.normal.conversion) {
            write!(f, "\nconversion    {conversion}")?;
        }
        if let Work::Wire([sent, received]) = self.work {
            write!(f, "\nmessages      {sent} bytes out, {received} in")?;
        }
        if let Some(tile) = self.tile() {
            write!(f, "\ntile          ({})", tile.iter().format(","))?;
        }
        if let Some(HostMethod { simd, mover, streams }) = self.host_method() {
            let stores = if streams { "streaming" } else { "cached" };
            write!(f, "\nhost          {mover}, {simd}, {stores} stores")?;
        }
        if let Some(launch) = self.geometry() {
            let Geometry { blocks, threads, load_bytes, store_bytes, .. } = launch;
            write!(f, "\nvectors       {load_bytes}-byte loads, {store_bytes}-byte stores")?;
            write!(f, "\nlaunch        {blocks} blocks of {threads} threads")?;
            write!(f, ", {} bytes shared", launch.shared_bytes)?;
            write!(f, "\ninstance      {}", launch.instance)?;
        }
        Ok(())
    }
}
