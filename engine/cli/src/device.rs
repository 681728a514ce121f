//! Where a command runs.

use anyhow::Result;
use restride_workloads::Device;

use crate::note::note;

/// The `--device` flag.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Choice {
    /// The first GPU if it can be used, and otherwise the host.
    Auto,
    Host,
    Cuda,
}

impl Choice {
    pub fn open(self) -> Result<Device> {
        Ok(match self {
            Self::Host => Device::host(),
            Self::Cuda => Device::cuda()?,
            Self::Auto => Device::cuda().unwrap_or_else(|error| {
                note(format_args!("running on the host: {error}"));
                Device::host()
            }),
        })
    }
}
