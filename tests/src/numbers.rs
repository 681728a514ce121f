//! Conversions by plain arithmetic. A float is rounded by looking at its two neighbours.

use std::ops::{Add, Div, Mul};

use half::{bf16, f16};
use num_rational::BigRational;
use num_traits::{FromPrimitive, ToPrimitive};
use restride::Dtype;

#[derive(Clone, Copy)]
enum Value {
    Whole(i128),
    Real(f64),
}

use Value::{Real, Whole};

/// What becomes of a number.
#[derive(Clone, Copy, Debug)]
pub struct Rule {
    /// The source's type and the destination's.
    pub dtypes: [Dtype; 2],
    /// The scale, the offset and the divisor, each as a number's type and its bytes.
    pub factors: [Option<(Dtype, [u8; 8])>; 3],
    /// Whether fp8 does.
    pub saturates: bool,
}

/// A float that is narrower than `f32`. Its codes are its bits without the sign.
struct Narrow {
    mantissa_bits: i32,
    bias: i32,
    largest: u64,
    nan: u64,
    sign: u64,
}

impl Narrow {
    fn of(dtype: Dtype) -> Option<Self> {
        let (mantissa_bits, bias, largest, nan) = match dtype {
            Dtype::F8E4M3 => (3, 7, 0x7e, 0x7f),
            Dtype::F8E5M2 => (2, 15, 0x7b, 0x7e),
            Dtype::F16 => (10, 15, f16::MAX.to_bits(), f16::NAN.to_bits()),
            Dtype::Bf16 => (7, 127, bf16::MAX.to_bits(), bf16::NAN.to_bits()),
            _ => return None,
        };
        let sign = 1 << (8 * dtype.size() - 1);
        Some(Self { mantissa_bits, bias, largest: largest.into(), nan: nan.into(), sign })
    }

    /// The code after the largest counts as the number that would come next.
    fn size(&self, code: u64) -> f64 {
        let (exponent, mantissa) = (code >> self.mantissa_bits, code % (1 << self.mantissa_bits));
        let digits = mantissa + (u64::from(exponent > 0) << self.mantissa_bits);
        let power = exponent.max(1) as i32 - self.bias - self.mantissa_bits;
        digits as f64 * f64::from_bits(((1023 + power) as u64) << 52)
    }

    fn read(&self, bits: u64) -> f64 {
        let size = match bits % self.sign {
            code if code <= self.largest => self.size(code),
            code if code == self.largest + 1 && code != self.nan => f64::INFINITY,
            _ => f64::NAN,
        };
        if bits >= self.sign { -size } else { size }
    }

    fn nearest(&self, value: Value, saturates: bool) -> u64 {
        let (is_negative, size) = match value {
            Real(x) if x.is_nan() => return self.nan,
            Real(x) => (x.is_sign_negative(), Real(x.abs())),
            Whole(n) => (n < 0, Whole(n.abs())),
        };
        let compare = |with: f64| match size {
            Whole(n) if n >= 1 << 53 => n.cmp(&(with as i128)),
            Whole(n) => (n as f64).total_cmp(&with),
            Real(x) => x.total_cmp(&with),
        };
        let below = (0..15).rev().fold(0, |code, k| {
            let higher = code | 1 << k;
            if higher <= self.largest && compare(self.size(higher)).is_ge() { higher } else { code }
        });
        let side = compare(self.size(below).midpoint(self.size(below + 1)));
        let code = below + u64::from(side.is_gt() || (side.is_eq() && below % 2 == 1));
        let has_infinity = self.largest + 1 != self.nan;
        let overflows = !saturates || (has_infinity && matches!(size, Real(f64::INFINITY)));
        code.min(self.largest + u64::from(overflows)) | if is_negative { self.sign } else { 0 }
    }
}

