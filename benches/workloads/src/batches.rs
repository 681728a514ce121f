//! The workloads of batched copies.

use std::f64::consts::TAU;

use fastrand::Rng;
use itertools::{Itertools, iproduct};
use restride::{Count, Descriptors, Policy};

use crate::check::Checker;
use crate::data::{Array, Number};
use crate::device::Device;
use crate::timing::Bench;
use crate::workload::{Group, Workload};

const LENGTHS: [(u32, u32); 8] =
    [(0, 8), (0, 64), (2, 256), (198, 256), (10, 1024), (990, 1024), (655, 65536), (64845, 65536)];

pub fn buffer_groups() -> Vec<Group> {
    let both = |log_len, lengths, shuffled| {
        [buffers::<u8>, buffers::<u32>].map(|make| make(log_len, lengths, shuffled, By::Offsets))
    };
    let uniform = [25, 27, 29].map(|log_len| {
        let cases = iproduct!(LENGTHS, [false, true]).flat_map(|((low, high), shuffled)| {
            both(log_len, Lengths::Uniform(low, high), shuffled)
        });
        Group { name: format!("batched 2^{log_len}"), workloads: cases.collect() }
    });
    // The last two are the parts of the first, apart.
    let skewed = iproduct!([28, 29], [Lengths::OneHuge, Lengths::HugeAlone, Lengths::TinyAlone]);
    let skewed = skewed.flat_map(|(log_len, lengths)| both(log_len, lengths, false)).collect();
    let tailed = iproduct!([25, 27], [Lengths::LogNormal, Lengths::Exponential], [false, true]);
    let tailed = tailed.flat_map(|(log_len, lengths, shuffled)| {
        [By::Offsets, By::Addresses].map(|by| buffers::<u8>(log_len, lengths, shuffled, by))
    });
    let others = [
        Group { name: "long tails".into(), workloads: tailed.collect() },
        Group { name: "one huge buffer".into(), workloads: skewed },
    ];
    uniform.into_iter().chain(others).collect()
}

/// The offsets of densely packed buffers.
fn pack(lengths: &[u32], shuffle: Option<&mut Rng>) -> Vec<u32> {
    let order = match shuffle {
        Some(rng) => shuffled(lengths.iter().copied().zip(0..u32::MAX), rng),
        None => lengths.iter().copied().zip(0_u32..).collect(),
    };
    let (mut offsets, mut end) = (vec![0; lengths.len()], 0);
    for (length, k) in order {
        (offsets[k as usize], end) = (end, end + length);
    }
    offsets
}

/// A uniform shuffle: items go to random piles, each small enough to be shuffled within a cache.
fn shuffled<T>(items: impl ExactSizeIterator<Item = T>, rng: &mut Rng) -> Vec<T> {
    let mut piles = (0..=items.len() >> 17).map(|_| Vec::new()).collect_vec();
    let last = piles.len() - 1;
    items.for_each(|item| piles[rng.usize(..=last)].push(item));
    piles.iter_mut().for_each(|pile| rng.shuffle(pile));
    piles.into_iter().concat()
}

/// How the elements are divided into buffers.
#[derive(Clone, Copy)]
enum Lengths {
    Uniform(u32, u32),
    /// With a mu of 3 and a sigma of 1.
    LogNormal,
    /// With a mean of 300.
    Exponential,
    /// One buffer holds 99%, in the middle of others of 0 to 8 elements.
    OneHuge,
    HugeAlone,
    TinyAlone,
}

impl Lengths {
    fn name(self) -> String {
        match self {
            Self::Uniform(low, high) => format!("{low}-{high}"),
            Self::LogNormal => "lognormal".into(),
            Self::Exponential => "exponential".into(),
            Self::OneHuge => "one_huge".into(),
            Self::HugeAlone => "huge_alone".into(),
            Self::TinyAlone => "tiny_alone".into(),
        }
    }

