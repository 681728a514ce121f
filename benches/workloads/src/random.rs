//! Random permutations of dense tensors.

use fastrand::Rng;
use restride::Layout;

use crate::case::Case;
use crate::workload::{Group, Workload};

const BYTES: usize = 256 << 20;

/// `count` permutations of about 256 MiB, of rank 2 to 12, with elements of 1 to 16 bytes.
pub fn permutations(count: usize, seed: u64) -> Group {
    let mut rng = Rng::with_seed(seed);
    let workloads = (0..count).map(|_| Box::new(permutation(&mut rng)) as Box<dyn Workload>);
    Group { name: format!("random, seed {seed}"), workloads: workloads.collect() }
}

/// Extents are at least 2, and share the rest of the size in uniformly random parts of its
/// logarithm.
fn permutation(rng: &mut Rng) -> Case {
    let (rank, element) = (rng.usize(2..=12), 1 << rng.usize(..=4));
    let mut left = (BYTES / element) as f64;
    let mut shape = Vec::new();
    for others in (0..rank).rev() {
        let part = if others == 0 { 1.0 } else { 1.0 - rng.f64().powf(1.0 / others as f64) };
        let spare = (left / f64::from(2 << others)).max(1.0);
        shape.push((2.0 * spare.powf(part)).round() as usize);
        left /= shape[shape.len() - 1] as f64;
    }
    rng.shuffle(&mut shape);
    let mut axes: Vec<usize> = (0..rank).collect();
    while axes.is_sorted() {
        rng.shuffle(&mut axes);
    }
    let src = Layout::row_major(shape).and_then(|dense| dense.permute(axes)).expect("it is small");
    let dst = Layout::row_major(src.shape()).expect("it is small");
    Case { name: format!("elem{element}_{src}"), element, dtypes: None, src, dst, skews: [0, 0] }
}
