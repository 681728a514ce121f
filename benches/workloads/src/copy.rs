//! One copy as a workload.

use std::ops::Range;

use anyhow::Result;
use restride::{CopyPlan, Policy, Target, Tuned, View, ViewMut};

use crate::case::Case;
use crate::check::Checker;
use crate::device::{Device, Memory};
use crate::timing::{median_seconds, memcpy_seconds};
use crate::workload::{Measurement, Workload};

/// Bytes after the destination that must keep their pattern too.
const GUARD: usize = 64;

impl Case {
    /// The buffers' places in their allocations.
    fn ranges(&self) -> [Range<usize>; 2] {
        let layouts = [&self.src, &self.dst];
        [0, 1].map(|k| self.skews[k]..self.skews[k] + layouts[k].span().end * self.element)
    }

    fn copy(&self, from: &Memory, to: &mut Memory, stream: &impl restride::Stream) -> Result<()> {
        let [src, dst] = self.ranges();
        let src = View::untyped(from.buffer(src), self.element, self.src.clone())?;
        let dst = ViewMut::untyped(to.buffer_mut(dst), self.element, self.dst.clone())?;
        Ok(restride::copy(src, dst, stream)?)
    }
}

impl Workload for Case {
    fn name(&self) -> &str {
        &self.name
    }

    fn measure(&self, device: &Device, policies: &[Policy]) -> Result<Vec<Measurement>> {
        let ([src, dst], bytes) = (self.ranges(), self.dst.len() * self.element);
        let [mut from, mut to] = device.allocate([src.end.max(bytes), dst.end + GUARD])?;
        let checker = Checker::new(device)?;
        checker.fill_source(&mut from)?;
        let memcpy_seconds = memcpy_seconds(device, &from, &mut to, bytes)?;

        let measure = |policy: &Policy| {
            let stream = Tuned::new(device.stream(), policy.clone());
            let plan = CopyPlan::new(&self.src, &self.dst, self.element, &Target::of(&stream)?)?;
            checker.fill_destination(&mut to)?;
            self.copy(&from, &mut to, &stream)?;
            let verified = checker.is_copy(self, &from, &mut to)?;
            let seconds = median_seconds(device, || self.copy(&from, &mut to, &stream))?;
            Ok(Measurement {
                kernel: plan.kernel().to_string(),
                bytes,
                seconds,
                memcpy_seconds,
                verified,
            })
        };
        policies.iter().map(measure).collect()
    }
}
