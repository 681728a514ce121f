//! Select, scan and run-length coding as plain loops.

use std::ops::Range;

use restride::Scan;

/// The runs of `items`.
pub fn runs<T: Copy>(items: &[T], equal: impl Fn(T, T) -> bool) -> Vec<Range<usize>> {
    let mut runs: Vec<Range<usize>> = Vec::new();
    for k in 0..items.len() {
        match runs.last_mut() {
            Some(run) if equal(items[k - 1], items[k]) => run.end += 1,
            _ => runs.push(k..k + 1),
        }
    }
    runs
}

/// The first item of each run.
pub fn firsts<T: Copy>(items: &[T], runs: &[Range<usize>]) -> Vec<T> {
    runs.iter().map(|run| items[run.start]).collect()
}

/// The scan of each segment.
pub fn scan<T: Copy>(
    items: &[T],
    segments: &[Range<usize>],
    kind: Scan<T>,
    combine: impl Fn(T, T) -> T,
) -> Vec<T> {
    let mut output = Vec::new();
    for segment in segments.iter().filter(|segment| !segment.is_empty()) {
        let mut running = match kind {
            Scan::InclusiveFrom(initial) => combine(initial, items[segment.start]),
            Scan::Exclusive(initial) => initial,
            _ => items[segment.start],
        };
        output.push(running);
        for k in segment.start + 1..segment.end {
            running =
                combine(running, items[if matches!(kind, Scan::Exclusive(_)) { k - 1 } else { k }]);
            output.push(running);
        }
    }
    output
}
