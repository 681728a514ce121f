//! Small layouts, and their addresses by plain enumeration.
#![allow(dead_code, reason = "each test file uses a part")]

use itertools::Itertools;
use quickcheck::{Arbitrary, Gen, QuickCheck};
use restride_layout::Layout;

pub fn check<A: Arbitrary + std::fmt::Debug>(property: fn(A)) {
    QuickCheck::new().rng(Gen::from_size_and_seed(12, 1)).tests(3000).quickcheck(property);
}

#[derive(Clone, Copy, Debug)]
pub struct Seed(u64);

impl Seed {
    pub fn rng(self) -> fastrand::Rng {
        fastrand::Rng::with_seed(self.0)
    }
}

impl Arbitrary for Seed {
    fn arbitrary(g: &mut Gen) -> Self {
        Self(u64::arbitrary(g))
    }
}

/// A layout of at most some hundreds of elements.
#[derive(Clone, Debug)]
pub struct Small(pub Layout);

impl Arbitrary for Small {
    fn arbitrary(g: &mut Gen) -> Self {
        let mut rng = Seed::arbitrary(g).rng();
        let extents = [0, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 4, 4, 4, 5, 6];
        let shape = (0..rng.usize(..5)).map(|_| rng.choice(extents).unwrap()).collect_vec();
        Self(layout_of(&shape, &mut rng))
    }
}

/// Dense strides, of which some or all are replaced by arbitrary ones.
pub fn layout_of(shape: &[usize], rng: &mut fastrand::Rng) -> Layout {
    let dense = if rng.bool() { Layout::row_major(shape) } else { Layout::column_major(shape) };
    let (mut strides, wild) = (dense.unwrap().strides().to_vec(), rng.u8(..4));
    for stride in &mut strides {
        if rng.u8(..3) < wild {
            *stride = rng.isize(-24..=24);
        }
    }
    Layout::new(shape, strides, 512 + rng.usize(..3) * rng.usize(..9)).unwrap()
}

/// Every index, in row-major order.
pub fn indices(shape: &[usize]) -> impl Iterator<Item = Vec<usize>> {
    shape.iter().map(|&extent| 0..extent).multi_cartesian_product()
}

pub fn address(layout: &Layout, index: &[usize]) -> isize {
    assert!(index.iter().zip_eq(layout.shape()).all(|(i, extent)| i < extent));
    let steps = index.iter().zip(layout.strides()).map(|(&i, stride)| i as isize * stride);
    layout.offset() as isize + steps.sum::<isize>()
}

pub fn addresses(layout: &Layout) -> Vec<isize> {
    indices(layout.shape()).map(|index| address(layout, &index)).collect()
}
