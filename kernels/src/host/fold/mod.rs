//! Scans and reductions: the kernels that are compiled for each operator.

pub mod accumulators;
mod across;
mod along;
mod lines;
mod reduce;
mod steps;
mod surroundings;

use self::accumulators::Accumulator;
use self::lines::Lines;
pub use self::surroundings::Surroundings;
use crate::gpu::{Reduce, Scan};

/// The host's twin of an operator.
///
/// # Safety
///
/// For either method, the work's items must lie at these addresses of the host, and be used by
/// nothing else. Its values and any initial value must suit the operator, and its keys the
/// equality. An output may be its own input.
#[expect(clippy::missing_safety_doc, reason = "the trait states the one condition")]
pub trait Folding: Sync {
    /// Runs a scan.
    unsafe fn scan(&self, work: &Scan, around: Surroundings<'_>);

    /// Runs a reduction.
    unsafe fn reduce(&self, work: &Reduce, around: Surroundings<'_>);
}

impl<A: Accumulator> Folding for A {
    unsafe fn scan(&self, work: &Scan, around: Surroundings<'_>) {
        // SAFETY: the caller's promise carries over.
        let lines = unsafe { Lines::new(self, work, around) };
        if work.lines_interleave() { across::scan(&lines) } else { along::scan(&lines) }
    }

    unsafe fn reduce(&self, work: &Reduce, around: Surroundings<'_>) {
        // SAFETY: as above.
        unsafe { reduce::reduce(self, work, around) }
    }
}