    fn draw_one(self, rng: &mut Rng) -> u32 {
        let exponential = |rng: &mut Rng| -(1.0 - rng.f64()).ln();
        // By the method of Box and Muller.
        let normal = |rng: &mut Rng| (2.0 * exponential(rng)).sqrt() * (TAU * rng.f64()).cos();
        match self {
            Self::Uniform(low, high) => rng.u32(low..=high),
            Self::LogNormal => (3.0 + normal(rng)).exp() as u32,
            Self::Exponential => (300.0 * exponential(rng)) as u32,
            Self::OneHuge | Self::HugeAlone | Self::TinyAlone => rng.u32(0..=8),
        }
    }

    fn draw(self, total: u32, rng: &mut Rng) -> Vec<u32> {
        let huge = total / 100 * 99;
        let mut left = match self {
            Self::OneHuge | Self::TinyAlone => total - huge,
            Self::HugeAlone => return vec![huge],
            _ => total,
        };
        let mut lengths = Vec::new();
        while left > 0 {
            lengths.push(self.draw_one(rng).min(left));
            left -= lengths[lengths.len() - 1];
        }
        if matches!(self, Self::OneHuge) {
            lengths.insert(lengths.len() / 2, huge);
        }
        lengths
    }
}

/// What descriptors say where a buffer is by.
#[derive(Clone, Copy, PartialEq)]
enum By {
    Offsets,
    Addresses,
}

fn buffers<T: Number>(log_len: u32, lengths: Lengths, shuffled: bool, by: By) -> Box<dyn Workload> {
    let order = if shuffled { "_shuffled" } else { "" };
    let raw = if by == By::Addresses { "_raw" } else { "" };
    let name = format!("batched_{}_2^{log_len}_{}{order}{raw}", T::NAME, lengths.name());
    Box::new((name, move |device: &Device, policies: &[Policy]| {
        let mut rng = Rng::with_seed(0);
        let lengths = lengths.draw(1 << log_len, &mut rng);
        let len = lengths.iter().sum::<u32>() as usize;
        let mut src = Array::<T>::zeroed(device, len)?;
        let mut dst = Array::<T>::zeroed(device, len)?;
        let side = |seed| pack(&lengths, shuffled.then_some(&mut Rng::with_seed(seed)));
        let (from, to) = rayon::join(|| side(1), || side(2));
        let addresses = |array: &mut Array<T>, offsets: &[u32]| {
            let (start, wanted) =
                (array.memory.address(), offsets.iter().filter(|_| by == By::Addresses));
            Array::from_slice(
                device,
                &wanted.map(|&offset| start + u64::from(offset)).collect_vec(),
            )
        };
        let addresses = [addresses(&mut src, &from)?, addresses(&mut dst, &to)?];
        let [from, to, lengths] = [from, to, lengths].map(|list| Array::from_slice(device, &list));
        let (lists, checker) = ([from?, to?, lengths?], Checker::new(device)?);
        let mut skipped = Count::new(device.stream())?;
        checker.fill_source(&mut src.memory)?;

        let descriptors = 3 * lists[0].bytes() + addresses[0].bytes();
        let bench = Bench::new(device, "batch", 2 * src.bytes() + descriptors)?;
        bench.each(policies, |stream| {
            checker.fill_destination(&mut dst.memory)?;
            let call = || {
                let [from, to, lengths] = lists.each_ref().map(Array::buffer);
                if by == By::Addresses {
                    let [from, to] = addresses.each_ref().map(Array::buffer);
                    let descriptors = Descriptors::new(from, to, lengths);
                    // SAFETY: they are bytes, and lie apart in two arrays that outlast the work.
                    return Ok(unsafe { restride::copy_buffers_raw(descriptors, stream) }?);
                }
                let (descriptors, output) = (Descriptors::new(from, to, lengths), dst.buffer_mut());
                Ok(restride::copy_buffers(src.buffer(), output, descriptors, &mut skipped, stream)?)
            };
            let seconds = bench.time(call)?;
            Ok((seconds, skipped.get(stream)? == 0 && checker.holds_buffers(&src, &dst, &lists)?))
        })
    }))
}
