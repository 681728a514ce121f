//! Selection and run-length coding against plain loops.

use bytemuck::Pod;
use fastrand::Rng;
use itertools::Itertools;
use restride::functions::{Equal, Equality, Predicate};
use restride::{Item, Tuned, Unsigned};
use restride_tests::column::{Draw, counted};
use restride_tests::custom::{Affine, FallsAtMost, IsEven};
use restride_tests::machine::Machine;
use restride_tests::{check, on_every_machine, reference};

/// Runs `unique`, `run_length_encode` and `non_trivial_runs`, with lengths of `L`.
fn check_runs<T: Item + Pod, L: Unsigned + Pod + TryFrom<usize>>(
    machine: &dyn Machine,
    draw: &Draw,
    items: &[T],
    equality: impl Equality<T> + Copy,
    equal: impl Fn(T, T) -> bool,
) -> Result<(), String> {
    let (rng, stream) = (&mut draw.rng(), Tuned::new(machine, draw.policy()));
    let number = |n: usize| L::try_from(n).ok().unwrap();
    let mut runs = reference::runs(items, equal);
    let (firsts, total) = (reference::firsts(items, &runs), runs.len());

    let mut columns = draw.in_out(machine, rng, items, total);
    counted(machine, total as u64, |count| {
        restride::unique(columns.in_out(), equality, count, &stream)
    })?;
    columns.hold("the unique items", &firsts)?;

    let input = draw.column(machine, rng, items);
    let mut keys = draw.output(machine, rng, total);
    let mut lengths = draw.output(machine, rng, total);
    counted(machine, total as u64, |count| {
        let (keys, lengths) = (keys.view_mut(), lengths.view_mut());
        restride::run_length_encode(input.view(), equality, keys, lengths, count, &stream)
    })?;
    keys.holds("the keys", &firsts)?;
    lengths.holds("the lengths", &runs.iter().map(|run| number(run.len())).collect_vec())?;

    runs.retain(|run| run.len() > 1);
    let mut offsets = draw.output(machine, rng, runs.len());
    let mut lengths = draw.output(machine, rng, runs.len());
    counted(machine, runs.len() as u64, |count| {
        let (offsets, lengths) = (offsets.view_mut(), lengths.view_mut());
        restride::non_trivial_runs(input.view(), equality, offsets, lengths, count, &stream)
    })?;
    offsets.holds("the offsets", &runs.iter().map(|run| number(run.start)).collect_vec())?;
    lengths.holds("the long lengths", &runs.iter().map(|run| number(run.len())).collect_vec())
}

pub fn check_equal_runs<T: Item + Pod + PartialEq, L: Unsigned + Pod + TryFrom<usize>>(
    machine: &dyn Machine,
    draw: &Draw,
    items: &[T],
) -> Result<(), String>
where
    Equal: Equality<T>,
{
    check_runs::<T, L>(machine, draw, items, Equal, |a, b| a == b)
}

pub fn check_select_if<T: Item + Pod>(
    machine: &dyn Machine,
    draw: &Draw,
    items: &[T],
    predicate: impl Predicate<T>,
    passes: impl Fn(&T) -> bool,
) -> Result<(), String> {
    let wanted = items.iter().copied().filter(passes).collect_vec();
    let stream = Tuned::new(machine, draw.policy());
    let mut columns = draw.in_out(machine, &mut draw.rng(), items, wanted.len());
    counted(machine, wanted.len() as u64, |count| {
        restride::select_if(columns.in_out(), predicate, count, &stream)
    })?;
    columns.hold("the items that pass", &wanted)
}

fn awkward_float(rng: &mut Rng) -> f32 {
    rng.choice([0.0, -0.0, 1.0, 2.5, f32::NAN, f32::INFINITY]).unwrap()
}

