//! How workloads are timed.

use anyhow::Result;
use restride::{Policy, Stream, Tuned};

use crate::device::{Device, Memory};
use crate::workload::{Measurement, Timing};

/// Back to back, smaller work on a GPU shows the host's launches. So it is timed in a graph too.
const GRAPHED_BYTES: usize = 64 << 20;
/// A graph's memcpy loses a fifth of its speed unless it moves whole pages.
const PAGE_BYTES: usize = 4096;
const BATCH_SECONDS: f64 = 0.008;

/// The seconds of one call of `work`: warm, back to back, and the median of three batches.
pub fn median_seconds(device: &Device, mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    work()?;
    let mut batch = |calls: u32| -> Result<f64> {
        Ok(device.time(|| (0..calls).try_for_each(|_| work()))? / f64::from(calls))
    };
    let calls = (BATCH_SECONDS / batch(1)?).clamp(1.0, 500.0).ceil() as u32;
    let mut seconds = [batch(calls)?, batch(calls)?, batch(calls)?];
    seconds.sort_by(f64::total_cmp);
    Ok(seconds[1])
}

/// The same for warm calls in a graph that is replayed, if the device has graphs.
fn graph_seconds(device: &Device, mut work: impl FnMut() -> Result<()>) -> Result<Option<f64>> {
    const CALLS: u32 = 20;
    let graph = device.capture(|| (0..CALLS).try_for_each(|_| work()))?;
    let seconds = graph.map(|graph| median_seconds(device, || Ok(graph.launch()?))).transpose()?;
    Ok(seconds.map(|seconds| seconds / f64::from(CALLS)))
}

/// The yardstick of one workload.
pub struct Bench<'a> {
    device: &'a Device,
    kernel: &'static str,
    bytes: usize,
    memcpy: Timing,
}

impl<'a> Bench<'a> {
    /// Times a memcpy that reads and writes `traffic` bytes in all.
    pub fn new(device: &'a Device, kernel: &'static str, traffic: usize) -> Result<Self> {
        let [from, mut to] = device.allocate([traffic / 2; 2])?;
        Self::between(device, kernel, traffic / 2, &from, &mut to)
    }

    /// Times a memcpy of `bytes` between two allocations that have so many.
    pub fn between(
        device: &'a Device,
        kernel: &'static str,
        bytes: usize,
        from: &Memory,
        to: &mut Memory,
    ) -> Result<Self> {
        let seconds = median_seconds(device, || to.memcpy(from, bytes))?;
        // Under a mebibyte its time is not that of its bytes, and cannot be scaled.
        let timed = if bytes < 1 << 20 { bytes } else { bytes / PAGE_BYTES * PAGE_BYTES };
        let in_graph = match bytes {
            1..GRAPHED_BYTES => graph_seconds(device, || to.memcpy(from, timed))?,
            _ => None,
        };
        let in_graph = in_graph.map(|seconds| seconds * bytes as f64 / timed as f64);
        Ok(Self { device, kernel, bytes, memcpy: Timing { seconds, in_graph } })
    }

    /// Large work is then timed in a graph too, where the device has those. A memcpy of that size
    /// needs none.
    pub fn always_in_a_graph(mut self) -> Self {
        self.memcpy.in_graph.get_or_insert(self.memcpy.seconds);
        self
    }

    /// For work that is not timed in a graph.
    pub fn with_yardstick(
        device: &'a Device,
        kernel: &'static str,
        bytes: usize,
        seconds: f64,
    ) -> Self {
        Self { device, kernel, bytes, memcpy: Timing { seconds, in_graph: None } }
    }

    /// Times `work` in each way that the yardstick was.
    pub fn time(&self, mut work: impl FnMut() -> Result<()>) -> Result<Timing> {
        let seconds = median_seconds(self.device, &mut work)?;
        let in_graph =
            self.memcpy.in_graph.map(|_| graph_seconds(self.device, work)).transpose()?;
        Ok(Timing { seconds, in_graph: in_graph.flatten() })
    }

    /// `run` gives the time of a call, and whether the result was right.
    pub fn each(
        &self,
        policies: &[Policy],
        mut run: impl FnMut(&dyn Stream) -> Result<(Timing, bool)>,
    ) -> Result<Vec<Measurement>> {
        let Self { device, kernel, bytes, memcpy } = *self;
        let measure = |policy: &Policy| {
            let (timing, verified) = run(&Tuned::new(device.stream(), policy.clone()))?;
            Ok(Measurement {
                kernel: kernel.into(),
                bytes,
                timing,
                memcpy,
                sector_limit: None,
                verified,
            })
        };
        policies.iter().map(measure).collect()
    }
}
