//! A plan: all that a call does, with slots in the place of addresses.

use std::hash::Hash;

use restride_kernels::blocks::Blocks;
use restride_kernels::gpu::Batch;
use restride_kernels::gpu::Function;
use restride_kernels::gpu::Indices;
use restride_kernels::gpu::{Compact, Decode, Reduce, Scan};
use restride_kernels::host::{Bundle, RowOrder, Shift, Simd, Tiling};
use restride_kernels::routing::{GatherSum, Grouping, Ragged, Unravel};
use restride_kernels::{Launch, Operand, Params, ReadSlot, Scratch, WriteSlot};
use restride_layout::{Pair, PerDim, Zip};
use smallvec::SmallVec;

use super::copy::normal::Normal;
use crate::base::error::Error;
use crate::base::names::{CopyKernel, Route};
use crate::base::policy::Policy;
use crate::base::target::PlanContext;
use crate::device::wire::Message;

/// The longest grid.
const MAX_BLOCKS: usize = i32::MAX as usize;

/// What an operation asks for. A plan serves every request that feeds a hasher the same bytes.
pub trait Request: Hash {
    /// Tells requests of different types apart.
    const NAME: &str;

    /// Adds its steps. A plan is large, so it is filled where it lies.
    fn plan(&self, context: PlanContext<'_>, plan: &mut Plan) -> Result<(), Error>;
}

#[derive(Clone, Debug)]
pub struct Plan {
    /// In the order in which they run.
    pub steps: SmallVec<[Step; 2]>,
    /// Those of the steps' launches.
    pub params: Params,
    /// What the steps have allocated.
    pub scratch: Scratch,
    /// That of a copy.
    pub route: Option<Route>,
}

#[derive(Clone, Debug)]
pub enum Step {
    /// A strided copy, of one pair or of many rows.
    Copy(KernelPlan),
    /// Any other kernel of a GPU.
    Launch(Choice, Launch),
    /// Any other kernel of the host.
    Host(Choice, HostKernel, Simd),
    /// Clears a count.
    Zero(WriteSlot),
    /// Fails if an index of the host has a bad entry.
    Check(Box<Indices>, Simd),
    /// Fails if a batch of the host has a buffer that leaves its bounds.
    CheckBuffers(Box<Batch>),
    Repeat(Box<Repeat>),
    /// Starts messages to and from other ranks. The steps after it do not wait for them.
    Start(Vec<Message<Operand>>),
    /// Waits for those.
    Finish,
}

#[derive(Clone, Copy, Debug)]
pub struct Choice {
    pub kernel: CopyKernel,
    pub reason: &'static str,
}

/// One kernel's copy. It holds for any buffers that lie alike in their sectors.
#[derive(Clone, Debug)]
pub struct KernelPlan {
    pub given: Pair,
    /// Its offsets count from `src` and `dst`.
    pub normal: Normal,
    pub src: ReadSlot,
    pub dst: WriteSlot,
    pub choice: Choice,
    pub method: Method,
}

#[derive(Clone, Debug, PartialEq)]
#[expect(clippy::large_enum_variant, reason = "a warm call allocates nothing")]
pub enum Method {
    /// The copy is empty.
    Nothing,
    /// With the extents of its tile, if it has one.
    Launch(Launch, Option<PerDim<usize>>),
    /// The copy engine moves the pair's shared runs, which lie at one pitch.
    Dma,
    Host(Tiling, Option<Box<HostRows>>),
}

/// How the host copies a pair for each of many rows.
#[derive(Clone, Debug, PartialEq)]
pub struct HostRows {
    pub indices: Indices,
    /// Whether its runs are moved one by one, without tiles.
    pub by_runs: bool,
    /// In what order they then are.
    pub order: RowOrder,
    /// The least pairs that are copied at a time.
    pub batch: usize,
    /// Whether the source is the destination.
    pub are_one: bool,
}

#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "a warm call allocates nothing")]
pub enum HostKernel {
    List(Vec<Bundle>),
    Shift(Shift),
    Batch(Batch),
    Compact(Compact),
    Scan(Scan),
    Reduce(Reduce),
    Decode(Decode),
    /// With the length of its segments.
    Blocks(Box<Blocks>, usize),
    /// The same.
    GatherSum(Box<GatherSum>, usize),
    GroupBy(Box<Grouping>),
    /// It fails for a bad offset, and writes only scratch.
    Ragged(Box<Ragged>),
    Unravel(Box<Unravel>),
}

/// A copy in chunks, each of which takes two legs: into a block, and out of it.
#[derive(Clone, Debug)]
pub struct Repeat {
    pub src: ReadSlot,
    pub dst: WriteSlot,
    /// The chunks of the full size, and then any that are left at the edge.
    pub chunks: Vec<Chunks>,
    pub block: Block,
    /// The block if that is [`Block::Scratch`], and otherwise the scratch of the legs.
    pub scratch: WriteSlot,
    /// The numbers of the chunks in the order in which they must go, if that matters.
    pub order: Option<Vec<usize>>,
}

/// Chunks of one shape.
#[derive(Clone, Debug)]
pub struct Chunks {
    /// Where each starts, from the repeat's `src` and `dst`.
    pub starts: Zip<2>,
    /// Each copies from its lease 0 to its lease 1, of which one is the block.
    pub legs: [Box<Plan>; 2],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Block {
    /// The repeat's scratch. The stream runs both legs.
    Scratch,
    /// One of `count` pinned blocks of this many bytes, by turns. The host runs one leg of a chunk while
    /// the GPU runs the other leg of its neighbour, so there are at least two.
    Pinned { bytes: usize, count: usize, gpu_leg: usize },
}

impl Step {
    /// Its launch, if it is a kernel of a GPU.
    #[inline]
    pub fn launch(&self) -> Option<&Launch> {
        match self {
            Self::Launch(_, launch)
            | Self::Copy(KernelPlan { method: Method::Launch(launch, _), .. }) => Some(launch),
            _ => None,
        }
    }
}

impl Repeat {
    /// The number of chunks.
    pub fn count(&self) -> usize {
        self.chunks.iter().map(|chunks| chunks.starts.count()).sum()
    }

