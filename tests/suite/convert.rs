//! Conversions against plain arithmetic, so that every machine agrees bit for bit.

use itertools::{Itertools, iproduct};
use rayon::prelude::*;
use restride::Dtype::{self, Bf16, F16, F32, F64, I8, I16, I32, I64, U8, U16, U64};
use restride::{Error, Host, Layout, Scaling, Stream, Tuned, Untyped, View, ViewMut};
use restride_tests::emulator::Emulator;
use restride_tests::machine::{Machine, gpu};
use restride_tests::recipe::Recipe;
use restride_tests::{check, noise, numbers, on_every_machine, same};

/// Every value of a narrow type. Of a wide one: each power of two and its neighbours, the ties of
/// each narrower float and theirs, and noise.
fn values(dtype: Dtype) -> Vec<u8> {
    let near_powers = iproduct!(0..64, [64, 8, 11, 24, 53], [1_u64, 3], -1..=1_i64).map(
        |(top, digits, odd, step)| {
            ((1_u64 << top) + (odd << top >> 1).checked_shr(digits - 1).unwrap_or(0))
                .wrapping_add_signed(step)
        },
    );
    let wholes = near_powers.flat_map(|n| [n, n.wrapping_neg()]).collect_vec();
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

fn convert(
    src: View<'_, Untyped>,
    dst: ViewMut<'_, Untyped>,
    scaling: Option<[f64; 2]>,
    stream: &dyn Stream,
) -> Result<(), String> {
    let scaling = scaling.map(|[scale, offset]| Scaling::new(scale, offset));
    restride::convert(src, dst, scaling, stream).map_err(|error| error.to_string())
}

fn check_values(
    machine: &dyn Machine,
    [from, to]: [Dtype; 2],
    scaling: Option<[f64; 2]>,
) -> Result<(), String> {
    let mut source = values(from);
    source.resize(source.len().next_multiple_of(128), 0);
    let layout = Layout::row_major([source.len() / from.size()]).unwrap();
    let mut wanted = noise(2, layout.len() * to.size());
    let (input, mut output) = (machine.upload(&source, 0), machine.upload(&wanted, 0));
    let src = View::of_dtype(input.buffer(), from, layout.clone());
    let dst = ViewMut::of_dtype(output.buffer_mut(), to, layout);
    let stream = Tuned::new(machine, "copy_kernel=generic".parse().unwrap());
    convert(src.unwrap(), dst.unwrap(), scaling, &stream)?;
    for (source, target) in source.chunks(from.size()).zip(wanted.chunks_mut(to.size())) {
        numbers::convert([from, to], scaling, source, target);
    }
    same(&format!("{from} to {to} by {scaling:?}"), &output.download(), &wanted)
}

/// Each pair of types is a kernel of its own, so machines are made and used in parallel.
fn all_values<M: Machine>(machine: fn() -> M, scaled_one_in: usize) {
    let pairs = iproduct!(Dtype::ALL, Dtype::ALL).map(|(&from, &to)| [from, to]);
    let scaled = pairs.clone().step_by(scaled_one_in).map(|pair| (pair, Some([0.3, -1.7])));
    let all = pairs.map(|pair| (pair, None)).chain(scaled).collect_vec();
    assert_eq!(
        all.into_par_iter().try_for_each(|(pair, scaling)| check_values(&machine(), pair, scaling)),
        Ok(())
    );
}

#[test]
fn all_values_on_the_host() {
    all_values(Host::new, 1);
}

#[test]
fn all_values_on_the_emulator() {
    all_values(Emulator::new, 13);
}

#[test]
#[ignore = "needs a GPU"]
fn all_values_on_the_gpu() {
    all_values(gpu, 1);
}

fn layouts(machine: &dyn Machine, (cases, kinds): (u64, usize)) {
    let all = [
        ([U8, F32], true),
        ([F32, Bf16], false),
        ([F64, I8], false),
        ([I16, F16], false),
        ([U16, I64], false),
        ([I32, U64], true),
    ];
    check(cases, |(recipe, kind): &(Recipe, usize)| {
        let (case, ([from, to], is_scaled)) = (recipe.case(), all[kind % kinds]);
        let ([src, dst], scaling) = (case.layouts(), is_scaled.then_some([0.25, 3.0]));
        if kinds < all.len()
            && (case.shape.len() > 4 || recipe.policy().to_string().contains("narrow_items=0"))
        {
            return Ok(());
        }
        let source = noise(1, src.span().end * from.size());
        let mut wanted = noise(2, dst.span().end * to.size());
        let input = machine.upload(&source, case.src_skew * from.size());
        let mut output = machine.upload(&wanted, case.dst_skew * to.size());
        let src = View::of_dtype(input.buffer(), from, src);
        let dst = ViewMut::of_dtype(output.buffer_mut(), to, dst);
        let stream = Tuned::new(machine, recipe.policy());
        convert(src.unwrap(), dst.unwrap(), scaling, &stream)?;
        case.for_each_move(&mut |src, dst| {
            numbers::convert(
                [from, to],
                scaling,
                &source[src * from.size()..][..from.size()],
                &mut wanted[dst * to.size()..][..to.size()],
            );
        });
        same(&format!("{from} to {to}"), &output.download(), &wanted)
    });
}
on_every_machine!(layouts, host: (3000, 6), emulator: (900, 4), gpu: (1500, 4));

#[test]
fn numbers_need_a_type_and_its_alignment() {
    let host = Host::new();
    let three = || Layout::row_major([3]).unwrap();
    let mut output = [9_f32; 3];
    let untyped = View::untyped(&[0; 6], 2, three()).unwrap();
    assert_eq!(
        restride::convert(untyped, ViewMut::from(&mut output), None, &host),
        Err(Error::NoDtype)
    );
    let block = host.upload(&[0; 6], 1);
    let skewed = View::of_dtype(block.buffer(), I16, three()).unwrap();
    let refused = restride::convert(skewed, ViewMut::from(&mut output), None, &host).unwrap_err();
    assert!(refused.to_string().contains("i16 numbers must lie at multiples of 2"), "{refused}");
    assert_eq!(output, [9.0; 3]);
}
