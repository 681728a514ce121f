//! Tensors of a scene whose numbers may have 4 bits, and quantisation by plain arithmetic.

use std::collections::BTreeMap;

use itertools::Itertools;
use restride::{Codes, CodesMut, Dtype, Nibble, ScaleRounding};

use crate::numbers::Rule;
use crate::scene::{Element, Scene, Tensor, indices};

/// The magnitudes of e2m1.
pub const E2M1: [f64; 8] = [0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0];

/// A type of real number. The bits of one are a `u64`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Kind {
    Number(Dtype),
    Packed(Nibble),
}

fn convert(from: Dtype, to: Dtype, bits: u64) -> u64 {
    let mut result = [0; 8];
    Rule::new([from, to], [None; 3])
        .convert(&bits.to_le_bytes()[..from.size()], &mut result[..to.size()]);
    u64::from_le_bytes(result)
}

impl Kind {
    /// What these bits stand for.
    pub fn value(self, bits: u64) -> f64 {
        match self {
            Self::Number(dtype) => f64::from_bits(convert(dtype, Dtype::F64, bits)),
            Self::Packed(Nibble::E2M1) => {
                E2M1[bits as usize % 8] * if bits < 8 { 1.0 } else { -1.0 }
            }
            Self::Packed(Nibble::I4) if bits >= 8 => bits as f64 - 16.0,
            Self::Packed(_) => bits as f64,
        }
    }

    /// The bits to which a float is cast.
    pub fn bits(self, value: f64) -> u64 {
        match self {
            Self::Number(dtype) => convert(Dtype::F64, dtype, value.to_bits()),
            Self::Packed(Nibble::E2M1) if value.is_nan() => 0,
            Self::Packed(Nibble::E2M1) => {
                let rounds_past = |&code: &usize| {
                    let midpoint = E2M1[code].midpoint(E2M1[code + 1]);
                    value.abs() > midpoint || (value.abs() == midpoint && code % 2 == 1)
                };
                (0..7).take_while(rounds_past).count() as u64
                    | u64::from(value.is_sign_negative()) << 3
            }
            Self::Packed(Nibble::I4) => (value as i64).clamp(-8, 7) as u64 & 15,
            Self::Packed(_) => (value as u64).min(15),
        }
    }

    /// Whether it has no fractions.
    pub fn is_whole(self) -> bool {
        matches!(self, Self::Packed(Nibble::I4 | Nibble::U4))
            || matches!(self, Self::Number(it) if it.is_integer())
    }

    fn largest(self) -> f32 {
        match self {
            Self::Packed(Nibble::I4) => 7.0,
            _ => self.value(self.bits(1e30)) as f32,
        }
    }
}

/// How numbers are quantised.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "the names say it")]
pub struct Scheme {
    pub codes: Kind,
    pub scales: Dtype,
    pub floor: f32,
    pub rounding: Option<ScaleRounding>,
    pub global_scale: f32,
}

impl Scheme {
    /// The bits of a block's scale.
    pub fn scale(&self, block: &[f32]) -> u64 {
        let kind = Kind::Number(self.scales);
        if block.iter().any(|number| !number.is_finite()) {
            return kind.bits(f64::NAN);
        }
        let size = block.iter().fold(self.floor, |most, number| most.max(number.abs()));
        let (largest, powers) = (self.codes.largest(), (-160..=160).map(|k| 2_f64.powi(k)));
        let power_below =
            |it: f32| powers.clone().take_while(|&power| power <= it.into()).last().unwrap_or(0.0);
        let exact = f64::from(size / largest / self.global_scale);
        let scale =
            match self.rounding.or((self.scales == Dtype::F8E8M0).then_some(ScaleRounding::Up)) {
                Some(ScaleRounding::Up) => {
                    powers.clone().find(|&power| power >= exact).unwrap_or(exact)
                }
                Some(_) => power_below(size / self.global_scale) / power_below(largest),
                None => exact,
            };
        let [least, most] = match self.scales {
            Dtype::F32 => [0x0080_0000, 0x7f7f_ffff],
            Dtype::Bf16 => [0x0080, 0x7f7f],
            Dtype::F16 => [0x0400, 0x7bff],
            Dtype::F8E4M3 => [0x08, 0x7e],
            _ => [0, 254],
        };
        kind.bits(scale.clamp(kind.value(least), kind.value(most)))
    }