fn runs_of_any_type(machine: &dyn Machine, cases: u64) {
    check(cases, |draw: &Draw| {
        let (rng, falls) = (&mut draw.rng(), FallsAtMost(1 << 29));
        match rng.u8(..4) {
            0 => check_equal_runs::<_, u32>(machine, draw, &draw.runs(rng, |r| r.u8(..))),
            1 => check_equal_runs::<_, u64>(machine, draw, &draw.runs(rng, |r| r.i16(..))),
            2 => check_equal_runs::<_, u32>(machine, draw, &draw.runs(rng, awkward_float)),
            _ => {
                let items = draw.runs(rng, Affine::random);
                check_select_if(machine, draw, &items, IsEven, |&item| IsEven.passes(item))?;
                check_runs::<_, u64>(machine, draw, &items, falls, |a, b| falls.equal(a, b))
            }
        }
    });
}
on_every_machine!(runs_of_any_type, host: 1000, emulator: 160, gpu: 2000);

fn check_values<const BYTES: usize>(machine: &dyn Machine, draw: &Draw) -> Result<(), String> {
    let (rng, stream) = (&mut draw.rng(), Tuned::new(machine, draw.policy()));
    let values: Vec<[u8; BYTES]> =
        bytemuck::pod_collect_to_vec(&restride_tests::noise(3, draw.len * BYTES));
    let flags = draw.runs(rng, |rng| rng.u8(..) * u8::from(rng.bool()));
    let wanted =
        values.iter().zip(&flags).filter(|(_, flag)| **flag != 0).map(|(&v, _)| v).collect_vec();

    let mut columns = draw.in_out(machine, rng, &values, wanted.len());
    let column = draw.column(machine, rng, &flags);
    counted(machine, wanted.len() as u64, |count| {
        restride::select_flagged(columns.in_out(), column.view(), count, &stream)
    })?;
    columns.hold("the flagged items", &wanted)?;

    let offset = rng.usize(..70);
    let mut mask = vec![0xff_u8; (offset + draw.len).div_ceil(8)];
    flags
        .iter()
        .positions(|&flag| flag == 0)
        .for_each(|k| mask[(offset + k) / 8] ^= 1 << ((offset + k) % 8));
    let mut columns = draw.in_out(machine, rng, &values, wanted.len());
    let mask = machine.upload(&mask, 1);
    counted(machine, wanted.len() as u64, |count| {
        restride::select_masked(columns.in_out(), mask.buffer(), offset, count, &stream)
    })?;
    columns.hold("the masked items", &wanted)?;

    let keys = draw.runs(rng, |rng| rng.u64(..4) << 40);
    let runs = reference::runs(&keys, |a, b| a == b);
    let mut by = draw.in_out(machine, rng, &keys, runs.len());
    let mut columns = draw.in_out(machine, rng, &values, runs.len());
    counted(machine, runs.len() as u64, |count| {
        restride::unique_by_key(by.in_out(), Equal, columns.in_out(), count, &stream)
    })?;
    by.hold("the unique keys", &reference::firsts(&keys, &runs))?;
    columns.hold("their values", &reference::firsts(&values, &runs))
}

fn values_of_any_size(machine: &dyn Machine, cases: u64) {
    check(cases, |draw: &Draw| match draw.rng().u8(..4) {
        0 => check_values::<1>(machine, draw),
        1 => check_values::<3>(machine, draw),
        2 => check_values::<16>(machine, draw),
        _ => check_values::<256>(machine, &draw.at_most(2000)),
    });
}
on_every_machine!(values_of_any_size, host: 500, emulator: 80, gpu: 1000);

pub fn check_decoding<const BYTES: usize, L: Unsigned + Pod + From<u32>>(
    machine: &dyn Machine,
    draw: &Draw,
    lengths: &[u32],
) -> Result<(), String> {
    let (rng, stream) = (&mut draw.rng(), Tuned::new(machine, draw.policy()));
    let keys: Vec<[u8; BYTES]> =
        bytemuck::pod_collect_to_vec(&restride_tests::noise(5, lengths.len() * BYTES));
    let runs = keys.iter().zip(lengths).map(|(&key, &n)| std::iter::repeat_n(key, n as usize));
    let wanted = runs.flatten().collect_vec();
    let keys = draw.column(machine, rng, &keys);
    let lengths = draw.column(machine, rng, &lengths.iter().map(|&n| L::from(n)).collect_vec());
    let mut output = draw.output(machine, rng, wanted.len());
    counted(machine, wanted.len() as u64, |count| {
        restride::run_length_decode(keys.view(), lengths.view(), output.view_mut(), count, &stream)
    })?;
    output.holds("the decoded items", &wanted)
}

