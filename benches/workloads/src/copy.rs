//! One copy as a workload.

use std::ops::Range;

use anyhow::Result;
use restride::{Buffer, BufferMut, Layout, Policy, Stream, Target, View, ViewMut};

use crate::case::Case;
use crate::check::Checker;
use crate::device::{Device, Memory};
use crate::sectors::sector_limit;
use crate::timing::Bench;
use crate::workload::{Measurement, Workload};

/// Bytes after the destination that must keep their pattern too.
const GUARD: usize = 64;

impl Case {
    /// The buffers' places in their allocations.
    fn ranges(&self) -> [Range<usize>; 2] {
        let (layouts, elements) = ([&self.src, &self.dst], self.elements());
        [0, 1].map(|k| self.skews[k]..self.skews[k] + layouts[k].span().end * elements[k])
    }

    fn copy(
        &self,
        from: &Memory,
        to: &mut Memory,
        stream: &dyn Stream,
    ) -> Result<(), restride::Error> {
        let [read, written] = self.ranges();
        self.copy_between(from.buffer(read), to.buffer_mut(written), stream)
    }

    pub(crate) fn copy_between(
        &self,
        from: Buffer<'_, u8>,
        to: BufferMut<'_, u8>,
        stream: &dyn Stream,
    ) -> Result<(), restride::Error> {
        let (src, dst) = (self.src.clone(), self.dst.clone());
        match self.dtypes {
            Some([a, b]) => restride::convert(
                View::of_dtype(from, a, src)?,
                ViewMut::of_dtype(to, b, dst)?,
                None,
                stream,
            ),
            None => {
                let src = View::untyped(from, self.element, src)?;
                restride::copy(src, ViewMut::untyped(to, self.element, dst)?, stream)
            }
        }
    }

    /// For a conversion, a plain copy with the same result, and its source: the whole of this one's,
    /// converted in order.
    fn as_plain(&self, from: &Memory, device: &Device) -> Result<Option<(Self, Memory)>> {
        if self.dtypes.is_none() {
            return Ok(None);
        }
        let row = Layout::row_major([self.src.span().end])?;
        let in_order =
            Self { src: row.clone(), dst: row, skews: [self.skews[0], 0], ..self.clone() };
        let [mut converted] = device.allocate([in_order.ranges()[1].end])?;
        in_order.copy(from, &mut converted, device.stream())?;
        let (element, skews) = (self.elements()[1], [0, self.skews[1]]);
        Ok(Some((Self { element, dtypes: None, skews, ..self.clone() }, converted)))
    }
}

impl Workload for Case {
    fn name(&self) -> &str {
        &self.name
    }

    fn measure(&self, device: &Device, policies: &[Policy]) -> Result<Vec<Measurement>> {
        let ([src, dst], [read, written]) = (self.ranges(), self.payload());
        let bytes = read.midpoint(written);
        let [mut from, mut to] =
            device.allocate([src.end.max(bytes), dst.end.max(bytes) + GUARD])?;
        let checker = Checker::new(device)?;
        checker.fill_source(&mut from)?;
        let plain = self.as_plain(&from, device)?;
        let (wanted, wanted_from) =
            plain.as_ref().map_or((self, &from), |(case, from)| (case, from));

        let bench = Bench::between(device, "", bytes, &from, &mut to)?;
        let mut kernels = Vec::new();
        let all = bench.each(policies, |stream| {
            let plan =
                restride::explain(&Target::of(stream)?, |dry| self.copy(&from, &mut to, dry))?;
            kernels.push(plan.steps()[0].kernel().to_string());
            checker.fill_destination(&mut to)?;
            self.copy(&from, &mut to, stream)?;
            let verified = checker.is_copy(wanted, wanted_from, &mut to)?;
            Ok((bench.time(|| Ok(self.copy(&from, &mut to, stream)?))?, verified))
        })?;
        let sector_limit = matches!(device, Device::Cuda(_)).then(|| sector_limit(self)).flatten();
        let described = |(each, kernel)| Measurement { kernel, sector_limit, ..each };
        Ok(all.into_iter().zip(kernels).map(described).collect())
    }
}
