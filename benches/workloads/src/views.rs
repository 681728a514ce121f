//! Random views as programs make them: crops, steps, broadcasts and permutations, of which some
//! convert.

use fastrand::Rng;
use restride::{Dtype, Layout, Slice};

use crate::case::Case;
use crate::workload::{Group, Workload};

/// Channels, heads, tokens and pixels, and a few that are odd.
const EXTENTS: [usize; 29] = [
    2, 3, 3, 4, 5, 7, 8, 12, 16, 17, 24, 32, 49, 56, 64, 80, 96, 100, 128, 197, 224, 256, 333, 512,
    768, 1000, 1024, 1920, 4097,
];
const MEBIBYTES: [usize; 4] = [8, 8, 64, 256];
const NUMBERS: [Dtype; 5] = [Dtype::U8, Dtype::F16, Dtype::Bf16, Dtype::F32, Dtype::F64];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Dense,
    Crop,
    Step,
    Broadcast,
}

/// `count` copies between views, of up to 256 MiB on each side.
pub fn random(count: usize, seed: u64) -> Group {
    let mut rng = Rng::with_seed(seed);
    let workloads = (0..count).map(|_| Box::new(case(&mut rng)) as Box<dyn Workload>);
    Group { name: format!("views, seed {seed}"), workloads: workloads.collect() }
}

pub(crate) fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn case(rng: &mut Rng) -> Case {
    use Kind::*;
    let dtypes = (rng.u8(..4) == 0).then(|| [(); 2].map(|()| pick(rng, &NUMBERS)));
    let element = dtypes.map_or(pick(rng, &[1, 2, 2, 2, 4, 4, 8]), |[from, _]| from.size());
    let widest = dtypes.map_or(element, |[_, to]| element.max(to.size()));
    let elements = (pick(rng, &MEBIBYTES) << 20) / widest;
    let shape = shape(rng, elements);

    let kinds = [
        pick(rng, &[Dense, Dense, Crop, Crop, Step, Broadcast]),
        pick(rng, &[Dense, Dense, Dense, Dense, Crop, Crop, Step]),
    ];
    let permutes = [kinds == [Dense; 2] || rng.u8(..4) > 0, rng.u8(..5) == 0];
    let [src, dst] = [0, 1].map(|k| view(rng, &shape, kinds[k], permutes[k]).expect("it is small"));
    let types = dtypes.map_or(format!("elem{element}"), |[from, to]| format!("{from}_to_{to}"));
    Case { name: format!("{types}_{src}_to_{dst}"), element, dtypes, src, dst, skews: [0, 0] }
}

/// Usual extents, and one that makes up the size.
fn shape(rng: &mut Rng, elements: usize) -> Vec<usize> {
    let (mut shape, mut left) = (Vec::new(), elements);
    for _ in 0..rng.usize(1..=5) {
        let extent = pick(rng, &EXTENTS);
        if 2 * extent <= left {
            shape.push(extent);
            left /= extent;
        }
    }
    shape.insert(rng.usize(..=shape.len()), left);
    shape
}

/// A view of this shape into a dense array. Its kind changes one axis.
pub(crate) fn view(
    rng: &mut Rng,
    shape: &[usize],
    kind: Kind,
    permutes: bool,
) -> anyhow::Result<Layout> {
    let mut order: Vec<_> = (0..shape.len()).collect();
    if permutes {
        rng.shuffle(&mut order);
    }
    let (axis, mut whole) = (rng.usize(..shape.len()), shape.to_vec());
    let extent = shape[axis];
    let (parent, kept) = match kind {
        Kind::Dense => (extent, Slice::from(..)),
        Kind::Step => (2 * extent, Slice::from(..).step(2)),
        Kind::Broadcast => (1, Slice::from(..)),
        Kind::Crop => {
            let spare = pick(rng, &[1, 2, 4, extent]);
            let start = rng.usize(..=1) * spare / 2;
            (extent + spare, Slice::from(start..start + extent))
        }
    };
    whole[axis] = parent;
    let stored = Layout::row_major(order.iter().map(|&k| whole[k]).collect::<Vec<_>>())?;
    let places: Vec<_> =
        (0..shape.len()).flat_map(|k| order.iter().position(|&own| own == k)).collect();
    Ok(stored.permute(places)?.slice(axis, kept)?.broadcast(shape)?)
}

#[cfg(test)]
mod tests {
    use restride::layout::Overlap;

    use super::*;

    #[test]
    fn views_are_valid_seeded_and_of_every_kind() {
        let draw = |seed| {
            let mut rng = Rng::with_seed(seed);
            (0..300).map(|_| case(&mut rng)).collect::<Vec<_>>()
        };
        let cases = draw(1);
        assert!(cases.iter().zip(draw(1)).all(|(a, b)| a.name == b.name));
        assert!(cases.iter().all(|case| case.dst.overlap() == Overlap::No));
        assert!(cases.iter().all(|case| case.payload().iter().all(|&bytes| bytes <= 256 << 20)));
        let kinds: [fn(&Case) -> bool; 4] = [
            |case| case.src.strides().contains(&0),
            |case| !case.dst.is_contiguous(),
            |case| case.src.is_contiguous() && !case.src.is_row_major(),
            |case| case.dtypes.is_some(),
        ];
        assert!(kinds.iter().all(|is| cases.iter().filter(|case| is(case)).count() > 30));
    }
}