    /// A chunk's kind, and where it starts on each side.
    pub fn chunk(&self, mut number: usize) -> (&Chunks, [isize; 2]) {
        for chunks in &self.chunks {
            match number.checked_sub(chunks.starts.count()) {
                Some(rest) => number = rest,
                None => return (chunks, chunks.starts.offsets(number)),
            }
        }
        unreachable!("there is no such chunk")
    }
}

impl Plan {
    #[inline]
    pub fn new() -> Self {
        let (steps, params) = (SmallVec::new(), Params::default());
        Self { steps, params, scratch: Scratch::default(), route: None }
    }

    /// The outermost route counts.
    #[inline]
    pub fn takes(&mut self, route: Route) {
        self.route.get_or_insert(route);
    }

    /// Temporary memory, which one step may write and later ones read, as data or as an index. So a
    /// planner can hand parts of its work to others, which allocate beside it.
    pub fn alloc(&mut self, bytes: usize) -> WriteSlot {
        self.scratch.alloc(bytes)
    }

    /// Lets the steps from here on reuse an allocation, and all that were made after it.
    pub fn free(&mut self, slot: WriteSlot) {
        self.scratch.free(slot);
    }

    /// Whether two plans of one direct copy do the same, for whatever reason.
    pub fn runs_as(&self, other: &Self) -> bool {
        let ([Step::Copy(mine)], [Step::Copy(theirs)]) = (&self.steps[..], &other.steps[..]) else {
            return false;
        };
        mine.method == theirs.method && self.params == other.params
    }

    /// Adds a kernel of the host other than a copy's.
    #[inline]
    pub fn on_host(&mut self, choice: Choice, kernel: HostKernel, policy: &Policy) {
        self.steps.push(Step::Host(choice, kernel, policy.host.simd()));
    }

    /// Adds a launch other than a copy's.
    pub fn launch(&mut self, choice: Choice, launch: Launch) -> Result<(), Error> {
        check_grid(launch.blocks)?;
        if launch.kernel.functions().iter().flatten().any(|it| it.source == Function::NO_SOURCE) {
            return Err(Error::invalid(
                "a closure runs only on the host; on a GPU, pass one of restride::functions, or \
                 implement its trait with CUDA source",
            ));
        }
        self.steps.push(Step::Launch(choice, launch));
        Ok(())
    }
}

/// Refuses a grid that no GPU can launch.
#[inline]
pub fn check_grid(blocks: usize) -> Result<(), Error> {
    Error::check_limit("thread blocks", blocks, MAX_BLOCKS)
}
