//! The host and the GPUs.

use std::fmt;

/// Where memory lies, or a stream runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Place {
    /// The CPU, and its ordinary memory.
    Host,
    /// Page-locked memory of the host that GPUs can reach. Its address is the host's.
    Pinned,
    /// The GPU with this CUDA ordinal.
    Gpu(usize),
}

impl Place {
    /// Whether code that runs here can touch memory at `memory`.
    pub(crate) fn reaches(self, memory: Self) -> bool {
        memory == self || memory == Self::Pinned
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host => f.write_str("the host"),
            Self::Pinned => f.write_str("the host (pinned)"),
            Self::Gpu(ordinal) => write!(f, "GPU {ordinal}"),
        }
    }
}
