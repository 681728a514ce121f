//! What a call would do, without doing it.

use std::cell::RefCell;
use std::fmt;

use itertools::Itertools;
use restride_kernels::{Job, Launch, VECTOR};
use restride_layout::{Pair, Pass};

use crate::backend::{Backend, Runner};
use crate::copy::{Tiles, Work};
use crate::{CopyKernel, Error, Route, Stream, Target};

/// Says how a call would run on `target`. On the stream that `call` is given, calls are checked and
/// planned, and touch no memory. It needs no GPU.
///
/// ```
/// use restride::{Layout, Route, Slice, Target, copy_within, explain};
///
/// let (mut matrix, rows) = (vec![0_f32; 10_000], Layout::row_major([100, 100])?);
/// let even = rows.slice(1, Slice::from(0..).step(2))?;
/// let odd = rows.slice(1, Slice::from(1..).step(2))?;
/// let explanation = explain(&Target::host(), |dry| copy_within(&mut matrix, &even, &odd, dry))?;
/// assert_eq!(explanation.route(), Route::Direct);
/// println!("{explanation}");
/// # Ok::<(), restride::Error>(())
/// ```
pub fn explain(
    target: &Target,
    call: impl FnOnce(&dyn Stream) -> Result<(), Error>,
) -> Result<Explanation, Error> {
    let explanation = RefCell::new(Explanation::new());
    call(&Backend {
        runner: Runner::Dry(target, &explanation),
        policy: &target.policy,
        ..Backend::HOST
    })?;
    Ok(explanation.into_inner())
}

/// How a copy runs. It prints for people, in a form that may change.
///
/// Of the other operations it has only the scratch. A copy of up to 64 KiB on the host may skip the
/// plan that is shown, because making that would take longer than the copy.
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
    given: Pair,
    work: Work,
    launch: Option<Launch>,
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

/// How the host moves a step's tiles.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HostMethod {
    /// The instruction set, as the `host_simd` setting names it.
    pub simd: &'static str,
    /// What moves a tile: `runs`, `register tiles` or `shuffles`.
    pub mover: &'static str,
    /// Whether stores bypass the caches.
    pub streams: bool,
}

impl Explanation {
    pub(crate) fn new() -> Self {
        Self { route: None, steps: Vec::new(), chunks: 1, scratch_bytes: 0 }
    }

    /// The way that the data takes.
    pub fn route(&self) -> Route {
        self.route.unwrap_or(Route::Direct)
    }

    /// The kernels, in order. A copy in chunks has those of the first.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// The chunks of a staged or relayed copy, and otherwise 1.
    pub fn chunks(&self) -> usize {
        self.chunks
    }

    /// What [`WithScratch`](crate::WithScratch) would have to lend.
    pub fn scratch_bytes(&self) -> usize {
        self.scratch_bytes
    }

    /// The outermost route counts.
    pub(crate) fn takes(&mut self, route: Route) {
        self.route.get_or_insert(route);
    }

    pub(crate) fn repeats(&mut self, chunks: usize) {
        self.chunks = chunks;
    }

    pub(crate) fn needs_scratch(&mut self, bytes: usize) {
        self.scratch_bytes = self.scratch_bytes.max(bytes);
    }

    pub(crate) fn add(&mut self, given: Pair, work: &Work, job: &Job) {
        self.steps.push(Step {
            given,
            work: work.clone(),
            launch: job.launches().next().map(|(launch, _)| *launch),
        });
    }
}

impl Step {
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
            Some((pass, if pass == Pass::Widen { self.widened(pair) } else { pair.clone() }))
        })
    }

    /// The pair as it runs, which depends on where the buffers start, at the layouts' offsets.
    fn widened(&self, unplaced: &Pair) -> Pair {
        self.work.pair.clone().at(unplaced.src_offset(), unplaced.dst_offset())
    }

    /// The extents of a tile along the dimensions of the last pass, if the kernel has tiles.
    pub fn tile(&self) -> Option<&[usize]> {
        match &self.work.tiles {
            Tiles::Gpu(extents) => Some(extents),
            Tiles::Host(tiling) if tiling.permutes => Some(&tiling.extents),
            _ => None,
        }
    }

    /// The launch, if the step is a kernel of a GPU.
    pub fn geometry(&self) -> Option<Geometry> {
        let (launch, pair) = (self.launch?, &self.work.pair);
        let is_generic = self.kernel() == CopyKernel::Generic;
        Some(Geometry {
            instance: launch.kernel.to_string(),
            blocks: launch.blocks,
            threads: launch.threads,
            shared_bytes: launch.shared_bytes,
            load_bytes: if is_generic { pair.src_element() } else { VECTOR },
            store_bytes: if is_generic || pair.dst_run().0 < VECTOR {
                pair.element()
            } else {
                VECTOR
            },
        })
    }

    /// The method, if the step runs on the host.
    pub fn host_method(&self) -> Option<HostMethod> {
        let Tiles::Host(tiling) = &self.work.tiles else { return None };
        Some(HostMethod {
            simd: tiling.simd.name(),
            mover: tiling.describe(&self.work.pair),
            streams: tiling.streams,
        })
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
        writeln!(f, "{:<14}{}", "given", self.given)?;
        self.passes().try_for_each(|(pass, pair)| writeln!(f, "{:<14}{pair}", pass.name()))?;
        write!(f, "kernel        {}: {}", self.kernel(), self.reason())?;
        if let Some(conversion) = self.work.conversion {
            let (cast, [scale, offset]) = (conversion.cast, conversion.scaling);
            write!(f, "\nconversion    {} to {}", cast.from, cast.to)?;
            cast.through.map_or(Ok(()), |through| {
                write!(f, ", times {scale} plus {offset} in {through}")
            })?;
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
