//! How workloads are timed.

use anyhow::Result;
use restride::{Policy, Stream, Tuned};

use crate::device::{Device, Memory};
use crate::foreign::Foreign;
use crate::workload::{Measurement, Timing};

/// Back to back, smaller work on a GPU shows the host's launches. So it is timed in a graph too,
/// between foreign kernels.
const GRAPHED_BYTES: usize = 64 << 20;
/// A graph's memcpy loses a fifth of its speed unless it moves whole pages.
const PAGE_BYTES: usize = 4096;
const BATCH_SECONDS: f64 = 0.002;

/// The seconds of one call of `work`: warm, back to back, and the median of three batches.
pub fn median_seconds(device: &Device, mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    work()?;
    let mut batch = |calls: u32| -> Result<f64> {
        // The first timed call is queued behind this one, and so does not wait for the host.
        if matches!(device, Device::Cuda(_)) {
            work()?;
        }
        Ok(device.time(|| (0..calls).try_for_each(|_| work()))? / f64::from(calls))
    };
    let calls = (BATCH_SECONDS / batch(1)?).clamp(1.0, 500.0).ceil() as u32;
    let mut seconds = [batch(calls)?, batch(calls)?, batch(calls)?];
    seconds.sort_by(f64::total_cmp);
    Ok(seconds[1])
}

/// Times calls as a model runs them: in a graph, each between two kernels of another library. Back to
/// back, one call's launch would hide behind the call before.
struct Neighbours<'a> {
    device: &'a Device,
    foreign: Foreign,
    /// The seconds of the graph with no calls in it.
    idle: f64,
}

impl<'a> Neighbours<'a> {
    /// With so many, even the idle graph takes longer than its launch.
    const ROUNDS: u32 = 20;

    fn on(device: &'a Device) -> Result<Option<Self>> {
        let Some(foreign) = Foreign::on(device)? else { return Ok(None) };
        let mut neighbours = Self { device, foreign, idle: 0.0 };
        neighbours.idle = neighbours.graph_seconds(|| Ok(()))?;
        Ok(Some(neighbours))
    }

    fn graph_seconds(&self, mut work: impl FnMut() -> Result<()>) -> Result<f64> {
        let graph = self.device.capture(|| {
            self.foreign.run_tiny()?;
            (0..Self::ROUNDS).try_for_each(|_| work().and_then(|()| self.foreign.run_tiny()))
        })?;
        let graph = graph.expect("a GPU has graphs");
        median_seconds(self.device, || Ok(graph.launch()?))
    }

    /// What one warm call of `work` adds.
    fn seconds(&self, work: impl FnMut() -> Result<()>) -> Result<f64> {
        Ok((self.graph_seconds(work)? - self.idle) / f64::from(Self::ROUNDS))
    }

    /// The better of the driver's memcpy and a plain kernel.
    fn limit(&self, bytes: usize, from: &Memory, to: &mut Memory) -> Result<f64> {
        // Under a mebibyte a memcpy's time is not that of its bytes, and cannot be scaled.
        let timed = if bytes < 1 << 20 { bytes } else { bytes / PAGE_BYTES * PAGE_BYTES };
        let memcpy = self.seconds(|| to.memcpy(from, timed))? * bytes as f64 / timed as f64;
        Ok(memcpy.min(self.seconds(|| self.foreign.copy(from, to, bytes))?))
    }
}

/// The yardstick of one workload.
pub struct Bench<'a> {
    device: &'a Device,
    kernel: &'static str,
    bytes: usize,
    memcpy: Timing,
    neighbours: Option<Neighbours<'a>>,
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
        let neighbours = Neighbours::on(device)?;
        let in_graph = match (&neighbours, bytes) {
            (Some(neighbours), 1..GRAPHED_BYTES) => Some(neighbours.limit(bytes, from, to)?),
            _ => None,
        };
        Ok(Self { device, kernel, bytes, memcpy: Timing { seconds, in_graph }, neighbours })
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
        Self { device, kernel, bytes, memcpy: Timing { seconds, in_graph: None }, neighbours: None }
    }

    /// Times `work` in each way that the yardstick was.
    pub fn time(&self, mut work: impl FnMut() -> Result<()>) -> Result<Timing> {
        let seconds = median_seconds(self.device, &mut work)?;
        let neighbours = self.neighbours.as_ref().filter(|_| self.memcpy.in_graph.is_some());
        Ok(Timing { seconds, in_graph: neighbours.map(|it| it.seconds(work)).transpose()? })
    }

    /// `run` gives the time of a call, and whether the result was right.
    pub fn each(
        &self,
        policies: &[Policy],
        mut run: impl FnMut(&dyn Stream) -> Result<(Timing, bool)>,
    ) -> Result<Vec<Measurement>> {
        let Self { device, kernel, bytes, memcpy, .. } = *self;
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
