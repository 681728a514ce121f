//! The limit that 32-byte sectors set on a GPU's copy: each one that it touches is moved whole, and
//! one that it writes in part is read first.

use std::collections::HashMap;

use itertools::Itertools;
use restride::Layout;

use crate::case::Case;

const SECTOR: usize = 32;
/// The sectors are counted in a box of about so many bytes of the innermost axes.
const SAMPLE_BYTES: usize = 1 << 17;

/// The payload over the bytes that move, at most 1. `None` for an empty copy.
pub fn sector_limit(case: &Case) -> Option<f64> {
    let ([read, written], elements) = (case.payload().map(|bytes| bytes as f64), case.elements());
    (written > 0.0).then(|| {
        let (touched, _) = per_byte(&case.src, elements[0], case.skews[0]);
        let (stored, fetched) = per_byte(&case.dst, elements[1], case.skews[1]);
        ((read + written) / (read * touched + written * (stored + fetched))).min(1.0)
    })
}

/// For each byte of a layout, the bytes of the sectors that it touches, and of those that it covers
/// only in part.
fn per_byte(layout: &Layout, element: usize, skew: usize) -> (f64, f64) {
    let axes = layout.shape().iter().zip(layout.strides()).map(|(&n, s)| (n, s.unsigned_abs()));
    let axes = axes.filter(|&(extent, stride)| extent > 1 && stride > 0);
    let axes = axes.sorted_by_key(|&(_, stride)| stride).map(|(n, stride)| (n, stride * element));
    let mut bytes = vec![skew + layout.span().start * element];
    for (extent, stride) in [(element, 1)].into_iter().chain(axes) {
        let taken = extent.min(SAMPLE_BYTES / bytes.len()).max(1);
        bytes = (0..taken).flat_map(|k| bytes.iter().map(move |byte| byte + k * stride)).collect();
    }
    let mut sectors = HashMap::<usize, u32>::new();
    bytes
        .iter()
        .for_each(|byte| *sectors.entry(byte / SECTOR).or_default() |= 1 << (byte % SECTOR));
    let partial = sectors.values().filter(|&&covered| covered != u32::MAX).count();
    let per_byte = |count: usize| (count * SECTOR) as f64 / bytes.len() as f64;
    (per_byte(sectors.len()), per_byte(partial))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gaps_cost_their_sectors_and_partial_writes_cost_them_twice() {
        for (src, dst, wanted) in [
            ("(1000,1000):(1,1000)", "(1000,1000)", 1.0),
            ("(100000):(2)", "(100000)", 2.0 / 3.0),
            ("(100000)", "(100000):(2)", 2.0 / 5.0),
            ("(100000,8):(16,1)", "(100000,8):(24,1)", 1.0),
            ("(100000,4):(0,1)", "(100000,4):(8,1)", 1.0 / 4.0),
        ] {
            let (src, dst) = (src.parse().unwrap(), dst.parse().unwrap());
            let case =
                Case { name: String::new(), element: 4, dtypes: None, src, dst, skews: [0; 2] };
            let limit = sector_limit(&case).unwrap();
            assert!((limit - wanted).abs() < 0.001, "{} to {}: {limit}", case.src, case.dst);
        }
    }
}
