//! `(x * scale + offset) / divisor`, a step at a time over a chunk. The twin is `scaled.cuh`.

use std::ops::{Add, Div, Mul};
use std::slice;

use super::numbers::{Exact, Real};
use super::passes::{CHUNK, Chain, Chunk, Line};
use crate::conversion::{Cast, Conversion, FactorKind, Format, PerFactor};
use crate::dtype::Dtype;
use crate::host::Simd;

trait Float: Real + Mul<Output = Self> + Add<Output = Self> + Div<Output = Self> {}

impl Float for f32 {}
impl Float for f64 {}

enum Factor {
    Constant(f64),
    /// What loads it as numbers of the steps' type.
    View(Chain),
}

/// A factor's values for one chunk.
enum Values<'a, T> {
    Same(T),
    Each(&'a [T]),
}

/// The chunks that a conversion works in.
#[derive(Default)]
pub struct Workspace {
    numbers: Chunk,
    factors: Chunk,
    /// Between the passes of a chain.
    pub between: [Chunk; 2],
}

pub struct Steps {
    /// The type in which each rounds.
    real: Dtype,
    /// That, or the complex number that has it as its parts.
    working: Dtype,
    load: Chain,
    factors: PerFactor<Option<Factor>>,
    store: Chain,
}

impl Steps {
    pub fn new(conversion: &Conversion, real: Dtype, simd: Simd) -> Self {
        let Conversion { cast, kinds, constants } = *conversion;
        let complex = if real == Dtype::F32 { Dtype::C64 } else { Dtype::C128 };
        let working = if cast.from.dtype.is_complex() { complex } else { real };
        let load = |from, dtype| {
            Chain::converting(Cast { from, to: Format::new(dtype, false), overflows: false }, simd)
        };
        let factors = std::array::from_fn(|k| match kinds[k] {
            FactorKind::Absent => None,
            FactorKind::Constant => Some(Factor::Constant(constants[k])),
            FactorKind::View(format) => Some(Factor::View(load(format, real))),
        });
        let store = Chain::converting(Cast { from: Format::new(working, false), ..cast }, simd);
        Self { real, working, load: load(cast.from, working), factors, store }
    }

    /// # Safety
    ///
    /// So many numbers of each line must be valid to read, and those of `dst` to write. A factor
    /// that is no view needs no line.
    pub unsafe fn run(
        &self,
        factors: PerFactor<Line>,
        src: Line,
        dst: Line,
        count: usize,
        work: &mut Workspace,
    ) {
        let apply = match self.working {
            Dtype::F32 => Self::apply::<f32, 1>,
            Dtype::C64 => Self::apply::<f32, 2>,
            Dtype::F64 => Self::apply::<f64, 1>,
            _ => Self::apply::<f64, 2>,
        };
        let numbers = work.numbers.line(self.working);
        for first in (0..count).step_by(CHUNK) {
            let count = CHUNK.min(count - first);
            // SAFETY: the caller's promise carries over, and `load` fills the chunk.
            unsafe {
                self.load.run(src.skip(first), numbers, count, &mut work.between);
                apply(self, numbers, factors.map(|line| line.skip(first)), count, work);
                self.store.run(numbers, dst.skip(first), count, &mut work.between);
            }
        }
    }

    /// The offset is a real number, and so leaves an imaginary part alone.
    unsafe fn apply<T: Float, const PARTS: usize>(
        &self,
        numbers: Line,
        lines: PerFactor<Line>,
        count: usize,
        work: &mut Workspace,
    ) {
        // SAFETY: `numbers` is a chunk of so many, and the caller answers for the lines.
        unsafe {
            let numbers = slice::from_raw_parts_mut(numbers.start.cast::<[T; PARTS]>(), count);
            if let Some(scale) = self.values(0, lines[0], count, work) {
                scale.change(numbers, |parts, scale| *parts = parts.map(|part| part * scale));
            }
            if let Some(offset) = self.values(1, lines[1], count, work) {
                offset.change(numbers, |parts, offset| parts[0] = parts[0] + offset);
            }
            if let Some(divisor) = self.values(2, lines[2], count, work) {
                divisor.change(numbers, |parts, divisor| *parts = parts.map(|part| part / divisor));
            }
        }
    }

    #[inline(always)]
    unsafe fn values<'a, T: Float>(
        &self,
        factor: usize,
        line: Line,
        count: usize,
        work: &'a mut Workspace,
    ) -> Option<Values<'a, T>> {
        let load = match self.factors[factor].as_ref()? {
            Factor::Constant(value) => {
                return Some(Values::Same(T::nearest(Exact::Double(*value))));
            }
            Factor::View(load) => load,
        };
        let (loaded, count) =
            (work.factors.line(self.real), if line.pitch == 0 { 1 } else { count });
        // SAFETY: the caller answers for the line, and `T` is the type that is loaded.
        let values = unsafe {
            load.run(line, loaded, count, &mut work.between);
            slice::from_raw_parts(loaded.start.cast::<T>(), count)
        };
        Some(if let [value] = *values { Values::Same(value) } else { Values::Each(values) })
    }
}

impl<T: Float> Values<'_, T> {
    #[inline(always)]
    fn change<N>(self, numbers: &mut [N], step: impl Fn(&mut N, T)) {
        match self {
            Self::Same(value) => numbers.iter_mut().for_each(|number| step(number, value)),
            Self::Each(values) => numbers.iter_mut().zip(values).for_each(|(n, &v)| step(n, v)),
        }
    }
}
