//! Scans against a plain loop.

use bytemuck::Pod;
use itertools::Itertools;
use restride::functions::{Equal, Equality, Operator, Sum};
use restride::{Item, Scan, Tuned};
use restride_tests::column::{Columns, Draw};
use restride_tests::custom::{Affine, FallsAtMost, Then};
use restride_tests::machine::Machine;
use restride_tests::{check, on_every_machine, reference};

/// A plain scan if there are no keys.
pub fn check_scan<K: Item + Pod, T: Item + Pod>(
    machine: &dyn Machine,
    draw: &Draw,
    keys: Option<(&[K], impl Equality<K>)>,
    (items, kind): (&[T], Scan<T>),
    (operator, combine): (impl Operator<T>, fn(T, T) -> T),
) -> Result<(), String> {
    let (rng, stream) = (&mut draw.rng(), Tuned::new(machine, draw.policy()));
    let output = rng.bool().then(|| draw.column(machine, rng, &vec![T::zeroed(); items.len()]));
    let mut columns = Columns(draw.column(machine, rng, items), output);
    let segments = match &keys {
        None => reference::runs(items, |_, _| true),
        Some((keys, equality)) => reference::runs(keys, |a, b| equality.equal(a, b)),
    };
    let outcome = match keys {
        None => restride::scan(columns.in_out(), operator, kind, &stream),
        Some((keys, equality)) => {
            let keys = draw.column(machine, rng, keys);
            restride::scan_by_key(keys.view(), equality, columns.in_out(), operator, kind, &stream)
        }
    };
    outcome.map_err(|error| error.to_string())?;
    columns.hold("the scan", &reference::scan(items, &segments, kind, combine))
}

pub fn kind<T: Copy>(rng: &mut fastrand::Rng, initial: T) -> Scan<T> {
    rng.choice([Scan::Inclusive, Scan::InclusiveFrom(initial), Scan::Exclusive(initial)]).unwrap()
}

fn an_operator_that_does_not_commute(machine: &dyn Machine, cases: u64) {
    check(cases, |draw: &Draw| {
        let rng = &mut draw.rng();
        let (keys, initial) = (draw.runs(rng, Affine::random), Affine::random(rng));
        let items = (0..draw.len).map(|_| Affine::random(rng)).collect_vec();
        let keys = rng.bool().then_some((&keys[..], FallsAtMost(1 << 28)));
        let input = (&items[..], kind(rng, initial));
        check_scan(machine, draw, keys, input, (Then, |a, b| Then.combine(a, b)))
    });
}
on_every_machine!(an_operator_that_does_not_commute, host: 1000, emulator: 150, gpu: 2000);

fn bytes_by_wider_keys(machine: &dyn Machine, cases: u64) {
    check(cases, |draw: &Draw| {
        let rng = &mut draw.rng();
        let keys = draw.runs(rng, |rng| rng.i32(..));
        let items = restride_tests::noise(4, draw.len);
        let keys = rng.bool().then_some((&keys[..], Equal));
        check_scan(machine, draw, keys, (&items, kind(rng, 200)), (Sum, u8::wrapping_add))
    });
}
on_every_machine!(bytes_by_wider_keys, host: 1000, emulator: 150, gpu: 2000);

/// Blocks run in another order each time, and there are more groups of tiles than a look-back sees.
fn floats_give_the_same_bits_every_time(
    machine: &dyn Machine,
    (len, settings, rounds): (usize, &str, usize),
) {
    let mut rng = fastrand::Rng::with_seed(1);
    let items = (0..len).map(|_| (rng.f32() - 0.3) * 2_f32.powi(rng.i32(-10..10))).collect_vec();
    let stream = Tuned::new(machine, settings.parse().unwrap());
    let results = (0..rounds).map(|round| {
        let mut block = machine.upload(bytemuck::cast_slice(&items), 4 * round % 16);
        let items = restride::in_place(block.buffer_mut::<f32>());
        restride::scan(items, Sum, Scan::Inclusive, &stream).unwrap();
        block.download::<u32>()
    });
    let first = results.dedup().exactly_one().unwrap_or_else(|_| panic!("the bits differ"));
    let exact: f64 = items.iter().copied().map(f64::from).sum();
    assert!((f64::from(f32::from_bits(first[len - 1])) / exact - 1.0).abs() < 1e-3);
}
on_every_machine!(
    floats_give_the_same_bits_every_time,
    host: (80_000, "", 2),
    emulator: (80_000, "scan_threads=32,scan_thread_bytes=16", 8),
    gpu: (1 << 24, "", 20)
);
