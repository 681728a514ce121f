//! How workloads are timed.

use anyhow::Result;
use restride::{Policy, Stream, Tuned};

use crate::device::{Device, Memory};
use crate::workload::Measurement;

/// The seconds of one call of `work`: warm, back to back, and the median of three batches.
pub fn median_seconds(device: &Device, mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    const BATCH_SECONDS: f64 = 0.008;
    work()?;
    let mut batch = |calls: u32| -> Result<f64> {
        Ok(device.time(|| (0..calls).try_for_each(|_| work()))? / f64::from(calls))
    };
    let calls = (BATCH_SECONDS / batch(1)?).clamp(1.0, 500.0).ceil() as u32;
    let mut seconds = [batch(calls)?, batch(calls)?, batch(calls)?];
    seconds.sort_by(f64::total_cmp);
    Ok(seconds[1])
}

pub fn memcpy_seconds(
    device: &Device,
    from: &Memory,
    to: &mut Memory,
    bytes: usize,
) -> Result<f64> {
    median_seconds(device, || to.memcpy(from, bytes))
}

/// The yardstick of one workload.
pub struct Bench<'a> {
    device: &'a Device,
    kernel: &'static str,
    bytes: usize,
    memcpy_seconds: f64,
}

impl<'a> Bench<'a> {
    /// Times a memcpy that reads and writes `traffic` bytes in all.
    pub fn new(device: &'a Device, kernel: &'static str, traffic: usize) -> Result<Self> {
        let bytes = traffic / 2;
        let [from, mut to] = device.allocate([bytes; 2])?;
        let yardstick = memcpy_seconds(device, &from, &mut to, bytes)?;
        Ok(Self::with_yardstick(device, kernel, bytes, yardstick))
    }

    pub fn with_yardstick(
        device: &'a Device,
        kernel: &'static str,
        bytes: usize,
        memcpy_seconds: f64,
    ) -> Self {
        Self { device, kernel, bytes, memcpy_seconds }
    }

    /// `run` gives the seconds of a call, and whether the result was right.
    pub fn each(
        &self,
        policies: &[Policy],
        mut run: impl FnMut(&dyn Stream) -> Result<(f64, bool)>,
    ) -> Result<Vec<Measurement>> {
        let Self { device, kernel, bytes, memcpy_seconds } = *self;
        let measure = |policy: &Policy| {
            let (seconds, verified) = run(&Tuned::new(device.stream(), policy.clone()))?;
            Ok(Measurement { kernel: kernel.into(), bytes, seconds, memcpy_seconds, verified })
        };
        policies.iter().map(measure).collect()
    }
}