/// The points at which rounding to an fp8 type goes from one number to the next.
pub fn midpoints(dtype: Dtype) -> impl Iterator<Item = f64> {
    let narrow = Narrow::of(dtype).expect("a narrow float");
    (0..=narrow.largest).map(move |code| narrow.size(code).midpoint(narrow.size(code + 1)))
}

/// The type of each part of a number.
pub fn part_of(dtype: Dtype) -> Dtype {
    match dtype {
        Dtype::C64 => Dtype::F32,
        Dtype::C128 => Dtype::F64,
        real => real,
    }
}

fn read(dtype: Dtype, bytes: &[u8]) -> Value {
    let bits = bytes[..dtype.size()].iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
    let unused = 64 - 8 * dtype.size();
    match dtype {
        Dtype::F32 => Real(f32::from_bits(bits as u32).into()),
        Dtype::F64 => Real(f64::from_bits(bits)),
        Dtype::I8 | Dtype::I16 | Dtype::I32 | Dtype::I64 => {
            Whole(((bits << unused) as i64 >> unused).into())
        }
        Dtype::Bool => Whole((bits != 0).into()),
        Dtype::F8E8M0 => Real(if bits == 255 { f64::NAN } else { power_of_two(bits) }),
        _ => Narrow::of(dtype).map_or(Whole(bits.into()), |narrow| Real(narrow.read(bits))),
    }
}

macro_rules! cast {
    ($value:expr, $type:ty) => {
        match $value {
            Whole(n) => n as $type,
            Real(x) => x as $type,
        }
    };
}

/// What a byte of e8m0 stands for.
fn power_of_two(byte: u64) -> f64 {
    f64::from_bits((byte + 1023 - 127) << 52)
}

fn nearest_power_of_two(value: Value) -> u64 {
    let is_past = |midpoint: f64| match value {
        Whole(n) => n != 0 && n.unsigned_abs() >= midpoint.ceil() as u128,
        Real(x) => x.abs() >= midpoint,
    };
    match value {
        Real(x) if !x.is_finite() => 255,
        _ => (0..254).take_while(|&byte| is_past(1.5 * power_of_two(byte))).count() as u64,
    }
}

fn bits(dtype: Dtype, value: Value, saturates: bool) -> u64 {
    if let Some(narrow) = Narrow::of(dtype) {
        return narrow.nearest(value, saturates && dtype.size() == 1);
    }
    match (dtype, matches!(value, Real(x) if x.is_nan())) {
        (Dtype::F8E8M0, _) => nearest_power_of_two(value),
        (Dtype::F32, true) => 0x7fc0_0000,
        (Dtype::F64, true) => 0x7ff8 << 48,
        (Dtype::F32, _) => cast!(value, f32).to_bits().into(),
        (Dtype::F64, _) => cast!(value, f64).to_bits(),
        (Dtype::Bool, _) => (cast!(value, f64) != 0.0).into(),
        (Dtype::U8, _) => cast!(value, u8).into(),
        (Dtype::U16, _) => cast!(value, u16).into(),
        (Dtype::U32, _) => cast!(value, u32).into(),
        (Dtype::I8, _) => cast!(value, i8) as u64,
        (Dtype::I16, _) => cast!(value, i16) as u64,
        (Dtype::I32, _) => cast!(value, i32) as u64,
        (Dtype::I64, _) => cast!(value, i64) as u64,
        _ => cast!(value, u64),
    }
}

impl Rule {
    /// One that saturates, with factors that are `f64`.
    pub fn new(dtypes: [Dtype; 2], factors: [Option<f64>; 3]) -> Self {
        let factors = factors.map(|factor| Some((Dtype::F64, factor?.to_le_bytes())));
        Self { dtypes, factors, saturates: true }
    }

