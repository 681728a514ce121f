//! Conversions against plain arithmetic, so that every machine agrees bit for bit.

use std::f64::consts::{FRAC_1_PI, LN_2, SQRT_2};

use itertools::{Itertools, iproduct};
use rayon::prelude::*;
use restride::Dtype::{self, Bf16, Bool, C64, C128, F8E4M3, F8E5M2, F16, F32, F64, I16, I64};
use restride::{ConvertOptions, Error, Host, Layout, Place, Stream, Target, Tuned, View, ViewMut};
use restride_tests::emulator::Emulator;
use restride_tests::machine::{Machine, gpu};
use restride_tests::numbers::{Rule, midpoints, part_of};
use restride_tests::{noise, on_every_machine, same};

/// Every value of a narrow type. Of a wide one: each power of two and its neighbours, the ties of
/// each narrower float and theirs, and noise.
fn values(dtype: Dtype) -> Vec<u8> {
    let dtype = part_of(dtype);
    let of_fp8 = || [F8E4M3, F8E5M2].into_iter().flat_map(midpoints);
    let near_powers = iproduct!(0..64, [64, 8, 11, 24, 53], [1_u64, 3], -1..=1_i64).map(
        |(top, digits, odd, step)| {
            ((1_u64 << top) + (odd << top >> 1).checked_shr(digits - 1).unwrap_or(0))
                .wrapping_add_signed(step)
        },
    );
    let near_fp8 =
        iproduct!(of_fp8(), -1..=1).map(|(x, step)| (x as u64).wrapping_add_signed(step));
    let wholes = near_powers.chain(near_fp8).flat_map(|n| [n, n.wrapping_neg()]).collect_vec();
    let ties = iproduct!(
        [
            -1074, -150, -149, -134, -133, -126, -25, -24, -14, -1, 0, 7, 8, 15, 16, 31, 32, 63,
            64, 127, 128
        ],
        [8, 11, 24],
        [-1.0, 1.0, 3.0, -0.5]
    );
    let ties = ties
        .map(|(power, digits, odd)| (1.0 + odd * 0.5_f64.powi(digits)) * 2_f64.powf(power.into()));
    let reals = ties
        .chain(wholes.iter().map(|&n| n as f64))
        .chain(of_fp8())
        .chain([0.0, 0.5, 255.5, f64::INFINITY, f64::NAN])
        .flat_map(|x| [x, -x]);
    let patterns: Vec<u64> = match dtype {
        _ if dtype.size() <= 2 => (0..1 << (8 * dtype.size())).collect(),
        F32 => reals.map(|x| (x as f32).to_bits().into()).collect(),
        F64 => reals.map(f64::to_bits).collect(),
        _ => wholes,
    };
    let steps = if matches!(dtype, F32 | F64) { -1..=1 } else { 0..=0 };
    let bytes = iproduct!(patterns, steps).flat_map(|(bits, step)| {
        bits.wrapping_add_signed(step).to_le_bytes().into_iter().take(dtype.size())
    });
    bytes.chain(noise(7, 4096 * dtype.size())).collect_vec()
}

type Case = ([Dtype; 2], [Option<f64>; 3], bool);

fn check_values(
    machine: &dyn Machine,
    (dtypes, factors, saturates): Case,
    settings: &str,
) -> Result<(), String> {
    let ([from, to], rule) = (dtypes, Rule { saturates, ..Rule::new(dtypes, factors) });
    let mut source = values(from);
    source.resize(source.len().next_multiple_of(128), 0);
    let layout = Layout::row_major([source.len() / from.size()]).unwrap();
    let mut wanted = noise(2, layout.len() * to.size());
    let (input, mut output) = (machine.upload(&source, 0), machine.upload(&wanted, 0));
    let src = View::of_dtype(input.buffer(), from, layout.clone()).unwrap();
    let dst = ViewMut::of_dtype(output.buffer_mut(), to, layout).unwrap();
    let stream = Tuned::new(machine, settings.parse().unwrap());
    let setters = [ConvertOptions::scale, ConvertOptions::offset, ConvertOptions::divisor];
    let given = setters.into_iter().zip(factors).filter_map(|(set, factor)| Some((set, factor?)));
    let options = given.fold(ConvertOptions::new(), |options, (set, factor)| set(options, factor));
    restride::convert_with(src, dst, &options.saturate(saturates), &stream).unwrap();
    for (source, target) in source.chunks(from.size()).zip(wanted.chunks_mut(to.size())) {
        rule.convert(source, target);
    }
    same(&format!("{from} to {to} by {factors:?}, {saturates}"), &output.download(), &wanted)
}