fn decoding(machine: &dyn Machine, cases: u64) {
    check(cases, |draw: &Draw| {
        let rng = &mut draw.rng();
        let longest = draw.longest.min(30_000 / (draw.len + 1) + 1) as u32;
        let mut lengths = draw.runs(rng, |rng| rng.u32(..=longest));
        if let Some(any) = rng.choice(0..lengths.len()) {
            lengths[any] += rng.u32(..2) * 9000;
        }
        match rng.u8(..5) {
            0 => check_decoding::<1, u32>(machine, draw, &lengths),
            1 => check_decoding::<2, u64>(machine, draw, &lengths),
            2 => check_decoding::<3, u32>(machine, draw, &lengths),
            3 => check_decoding::<8, u32>(machine, draw, &lengths),
            _ => check_decoding::<256, u64>(machine, draw, &lengths[..draw.len.min(2000)]),
        }
    });
}
on_every_machine!(decoding, host: 500, emulator: 120, gpu: 1000);

/// Threads share the words in which narrow keys are gathered, and some have no items at all.
fn decoding_short_runs_of_narrow_keys(machine: &dyn Machine, _: ()) {
    let (draw, rng) = (Draw::new(0, 1), &mut Rng::with_seed(3));
    for longest in [2, 7, 16] {
        let is_in_a_gap = |k: usize| k % 100 < 30 && k % 100 != 15;
        let length = |k| if is_in_a_gap(k) { 0 } else { rng.u32(..=longest) };
        let lengths = (0..5000).map(length).collect_vec();
        assert_eq!(check_decoding::<1, u32>(machine, &draw, &lengths), Ok(()), "to {longest}");
        assert_eq!(check_decoding::<2, u32>(machine, &draw, &lengths), Ok(()), "to {longest}");
    }
}
on_every_machine!(decoding_short_runs_of_narrow_keys, host: (), emulator: (), gpu: ());

/// A block counts its items in 16 bits, and has room for only some thousands of runs.
fn decoding_at_the_limits(machine: &dyn Machine, _: ()) {
    let sparse = (0..40_000).map(|k| u32::from(k % 9001 == 0)).collect();
    let edges = [32_767, 32_768, 65_535, 65_536].map(|long| vec![long, 1, long, 0, 2]);
    for lengths in [vec![0; 20_000], vec![1; 20_000], sparse].into_iter().chain(edges) {
        let mut draw = Draw::new(lengths.len(), 1);
        draw.settings = "decode_blocks=1".into();
        let outcome = check_decoding::<1, u32>(machine, &draw, &lengths);
        assert_eq!(outcome, Ok(()), "lengths from {:?}", &lengths[..5]);
    }

    let (draw, rng) = (Draw::new(3, 1), &mut Rng::with_seed(0));
    let keys = draw.column(machine, rng, &[1_u8, 2, 3]);
    let lengths = draw.column(machine, rng, &[2, u64::MAX, 7]);
    let mut output = draw.column(machine, rng, &[0; 5]);
    let decode = |count: restride::BufferMut<'_, u64>| {
        restride::run_length_decode(keys.view(), lengths.view(), output.view_mut(), count, machine)
    };
    assert_eq!(
        counted(machine, u64::MAX, decode).and(output.holds("the output", &[1, 1, 2, 2, 2])),
        Ok(())
    );
}
on_every_machine!(decoding_at_the_limits, host: (), emulator: (), gpu: ());

fn inputs_that_broke_others(machine: &dyn Machine, _: ()) {
    let distinct_then_triples =
        |n: u32| (0..n).chain((0..30_000).map(|k| n + k / 3)).map(|k| k as f32).collect();
    let mut inputs = vec![
        vec![],
        vec![1.0],
        vec![f32::NAN],
        vec![f32::NAN; 9],
        vec![0.0, -0.0],
        vec![4.0; 300_000],
    ];
    inputs.extend([11_263, 11_264, 11_265].map(distinct_then_triples));
    for items in inputs {
        let outcome = check_equal_runs::<f32, u32>(machine, &Draw::new(items.len(), 1), &items);
        assert_eq!(outcome, Ok(()), "{} items", items.len());
    }
}
on_every_machine!(inputs_that_broke_others, host: (), emulator: (), gpu: ());