    fn scaled(&self, value: Value, is_imaginary: bool) -> Value {
        macro_rules! in_type {
            ($type:ty) => {{
                let [scale, offset, divisor] = self
                    .factors
                    .map(|factor| factor.map(|(dtype, bytes)| cast!(read(dtype, &bytes), $type)));
                let x = cast!(value, $type);
                let x = scale.map_or(x, |scale| x * scale);
                let x = offset.filter(|_| !is_imaginary).map_or(x, |offset| x + offset);
                Real(divisor.map_or(x, |divisor| x / divisor).into())
            }};
        }
        let is_narrow = |&dtype: &Dtype| dtype.size() <= 2 || part_of(dtype) == Dtype::F32;
        let is_long = |dtype: &Dtype| dtype.is_integer() && dtype.size() == 8;
        let result = match self.factors {
            [None, None, None] => return value,
            _ if self.dtypes.iter().any(is_long) => self.scaled_widely(value),
            _ if self.dtypes.iter().all(is_narrow) => in_type!(f32),
            _ => in_type!(f64),
        };
        match result {
            Real(x) if self.dtypes[1].is_integer() => Real(x.round_ties_even()),
            other => other,
        }
    }

    /// Each step is exact, and then keeps its nearest `f64`, and from 2^53 on the nearest to the rest.
    fn scaled_widely(&self, value: Value) -> Value {
        type Step = (fn(f64, f64) -> f64, fn(BigRational, BigRational) -> BigRational);
        let steps: [Step; 3] = [(Mul::mul, Mul::mul), (Add::add, Add::add), (Div::div, Div::div)];
        let both = |value| match value {
            Whole(n) => (n as f64, BigRational::from_i128(n)),
            Real(x) => (x, BigRational::from_f64(x)),
        };
        let (mut high, mut exact) = both(value);
        for ((plain, step), (dtype, bytes)) in
            steps.into_iter().zip(self.factors).filter_map(|(s, f)| Some((s, f?)))
        {
            let (factor, exact_factor) = both(read(dtype, &bytes));
            high = plain(high, factor);
            let result =
                exact.zip(exact_factor).filter(|_| high.is_finite()).map(|(a, b)| step(a, b));
            // A zero keeps the sign that `f64` gives it.
            let nearest = result.as_ref().and_then(BigRational::to_f64);
            high = nearest.filter(|&nearest| nearest != 0.0 || high != 0.0).unwrap_or(high);
            let rest = |nearest: BigRational| match &result {
                Some(result) if high.abs() >= 2_f64.powi(53) => {
                    &nearest + BigRational::from_f64((result - &nearest).to_f64().unwrap()).unwrap()
                }
                _ => nearest,
            };
            exact = BigRational::from_f64(high).map(rest);
        }
        let range = match self.dtypes[1] {
            Dtype::I64 => i64::MIN.into()..=i64::MAX.into(),
            Dtype::U64 => 0..=i128::from(u64::MAX),
            _ => return Real(high),
        };
        let Some(exact) = exact.filter(|_| high.abs() < 1e30) else { return Real(high) };
        let (below, rest) = (exact.floor().to_i128().unwrap(), &exact - exact.floor());
        let side = (&rest + &rest).cmp(&BigRational::from_i128(1).unwrap());
        let nearest = below + i128::from(side.is_gt() || (side.is_eq() && below % 2 != 0));
        Whole(nearest.clamp(*range.start(), *range.end()))
    }

    /// Writes what the number in `source` becomes.
    pub fn convert(&self, source: &[u8], target: &mut [u8]) {
        let [from, to] = self.dtypes;
        if self.factors == [None; 3] && from == to && to != Dtype::Bool {
            return target.copy_from_slice(source);
        }
        let [from, to] = self.dtypes.map(part_of);
        let mut parts = [0; 2];
        for (k, bytes) in source.chunks(from.size()).enumerate() {
            parts[k] = bits(to, self.scaled(read(from, bytes), k == 1), self.saturates);
        }
        parts[0] |= if to == Dtype::Bool { parts[1] } else { 0 };
        for (bytes, part) in target.chunks_mut(to.size()).zip(parts) {
            bytes.copy_from_slice(&part.to_le_bytes()[..to.size()]);
        }
    }
}
