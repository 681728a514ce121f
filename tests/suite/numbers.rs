//! Every built-in function on every built-in type, against Rust's own arithmetic.

use half::{bf16, f16};
use itertools::Itertools;
use restride::Scan;
use restride::functions::{Compare, Equal, Max, Min, NonZero, Product, Sum};
use restride_tests::column::Draw;
use restride_tests::machine::Machine;
use restride_tests::on_every_machine;

use crate::scan::check_scan;
use crate::select::check_select_if;

/// `$small` makes items whose sums and products are exact in short segments, however they are
/// grouped. `$any` makes the awkward ones.
macro_rules! check_type {
    ($machine:expr, $type:ty, $small:expr, $any:expr, $add:expr, $multiply:expr, $min:expr, $max:expr) => {{
        let (draw, machine) = (&Draw::new(600, 4), $machine);
        let rng = &mut draw.rng();
        let small: Vec<$type> = (0..600).map(|_| $small(&mut *rng)).collect_vec();
        let any: Vec<$type> = draw.runs(rng, $any);
        let keys = (0..600_u32).map(|k| k / 5).collect_vec();
        let (keys, from) = (|| Some((&keys[..], Equal)), Scan::Exclusive(small[0]));
        let mut outcomes = vec![
            check_scan(machine, draw, keys(), (&small, from), (Sum, $add)),
            check_scan(machine, draw, keys(), (&small, from), (Product, $multiply)),
            check_scan(machine, draw, keys(), (&any, from), (Min, $min)),
            check_scan(machine, draw, keys(), (&any, from), (Max, $max)),
            check_scan(
                machine,
                draw,
                Some((&any[..], Equal)),
                (&[1_u32; 600], Scan::Inclusive),
                (Sum, |a, b| a + b),
            ),
            check_select_if(machine, draw, &any, NonZero, |&item| item != <$type>::default()),
        ];
        for &c in any.iter().step_by(100) {
            outcomes.extend([
                check_select_if(machine, draw, &any, Compare::<$type>::less(c), |&item| item < c),
                check_select_if(machine, draw, &any, Compare::<$type>::less_or_equal(c), |&item| {
                    item <= c
                }),
                check_select_if(machine, draw, &any, Compare::<$type>::equal(c), |&item| item == c),
                check_select_if(machine, draw, &any, Compare::<$type>::not_equal(c), |&item| {
                    item != c
                }),
                check_select_if(
                    machine,
                    draw,
                    &any,
                    Compare::<$type>::greater_or_equal(c),
                    |&item| item >= c,
                ),
                check_select_if(machine, draw, &any, Compare::<$type>::greater(c), |&item| {
                    item > c
                }),
            ]);
        }
        for (k, outcome) in outcomes.into_iter().enumerate() {
            assert_eq!(outcome, Ok(()), "check {k} of {}", stringify!($type));
        }
    }};
}

fn integers(machine: &impl Machine, _: ()) {
    macro_rules! check {
        ($($type:ident)*) => {$(
            let any = |rng: &mut fastrand::Rng| rng.$type(..) * <$type>::from(rng.u8(..4) > 0);
            check_type!(machine, $type, any, any, $type::wrapping_add, $type::wrapping_mul, $type::min, $type::max);
        )*};
    }
    check!(u8 i8 u16 i16 u32 i32 u64 i64 u128 i128);
}
on_every_machine!(integers, host: (), emulator: (), gpu: ());

fn exact(rng: &mut fastrand::Rng) -> f32 {
    rng.choice([-2.0, -1.0, 0.5, 1.0, 2.0]).unwrap()
}

fn awkward(rng: &mut fastrand::Rng) -> f32 {
    rng.choice([0.0, -0.0, 0.0, -0.0, 1.5, -3.0, 1e-7, f32::NAN, f32::INFINITY, f32::NEG_INFINITY])
        .unwrap()
}

fn floats(machine: &impl Machine, _: ()) {
    macro_rules! check {
        ($($type:ident by $convert:expr),*) => {$(
            let min = |a: $type, b: $type| if !a.is_nan() && (b.is_nan() || b < a) { b } else { a };
            let max = |a: $type, b: $type| if !a.is_nan() && (b.is_nan() || b > a) { b } else { a };
            let small = |rng: &mut _| $convert(exact(rng));
            let any = |rng: &mut _| $convert(awkward(rng));
            check_type!(machine, $type, small, any, |a, b| a + b, |a, b| a * b, min, max);
        )*};
    }
    check!(f16 by f16::from_f32, bf16 by bf16::from_f32, f32 by f32::from, f64 by f64::from);
}
on_every_machine!(floats, host: (), emulator: (), gpu: ());

fn pairs(machine: &impl Machine, _: ()) {
    macro_rules! check {
        ($($type:ident)*) => {$(
            let each = |f: fn($type, $type) -> $type| move |a: [$type; 2], b: [$type; 2]| [f(a[0], b[0]), f(a[1], b[1])];
            let min = each(|a, b| if !a.is_nan() && (b.is_nan() || b < a) { b } else { a });
            let max = each(|a, b| if !a.is_nan() && (b.is_nan() || b > a) { b } else { a });
            let small = |rng: &mut _| [exact(rng), exact(rng)].map($type::from);
            let any = |rng: &mut _| [awkward(rng), awkward(rng)].map($type::from);
            check_type!(machine, [$type; 2], small, any, each(|a, b| a + b), each(|a, b| a * b), min, max);
        )*};
    }
    check!(f32 f64);
}
on_every_machine!(pairs, host: (), emulator: (), gpu: ());

/// Segments of two items have one grouping, so every machine must round alike.
fn half_precision_rounds_to_nearest_even(machine: &impl Machine, _: ()) {
    macro_rules! check {
        ($($type:ident)*) => {$(
            let (draw, mut rng) = (&Draw::new(0, 1), fastrand::Rng::with_seed(1));
            let finite = (0..=u16::MAX).map($type::from_bits).filter(|x| x.is_finite());
            let items = finite.flat_map(|x| [x, $type::from_f32(x.to_f32() * (rng.f32() - 0.5))]).collect_vec();
            let keys = (0..items.len() as u32).map(|k| k / 2).collect_vec();
            let input = (&items[..], Scan::Inclusive);
            assert_eq!(check_scan(machine, draw, Some((&keys[..], Equal)), input, (Sum, |a, b| a + b)), Ok(()));
            assert_eq!(check_scan(machine, draw, Some((&keys[..], Equal)), input, (Product, |a, b| a * b)), Ok(()));
        )*};
    }
    check!(f16 bf16);
}
on_every_machine!(half_precision_rounds_to_nearest_even, host: (), emulator: (), gpu: ());