/// Each pair of types is a kernel of its own, so machines are made and used in parallel. Of the
/// pairs without fp8, and of all that are scaled, only one in so many is tried.
fn all_values<M: Machine>(machine: fn() -> M, [plain_one_in, scaled_one_in]: [usize; 2]) {
    let pairs = iproduct!(Dtype::ALL, Dtype::ALL).map(|(&from, &to)| [from, to]);
    let pairs = pairs.filter(|&[from, to]| !from.is_complex() || to.is_complex() || to == Bool);
    let (to_fp8, others): (Vec<_>, Vec<_>) =
        pairs.clone().partition(|pair| matches!(pair[1], F8E4M3 | F8E5M2));
    let plain =
        others.iter().step_by(plain_one_in).chain(&to_fp8).map(|&pair| (pair, [None; 3], true));
    let overflowing = to_fp8.iter().step_by(plain_one_in).map(|&pair| (pair, [None; 3], false));
    // Short decimals would put long integers within 2^-100 of ties, which no finite precision settles.
    let (scale, offset) = (Some(FRAC_1_PI), Some(-SQRT_2));
    let steps = [[scale, offset, None], [scale, offset, Some(LN_2)]];
    let scaled = pairs.step_by(scaled_one_in).zip(steps.into_iter().cycle());
    let all = plain.chain(overflowing).chain(scaled.map(|(pair, steps)| (pair, steps, true)));
    let outcome = all
        .collect_vec()
        .into_par_iter()
        .try_for_each(|case| check_values(&machine(), case, "copy_kernel=generic"));
    assert_eq!(outcome, Ok(()));
}

#[test]
fn all_values_on_the_host() {
    all_values(Host::new, [1, 1]);
}

/// Only some CPUs have instructions for these.
#[test]
fn all_halves_in_plain_rust() {
    for pair in
        Dtype::ALL.iter().filter(|it| !it.is_complex()).flat_map(|&it| [[F16, it], [it, F16]])
    {
        let case = (pair, [None; 3], true);
        assert_eq!(check_values(&Host::new(), case, "host_simd=portable"), Ok(()));
    }
}

#[test]
fn all_values_on_the_emulator() {
    all_values(Emulator::new, [3, 13]);
}

#[test]
#[ignore = "needs a GPU"]
fn all_values_on_the_gpu() {
    all_values(gpu, [1, 1]);
}

/// A GPU multiplies by the reciprocal, which needs care at the ends of the range.
fn quotients(machine: &dyn Machine, random_divisors: usize) {
    let all_ones = f64::from(f32::from_bits(0x3fff_ffff));
    let edges = [-1074, -301, -300, -149, -127, -41, -40, 0, 40, 41, 127, 300, 301, 1023];
    let edges = iproduct!(edges, [1.0, all_ones, 2.0 - f64::EPSILON, -1.3])
        .map(|(power, digits)| digits * 2_f64.powf(power.into()));
    let mut rng = fastrand::Rng::with_seed(1);
    let random = std::iter::repeat_with(|| (1.0 + rng.f64()) * 2_f64.powi(rng.i32(-42..42)));
    let special = [0.0, -0.0, f64::INFINITY, f64::NAN];
    let divisors = edges.chain(random.take(random_divisors)).chain(special).collect_vec();
    let pairs = [[F32, F32], [F64, F64], [C64, C64], [F32, Bool], [F32, F16], [F64, I64]];
    let narrow = [[Bf16, F8E4M3], [Bf16, Bf16]].map(|pair| (pair, 5));
    for (pair, one_in) in pairs.map(|pair| (pair, 1)).into_iter().chain(narrow) {
        for &divisor in divisors.iter().step_by(one_in) {
            let case = (pair, [None, None, Some(divisor)], true);
            assert_eq!(check_values(machine, case, "copy_kernel=generic"), Ok(()));
        }
    }
}
on_every_machine!(quotients, host: 0, emulator: 20, gpu: 200);

