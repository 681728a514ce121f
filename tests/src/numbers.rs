//! Conversions by plain arithmetic. A float is rounded by looking at its two neighbours.

use half::{bf16, f16};
use restride::Dtype;

#[derive(Clone, Copy)]
enum Value {
    Whole(i128),
    Real(f64),
}

use Value::{Real, Whole};

fn read(dtype: Dtype, bytes: &[u8]) -> Value {
    let bits = bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
    let unused = 64 - 8 * bytes.len();
    match dtype {
        Dtype::F16 => Real(f16::from_bits(bits as u16).into()),
        Dtype::Bf16 => Real(bf16::from_bits(bits as u16).into()),
        Dtype::F32 => Real(f32::from_bits(bits as u32).into()),
        Dtype::F64 => Real(f64::from_bits(bits)),
        Dtype::I8 | Dtype::I16 | Dtype::I32 | Dtype::I64 => {
            Whole(((bits << unused) as i64 >> unused).into())
        }
        Dtype::Bool => Whole((bits != 0).into()),
        _ => Whole(bits.into()),
    }
}

/// The bits of the 16-bit float nearest to `value`. Infinity counts as the next power of two.
fn nearest_half(value: Value, infinity: u16, decode: fn(u16) -> f64) -> u16 {
    let (is_negative, size) = match value {
        Whole(n) => (n < 0, Whole(n.abs())),
        Real(x) => (x.is_sign_negative(), Real(x.abs())),
    };
    let compare = |with: f64| match size {
        Whole(n) if n >= 1 << 53 => n.cmp(&(with as i128)),
        Whole(n) => (n as f64).total_cmp(&with),
        Real(x) => x.total_cmp(&with),
    };
    let below = (0..15).rev().fold(0, |bits, k| {
        let higher = bits | 1 << k;
        if higher < infinity && compare(decode(higher)).is_ge() { higher } else { bits }
    });
    let gap = if below + 1 == infinity {
        decode(below) - decode(below - 1)
    } else {
        decode(below + 1) - decode(below)
    };
    let side = compare(decode(below) + gap / 2.0);
    (below + u16::from(side.is_gt() || (side.is_eq() && below % 2 == 1)))
        | u16::from(is_negative) << 15
}

fn bits(dtype: Dtype, value: Value) -> u64 {
    macro_rules! cast {
        ($type:ty) => {
            match value {
                Whole(n) => n as $type,
                Real(x) => x as $type,
            }
        };
    }
    match (dtype, matches!(value, Real(x) if x.is_nan())) {
        (Dtype::F16, true) => f16::NAN.to_bits().into(),
        (Dtype::Bf16, true) => bf16::NAN.to_bits().into(),
        (Dtype::F32, true) => 0x7fc0_0000,
        (Dtype::F64, true) => 0x7ff8 << 48,
        (Dtype::F16, _) => nearest_half(value, 0x7c00, |bits| f16::from_bits(bits).into()).into(),
        (Dtype::Bf16, _) => nearest_half(value, 0x7f80, |bits| bf16::from_bits(bits).into()).into(),
        (Dtype::F32, _) => cast!(f32).to_bits().into(),
        (Dtype::F64, _) => cast!(f64).to_bits(),
        (Dtype::Bool, _) => (cast!(f64) != 0.0).into(),
        (Dtype::U8, _) => cast!(u8).into(),
        (Dtype::U16, _) => cast!(u16).into(),
        (Dtype::U32, _) => cast!(u32).into(),
        (Dtype::I8, _) => cast!(i8) as u64,
        (Dtype::I16, _) => cast!(i16) as u64,
        (Dtype::I32, _) => cast!(i32) as u64,
        (Dtype::I64, _) => cast!(i64) as u64,
        _ => cast!(u64),
    }
}

/// Writes what the number in `source` becomes.
pub fn convert(
    [from, to]: [Dtype; 2],
    scaling: Option<[f64; 2]>,
    source: &[u8],
    target: &mut [u8],
) {
    let value = read(from, source);
    let real = f64::from_bits(bits(Dtype::F64, value));
    let value = match scaling {
        None if from == to && to != Dtype::Bool => return target.copy_from_slice(source),
        None => value,
        Some([scale, offset]) if [from, to].iter().all(|t| t.size() <= 2 || *t == Dtype::F32) => {
            Real((real as f32 * scale as f32 + offset as f32).into())
        }
        Some([scale, offset]) => Real(real * scale + offset),
    };
    target.copy_from_slice(&bits(to, value).to_le_bytes()[..to.size()]);
}
