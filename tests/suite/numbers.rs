//! Every built-in function on every built-in type, against Rust's own arithmetic.

use bytemuck::Pod;
use fastrand::Rng;
use half::{bf16, f16};
use itertools::Itertools;
use restride::functions::*;
use restride::{Item, Scan};
use restride_tests::column::Draw;
use restride_tests::machine::Machine;
use restride_tests::on_every_machine;

use crate::scan::check_scan;
use crate::select::check_select_if;

/// What the built-in operators should do to a type, and how to draw its values.
struct Arithmetic<T> {
    /// Sums and products of these are exact in short segments, however they are grouped.
    small: fn(&mut Rng) -> T,
    any: fn(&mut Rng) -> T,
    sum: fn(T, T) -> T,
    product: fn(T, T) -> T,
    min: fn(T, T) -> T,
    max: fn(T, T) -> T,
}

fn check_type<T: Item + Pod + Default + PartialOrd>(machine: &dyn Machine, of: Arithmetic<T>)
where
    Sum: Operator<T>,
    Product: Operator<T>,
    Min: Operator<T>,
    Max: Operator<T>,
    Equal: Equality<T>,
    NonZero: Predicate<T>,
    Compare<T>: Predicate<T>,
{
    let draw = &Draw::new(600, 4);
    let rng = &mut draw.rng();
    let small = &(0..600).map(|_| (of.small)(rng)).collect_vec()[..];
    let any = &draw.runs(rng, of.any)[..];
    let keys = (0..600_u32).map(|k| k / 5).collect_vec();
    let (keys, from) = (Some((&keys[..], Equal)), Scan::Exclusive(small[0]));
    let ones = (&[1_u32; 600][..], Scan::Inclusive);
    let mut outcomes = vec![
        check_scan(machine, draw, keys, (small, from), (Sum, of.sum)),
        check_scan(machine, draw, keys, (small, from), (Product, of.product)),
        check_scan(machine, draw, keys, (any, from), (Min, of.min)),
        check_scan(machine, draw, keys, (any, from), (Max, of.max)),
        check_scan::<T, u32>(machine, draw, Some((any, Equal)), ones, (Sum, u32::wrapping_add)),
        check_select_if(machine, draw, any, NonZero, |&item| item != T::default()),
    ];
    let extremes = [of.min, of.max].map(|pick| any.iter().copied().fold(any[0], pick));
    for c in any.iter().copied().step_by(100).chain(extremes) {
        let relations = [
            (Compare::less(c), T::lt as fn(&T, &T) -> bool),
            (Compare::less_or_equal(c), T::le),
            (Compare::equal(c), T::eq),
            (Compare::not_equal(c), T::ne),
            (Compare::greater_or_equal(c), T::ge),
            (Compare::greater(c), T::gt),
        ];
        for (predicate, holds) in relations {
            outcomes.push(check_select_if(machine, draw, any, predicate, |item| holds(item, &c)));
        }
    }
    for (k, outcome) in outcomes.into_iter().enumerate() {
        assert_eq!(outcome, Ok(()), "check {k} of {}", std::any::type_name::<T>());
    }
}

fn integers(machine: &dyn Machine, _: ()) {
    macro_rules! check {
        ($($type:ident)*) => {$(
            let any = |rng: &mut Rng| [$type::MIN, 0, $type::MAX].get(rng.usize(..12)).copied().unwrap_or(rng.$type(..));
            let (sum, product) = ($type::wrapping_add, $type::wrapping_mul);
            let (min, max) = ($type::min, $type::max);
            check_type(machine, Arithmetic { small: any, any, sum, product, min, max });
        )*};
    }
    check!(u8 i8 u16 i16 u32 i32 u64 i64 u128 i128);
}
on_every_machine!(integers, host: (), emulator: (), gpu: ());

fn exact(rng: &mut Rng) -> f32 {
    rng.choice([-2.0, -1.0, 0.5, 1.0, 2.0]).unwrap()
}

fn awkward(rng: &mut Rng) -> f32 {
    rng.choice([0.0, -0.0, 0.0, -0.0, 1.5, -3.0, 1e-7, f32::NAN, f32::INFINITY, f32::NEG_INFINITY])
        .unwrap()
}

/// The later of two floats if it `beats` the earlier, and otherwise the earlier. A NaN beats all.
fn winner<T: PartialOrd>(earlier: T, later: T, beats: fn(&T, &T) -> bool) -> T {
    let is_nan = |x: &T| x.partial_cmp(x).is_none();
    if !is_nan(&earlier) && (is_nan(&later) || beats(&later, &earlier)) { later } else { earlier }
}

fn floats(machine: &dyn Machine, _: ()) {
    macro_rules! check {
        ($($type:ident by $convert:expr),*) => {$(
            check_type::<$type>(machine, Arithmetic {
                small: |rng| $convert(exact(rng)),
                any: |rng| $convert(awkward(rng)),
                sum: |a, b| a + b,
                product: |a, b| a * b,
                min: |a, b| winner(a, b, PartialOrd::lt),
                max: |a, b| winner(a, b, PartialOrd::gt),
            });
        )*};
    }
    check!(f16 by f16::from_f32, bf16 by bf16::from_f32, f32 by f32::from, f64 by f64::from);
}
on_every_machine!(floats, host: (), emulator: (), gpu: ());

fn pairs(machine: &dyn Machine, _: ()) {
    macro_rules! check {
        ($($type:ident)*) => {$(
            check_type::<[$type; 2]>(machine, Arithmetic {
                small: |rng| [exact(rng), exact(rng)].map($type::from),
                any: |rng| [awkward(rng), awkward(rng)].map($type::from),
                sum: |a, b| [0, 1].map(|k| a[k] + b[k]),
                product: |a, b| [0, 1].map(|k| a[k] * b[k]),
                min: |a, b| [0, 1].map(|k| winner(a[k], b[k], PartialOrd::lt)),
                max: |a, b| [0, 1].map(|k| winner(a[k], b[k], PartialOrd::gt)),
            });
        )*};
    }
    check!(f32 f64);
}
on_every_machine!(pairs, host: (), emulator: (), gpu: ());

/// Segments of two items have one grouping, so every machine must round alike.
fn half_precision_rounds_to_nearest_even(machine: &dyn Machine, _: ()) {
    macro_rules! check {
        ($($type:ident)*) => {$(
            let (draw, mut rng) = (&Draw::new(0, 1), Rng::with_seed(1));
            let finite = (0..=u16::MAX).map($type::from_bits).filter(|x| x.is_finite());
            let pairs = finite.map(|x| [x, $type::from_f32(x.to_f32() * (rng.f32() - 0.5))]);
            let items = pairs.flatten().collect_vec();
            let keys = (0..items.len() as u32).map(|k| k / 2).collect_vec();
            let (keys, input) = (Some((&keys[..], Equal)), (&items[..], Scan::Inclusive));
            assert_eq!(check_scan(machine, draw, keys, input, (Sum, |a, b| a + b)), Ok(()));
            assert_eq!(check_scan(machine, draw, keys, input, (Product, |a, b| a * b)), Ok(()));
        )*};
    }
    check!(f16 bf16);
}
on_every_machine!(half_precision_rounds_to_nearest_even, host: (), emulator: (), gpu: ());