#[test]
fn fp8_has_the_values_that_its_makers_state() {
    let convert = |to, saturates, value: f32| {
        let (rule, mut code) = (Rule { saturates, ..Rule::new([F32, to], [None; 3]) }, [0]);
        rule.convert(&value.to_le_bytes(), &mut code);
        code[0]
    };
    let e4m3 = [1.0, 448.0, 464.0, 470.0, -f32::INFINITY, 0.5_f32.powi(9), f32::NAN];
    assert_eq!(e4m3.map(|x| convert(F8E4M3, true, x)), [0x38, 0x7e, 0x7e, 0x7e, 0xfe, 1, 0x7f]);
    assert_eq!(e4m3.map(|x| convert(F8E4M3, false, x)), [0x38, 0x7e, 0x7e, 0x7f, 0xff, 1, 0x7f]);
    let e5m2 = [1.0, 57344.0, 61439.0, 61440.0, -f32::INFINITY, 0.5_f32.powi(16), f32::NAN];
    assert_eq!(e5m2.map(|x| convert(F8E5M2, true, x)), [0x3c, 0x7b, 0x7b, 0x7b, 0xfc, 1, 0x7e]);
    assert_eq!(e5m2.map(|x| convert(F8E5M2, false, x)), [0x3c, 0x7b, 0x7b, 0x7c, 0xfc, 1, 0x7e]);
}

#[test]
fn only_numbers_convert_and_complex_ones_stay_so() {
    let (host, three, mut output) = (Host::new(), || Layout::row_major([3]).unwrap(), [9_f32; 3]);
    let mut convert = |src| restride::convert(src, ViewMut::from(&mut output), None, &host);
    assert_eq!(convert(View::untyped(&[0; 6], 2, three()).unwrap()), Err(Error::NoDtype));
    let complex = View::of_dtype(&[0; 48], C128, three()).unwrap();
    assert!(matches!(convert(complex), Err(Error::Dtype { .. })));
    assert_eq!(output, [9.0; 3]);
}

#[test]
fn only_a_conversion_changes_the_order_of_bytes() {
    let (host, two, mut output) = (Host::new(), || Layout::row_major([2]).unwrap(), [9; 4]);
    let swapped = View::of_dtype(&[1, 2, 3, 4], I16, two()).unwrap().byte_swapped().unwrap();
    let mut dst = ViewMut::of_dtype(&mut output, I16, two()).unwrap();
    assert_eq!(restride::copy(swapped.clone(), dst.reborrow(), &host), Err(Error::ByteOrder));
    let (items, sum) =
        ((swapped.clone(), dst.reborrow()).into(), restride::untyped::Operation::Sum);
    let scanned =
        restride::untyped::scan(items, 0.into(), sum, restride::Scan::Inclusive, None, &host);
    assert_eq!(scanned, Err(Error::ByteOrder));
    restride::assign(swapped, dst, &host).unwrap();
    assert_eq!(output, [2, 1, 4, 3]);
}

/// The destination's first rows are converted, and then are the source of the others.
fn a_large_broadcast_is_converted_once(machine: &dyn Machine, _: ()) {
    let (shape, numbers) = ([3, 131, 333], (0..999).map(f64::from).collect_vec());
    let (input, mut output) = (
        machine.upload(bytemuck::cast_slice(&numbers), 0),
        machine.upload(&[0; 2 * 3 * 131 * 333], 2),
    );
    let mut call = |stream: &dyn Stream| {
        let src = View::<f64>::new(input.buffer(), Layout::strided(shape, [1, 0, 3])?)?;
        let dst = ViewMut::<i16>::new(output.buffer_mut(), Layout::row_major(shape)?.flip(1)?)?;
        restride::convert(src, dst, None, stream)
    };
    let stream = Tuned::new(machine, "convert_once_bytes=0".parse().unwrap());
    let target = Target::of(&stream).unwrap();
    let steps = restride::explain(&target, &mut call).unwrap().steps().len();
    assert_eq!(steps, if target.place() == Place::Host { 1 } else { 2 });
    call(&stream).unwrap();
    let wanted = iproduct!(0..3, 0..131, 0..333).map(|(plane, _, column)| plane + 3 * column);
    assert_eq!(output.download::<i16>(), wanted.collect_vec());
}
on_every_machine!(a_large_broadcast_is_converted_once, host: (), emulator: (), gpu: ());
