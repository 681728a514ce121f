//! What a planner hands to the dispatcher.

use crate::{Kernel, Params};

/// A kernel and its grid.
#[derive(Clone, Copy, Debug)]
pub struct Launch {
    /// What to run.
    pub kernel: Kernel,
    /// The length of the one-dimensional grid.
    pub blocks: usize,
    /// The threads of a block.
    pub threads: usize,
    /// The shared memory of a block, in bytes.
    pub shared_bytes: usize,
}

/// The temporary memory of a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scratch {
    /// So many bytes of words that carry an epoch, and do not start with this job's.
    Tagged(usize),
    /// Memory for any use.
    Plain {
        /// How many of the first bytes start as zeros.
        zeroed: usize,
        /// How many there are.
        bytes: usize,
    },
}

impl Scratch {
    /// Its size.
    pub fn bytes(self) -> usize {
        match self {
            Self::Tagged(bytes) | Self::Plain { bytes, .. } => bytes,
        }
    }
}

impl Default for Scratch {
    fn default() -> Self {
        Self::Tagged(0)
    }
}

/// The addresses that a launch works on: a job's buffers, then its scratch and its epoch.
pub type Buffers = [u64; 8];

/// The launches of one call, in order. It is large, so planners fill it where it lies.
#[derive(Clone, Debug, Default)]
pub struct Job {
    /// Each kernel says which is which.
    pub buffers: [u64; 6],
    /// What the launches share.
    pub scratch: Scratch,
    /// The address of a counter to zero first.
    pub counter: Option<u64>,
    /// Each launch, and where its parameters start.
    launches: [Option<(Launch, usize)>; 2],
    params: Params,
}

impl Job {
    /// Adds a launch, whose parameters are what is written next.
    pub(crate) fn push(&mut self, launch: Launch) -> &mut Params {
        let free = usize::from(self.launches[0].is_some());
        self.launches[free] = Some((launch, self.params.bytes().len()));
        &mut self.params
    }

    /// The one launch so far, whose parameters go on with what is written next.
    pub(crate) fn first(&mut self) -> Option<(&mut Launch, &mut Params)> {
        Some((&mut self.launches[0].as_mut()?.0, &mut self.params))
    }

    /// Each launch, with its kernel's `Params`.
    pub fn launches(&self) -> impl Iterator<Item = (&Launch, &[u8])> {
        let (bytes, second) = (self.params.bytes(), self.launches[1].as_ref());
        let ends = [second.map_or(bytes.len(), |&(_, start)| start), bytes.len()];
        self.launches
            .iter()
            .flatten()
            .zip(ends)
            .map(|((launch, start), end)| (launch, &bytes[*start..end]))
    }
}