    /// The bits of a number's code, under a scale of these bits.
    pub fn code(&self, number: f32, scale: u64) -> u64 {
        let divisor = Kind::Number(self.scales).value(scale) as f32 * self.global_scale;
        let quotient = (number / divisor).clamp(-self.codes.largest(), self.codes.largest());
        self.codes
            .bits(if self.codes.is_whole() { quotient.round_ties_even() } else { quotient }.into())
    }
}

/// A tensor of numbers, or of the words that hold them.
#[derive(Clone, Debug)]
pub struct Coded {
    /// Where it lies.
    pub words: Tensor,
    /// That of its numbers.
    pub shape: Vec<usize>,
    kind: Kind,
    axis: usize,
    /// The numbers of a word.
    lanes: usize,
}

impl Coded {
    /// One of any layout, which holds `bits` in row-major order, or else noise. Nibbles are packed along
    /// one of the axes from `first_axis` on, of which one must be even.
    pub fn new(
        scene: &mut Scene<'_>,
        kind: Kind,
        (shape, first_axis): (&[usize], usize),
        bits: Option<&[u64]>,
    ) -> Self {
        let (dtype, axis, lanes) = match kind {
            Kind::Number(dtype) => (dtype, 0, 1),
            Kind::Packed(_) => {
                let even =
                    (first_axis..shape.len()).filter(|&k| shape[k].is_multiple_of(2)).collect_vec();
                let axis = if scene.rng.bool() { even[even.len() - 1] } else { scene.pick(&even) };
                let words = [Dtype::U8, Dtype::U8, Dtype::U16, Dtype::I32, Dtype::U64].into_iter();
                let fitting =
                    words.filter(|it| shape[axis].is_multiple_of(2 * it.size())).collect_vec();
                let dtype = scene.pick(&fitting);
                (dtype, axis, 2 * dtype.size())
            }
        };
        let element = Element { size: dtype.size(), dtype: Some(dtype) };
        let mut of_words = shape.to_vec();
        of_words.get_mut(axis).into_iter().for_each(|extent| *extent /= lanes);
        let words = scene.tensor(&of_words, element);
        let coded = Self { words, shape: shape.into(), kind, axis, lanes };
        for (index, bytes) in bits
            .map(|bits| coded.words_of(indices(shape).zip_eq(bits.iter().copied())))
            .unwrap_or_default()
        {
            scene.set(&coded.words, &index, &bytes);
        }
        scene.upload(&coded.words);
        coded
    }

    /// The same numbers with their last two axes swapped.
    #[must_use]
    pub fn transposed(mut self) -> Self {
        let (mut order, last) = ((0..self.shape.len()).collect_vec(), self.shape.len() - 1);
        order.swap(last - 1, last);
        self.shape.swap(last - 1, last);
        let words = self.words.with(self.words.layout.permute(&order).unwrap());
        Self { words, axis: order[self.axis], ..self }
    }

    fn words_of(
        &self,
        numbers: impl Iterator<Item = (Vec<usize>, u64)>,
    ) -> Vec<(Vec<usize>, Vec<u8>)> {
        let mut words = BTreeMap::<_, u64>::new();
        for (mut index, bits) in numbers {
            let lane = index.get(self.axis).map_or(0, |k| k % self.lanes);
            index.get_mut(self.axis).into_iter().for_each(|k| *k /= self.lanes);
            *words.entry(index).or_default() |= bits << (4 * lane);
        }
        words
            .into_iter()
            .map(|(index, word)| (index, word.to_le_bytes()[..self.words.element.size].into()))
            .collect()
    }

    /// Wants the numbers at these indices, which fill whole words, to have these bits.
    pub fn want(&self, scene: &mut Scene<'_>, numbers: impl Iterator<Item = (Vec<usize>, u64)>) {
        self.words_of(numbers)
            .into_iter()
            .for_each(|(index, bytes)| scene.want(&self.words, &index, &bytes));
    }

    /// To read.
    pub fn view<'a>(&self, scene: &'a Scene<'_>) -> Codes<'a> {
        match self.kind {
            Kind::Number(_) => scene.view(&self.words).into(),
            Kind::Packed(nibble) => scene.view(&self.words).packed(nibble, self.axis).unwrap(),
        }
    }

    /// To write.
    pub fn view_mut<'a>(&self, scene: &'a Scene<'_>) -> CodesMut<'a> {
        match self.kind {
            Kind::Number(_) => scene.view_mut(&self.words).into(),
            Kind::Packed(nibble) => scene.view_mut(&self.words).packed(nibble, self.axis).unwrap(),
        }
    }
}
