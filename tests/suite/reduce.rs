//! Reductions by key against a plain loop.

use bytemuck::Pod;
use half::bf16;
use itertools::Itertools;
use restride::functions::{Equal, Equality, Operator, Sum};
use restride::{Item, Tuned, reduce_by_key};
use restride_tests::column::{Draw, counted};
use restride_tests::custom::{Affine, FallsAtMost, Then};
use restride_tests::machine::Machine;
use restride_tests::{check, on_every_machine, reference};

fn check_reduction<K: Item + Pod, T: Item + Pod>(
    (machine, draw): (&dyn Machine, &Draw),
    (keys, equality): (&[K], impl Equality<K>),
    (items, operator): (&[T], impl Operator<T>),
    total: impl Fn(&[T]) -> T,
) -> Result<(), String> {
    let (rng, stream) = (&mut draw.rng(), Tuned::new(machine, draw.policy()));
    let runs = reference::runs(keys, |a, b| equality.equal(a, b));
    let mut by = draw.in_out(machine, rng, keys, runs.len());
    let mut values = draw.in_out(machine, rng, items, runs.len());
    counted(machine, runs.len() as u64, |count| {
        reduce_by_key(by.in_out(), equality, values.in_out(), operator, count, &stream)
    })?;
    by.hold("the keys", &reference::firsts(keys, &runs))?;
    values.hold("the totals", &runs.into_iter().map(|run| total(&items[run])).collect_vec())
}

fn an_operator_that_does_not_commute(machine: &dyn Machine, cases: u64) {
    check(cases, |draw: &Draw| {
        let rng = &mut draw.rng();
        let keys = draw.runs(rng, Affine::random);
        let items = (0..draw.len).map(|_| Affine::random(rng)).collect_vec();
        let total = |run: &[Affine]| run.iter().copied().reduce(|a, b| Then.combine(a, b)).unwrap();
        check_reduction((machine, draw), (&keys, FallsAtMost(1 << 28)), (&items, Then), total)
    });
}
on_every_machine!(an_operator_that_does_not_commute, host: 1000, emulator: 100, gpu: 2000);

fn halves_are_rounded_once(machine: &dyn Machine, cases: u64) {
    check(cases, |draw: &Draw| {
        let rng = &mut draw.rng();
        let keys = draw.runs(rng, |rng| rng.u8(..));
        let items = (0..draw.len).map(|_| bf16::from(rng.u8(..))).collect_vec();
        let total = |run: &[bf16]| bf16::from_f32(run.iter().map(|item| item.to_f32()).sum());
        check_reduction((machine, draw), (&keys, Equal), (&items, Sum), total)
    });
}
on_every_machine!(halves_are_rounded_once, host: 1000, emulator: 100, gpu: 2000);
