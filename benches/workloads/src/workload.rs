//! What every workload is.

use anyhow::{Context, Result};
use restride::Policy;

use crate::device::Device;

/// Something to check and time.
pub trait Workload {
    fn name(&self) -> &str;

    /// Measures it under each policy. The error is [`NoRoom`](crate::NoRoom) if it does not fit.
    fn measure(&self, device: &Device, policies: &[Policy]) -> Result<Vec<Measurement>>;
}

impl<F: Fn(&Device, &[Policy]) -> Result<Vec<Measurement>>> Workload for (String, F) {
    fn name(&self) -> &str {
        &self.0
    }

    fn measure(&self, device: &Device, policies: &[Policy]) -> Result<Vec<Measurement>> {
        self.1(device, policies)
    }
}

/// Workloads whose shares are averaged together.
pub struct Group {
    pub name: String,
    pub workloads: Vec<Box<dyn Workload>>,
}

impl Group {
    pub(crate) fn of(name: &str, lists: impl IntoIterator<Item = Vec<Box<dyn Workload>>>) -> Self {
        Self { name: name.into(), workloads: lists.into_iter().flatten().collect() }
    }
}

/// The seconds of one call.
#[derive(Clone, Copy)]
pub struct Timing {
    /// Back to back.
    pub seconds: f64,
    /// Between foreign kernels in a CUDA graph.
    pub in_graph: Option<f64>,
}

impl Timing {
    /// The time that shows the device's own work best.
    pub fn of_device(self) -> f64 {
        self.in_graph.unwrap_or(self.seconds)
    }

    /// Without a part that was timed by itself.
    pub(crate) fn less(self, part: Self) -> Self {
        let in_graph = self.in_graph.zip(part.in_graph).map(|(whole, part)| whole - part);
        Self { seconds: self.seconds - part.seconds, in_graph }
    }
}

pub struct Measurement {
    pub kernel: String,
    /// Half of the bytes that must be read and written: the size of a memcpy that moves as many.
    pub bytes: usize,
    pub timing: Timing,
    pub memcpy: Timing,
    /// The most that a GPU's sectors let the share of a copy be.
    pub sector_limit: Option<f64>,
    pub verified: bool,
}

impl Measurement {
    /// The share of memcpy's speed, or `None` if no bytes move.
    pub fn share(&self) -> Option<f64> {
        (self.bytes > 0).then(|| self.memcpy.seconds / self.timing.seconds)
    }

    /// The same in a CUDA graph, if it was timed in one.
    pub fn graph_share(&self) -> Option<f64> {
        Some(self.memcpy.in_graph? / self.timing.in_graph?)
    }
}

/// Workloads make their inputs on rayon's threads, which would panic if they could not start.
pub fn start_threads() -> Result<()> {
    rayon::ThreadPoolBuilder::new().build_global().context("cannot start threads")
}
