//! `(x * scale + offset) / divisor`, a step at a time over a chunk. The twin is `scaled.cuh`.

use std::ops::{Add, Div, Mul};
use std::slice;

use super::passes::{CHUNK, Chain, Chunk, Line};
use crate::conversion::{Cast, Conversion, FactorKind, Format, PerFactor, Precision};
use crate::dtype::Dtype;
use crate::host::Simd;
use crate::wide::Wide;

trait Float: Copy + Mul<Output = Self> + Add<Output = Self> + Div<Output = Self> {
    fn of_constant(value: Wide) -> Self;
    /// What a cast then makes the nearest integer of, with ties to even.
    fn rounded(self) -> Self;
}

macro_rules! floats {
    ($($type:ident),*) => {$(
        impl Float for $type {
            fn of_constant(value: Wide) -> Self {
                value.high as Self
            }

            /// From `WHOLE` on a float has no fraction, so adding it rounds. Unlike the standard
            /// library's call, this is vectorised for every processor.
            #[inline(always)]
            fn rounded(self) -> Self {
                const WHOLE: $type = (1_u64 << ($type::MANTISSA_DIGITS - 1)) as $type;
                if self.abs() < WHOLE { ((self.abs() + WHOLE) - WHOLE).copysign(self) } else { self }
            }
        }
    )*};
}

floats!(f32, f64);

impl Float for Wide {
    fn of_constant(value: Wide) -> Self {
        value
    }

    /// [`Chain::narrowing`] rounds.
    #[inline(always)]
    fn rounded(self) -> Self {
        self
    }
}

enum Factor {
    Constant(Wide),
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
    /// For results that are then streamed out.
    pub staging: Chunk,
}

pub struct Steps {
    /// The type in which each rounds.
    real: Precision,
    /// Whether each number has two parts of that type.
    is_complex: bool,
    /// Whether the destination has integers.
    rounds: bool,
    load: Chain,
    factors: PerFactor<Option<Factor>>,
    store: Chain,
}

/// The type of a chunk's numbers. `Wide` ones take as much room as `C128`, and are never complex: a
/// complex source needs a complex or a `bool` destination.
fn working(real: Precision, is_complex: bool) -> Dtype {
    match (real, is_complex) {
        (Precision::Single, false) => Dtype::F32,
        (Precision::Single, true) => Dtype::C64,
        (Precision::Double, false) => Dtype::F64,
        (Precision::Double, true) | (Precision::Wide, _) => Dtype::C128,
    }
}

impl Steps {
    pub fn new(conversion: &Conversion, real: Precision, simd: Simd) -> Self {
        let Conversion { cast, kinds, constants } = *conversion;
        let is_complex = cast.from.dtype.is_complex();
        let held = |is_complex| Format::new(working(real, is_complex), false);
        let load = |from: Format| match real {
            Precision::Wide => Chain::widening(from),
            _ => Chain::converting(
                Cast { from, to: held(from.dtype.is_complex()), overflows: false },
                simd,
            ),
        };
        let factors = std::array::from_fn(|k| match kinds[k] {
            FactorKind::Absent => None,
            FactorKind::Constant => Some(Factor::Constant(constants[k])),
            FactorKind::View(format) => Some(Factor::View(load(format))),
        });
        let store = match real {
            Precision::Wide => Chain::narrowing(cast.to, cast.overflows, simd),
            _ => Chain::converting(Cast { from: held(is_complex), ..cast }, simd),
        };
        let rounds = cast.to.dtype.is_integer();
        Self { real, is_complex, rounds, load: load(cast.from), factors, store }
    }

    /// # Safety
    ///
    /// `count` numbers of each line must be valid to read, and those of `dst` to write. A factor
    /// that is no view needs no line.
    pub unsafe fn run(
        &self,
        factors: PerFactor<Line>,
        src: Line,
        dst: Line,
        count: usize,
        work: &mut Workspace,
    ) {
        let apply = match (self.real, self.is_complex) {
            (Precision::Single, false) => Self::apply::<f32, 1>,
            (Precision::Single, true) => Self::apply::<f32, 2>,
            (Precision::Double, false) => Self::apply::<f64, 1>,
            (Precision::Double, true) => Self::apply::<f64, 2>,
            (Precision::Wide, _) => Self::apply::<Wide, 1>,
        };
        let numbers = work.numbers.line(working(self.real, self.is_complex));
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
        // SAFETY: `numbers` is a chunk of that many, and the caller answers for the lines.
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
            if self.rounds {
                numbers.iter_mut().for_each(|parts| *parts = parts.map(T::rounded));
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
                return Some(Values::Same(T::of_constant(*value)));
            }
            Factor::View(load) => load,
        };
        let (loaded, count) =
            (work.factors.line(working(self.real, false)), if line.pitch == 0 { 1 } else { count });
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
