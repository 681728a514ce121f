//! Loops that each do one thing to a line of numbers, and short chains of those.

use std::mem::MaybeUninit;

use smallvec::SmallVec;

#[cfg(target_arch = "x86_64")]
use super::halves::{self, GROUP};
use super::minifloat::{Bf16, E4M3, E5M2, F16};
use super::numbers::{Exact, Flag, Number};
use crate::conversion::{Cast, Format};
use crate::dtype::{Dtype, F8E8M0};
use crate::host::{CACHE_LINE, Simd};
use crate::wide::Wide;

/// The numbers that go through a chain at a time, and so stay in the nearest cache.
pub const CHUNK: usize = 256;

/// Numbers at any address, and at a pitch in bytes.
#[derive(Clone, Copy)]
pub struct Line {
    pub start: *mut u8,
    pub pitch: isize,
}

impl Line {
    pub fn moved(self, bytes: isize) -> Self {
        Self { start: self.start.wrapping_offset(bytes), ..self }
    }

    pub fn skip(self, numbers: usize) -> Self {
        self.moved(numbers as isize * self.pitch)
    }
}

/// Room for a chunk of numbers of any type. It lies on the heap, since a thread's stack may be small.
pub struct Chunk(Box<MaybeUninit<Aligned>>);

#[repr(align(64))]
struct Aligned(#[expect(dead_code, reason = "lines point into it")] [u128; CHUNK]);

impl Default for Chunk {
    fn default() -> Self {
        Self(Box::new_uninit())
    }
}

impl Chunk {
    pub fn line(&mut self, of: Dtype) -> Line {
        Line { start: self.0.as_mut_ptr().cast(), pitch: of.size() as isize }
    }
}

/// Converts a count of numbers from the first line to the second. Both must be valid for that many.
type Pass = unsafe fn(Line, Line, usize, Simd);

/// Each pass reads what the one before it wrote, which is of the type beside that.
pub struct Chain {
    passes: SmallVec<[(Pass, Dtype); 4]>,
    /// The types at the ends, if a cast takes this many steps that it pays to make its lines dense,
    /// and so to have it vectorised.
    dense_ends: Option<[Dtype; 2]>,
    simd: Simd,
}

impl Chain {
    pub fn converting(Cast { from, to, overflows }: Cast, simd: Simd) -> Self {
        let swap = |format: Format| format.is_swapped.then(|| swapper(format.dtype));
        // An `f32` holds every narrower float, and its casts have the widest vectors.
        let is_narrow =
            matches!(from.dtype, Dtype::F16 | Dtype::Bf16 | Dtype::F8E4M3 | Dtype::F8E5M2);
        let detours = is_narrow && !matches!(to.dtype, Dtype::F32 | Dtype::F64);
        let detour = detours.then(|| (caster(from.dtype, Dtype::F32, false, simd), Dtype::F32));
        let held = if detours { Dtype::F32 } else { from.dtype };
        let last = (caster(held, to.dtype, overflows, simd), to.dtype);
        let passes = swap(from).into_iter().chain(detour).chain([last]).chain(swap(to)).collect();
        let ends = [from.dtype, to.dtype];
        let is_long = matches!(from.dtype, Dtype::F16 | Dtype::F8E4M3 | Dtype::F8E5M2)
            || matches!(to.dtype, Dtype::F16 | Dtype::Bf16 | Dtype::F8E4M3 | Dtype::F8E5M2);
        Self { passes, dense_ends: is_long.then_some(ends), simd }
    }

    /// From real numbers to [`Wide`] ones.
    pub fn widening(from: Format) -> Self {
        let swap = from.is_swapped.then(|| swapper(from.dtype));
        let passes = swap.into_iter().chain([(widener(from.dtype), Dtype::C128)]).collect();
        Self { passes, dense_ends: None, simd: Simd::Portable }
    }

    /// From [`Wide`] numbers to the nearest of any type.
    pub fn narrowing(to: Format, overflows: bool, simd: Simd) -> Self {
        let (first, held): (Pass, _) = match to.dtype {
            Dtype::I64 => (round_wide::<{ i64::MIN as i128 }, { i64::MAX as i128 }>, Dtype::I64),
            Dtype::U64 => (round_wide::<0, { u64::MAX as i128 }>, Dtype::U64),
            // SAFETY: the caller of the pass answers for the lines.
            whole if whole.is_integer() => (
                |src, dst, count, _| unsafe {
                    map(src, dst, count, |number: Wide| number.high.round_ties_even())
                },
                Dtype::F64,
            ),
            // SAFETY: as above.
            _ => (
                |src, dst, count, _| unsafe { map(src, dst, count, |number: Wide| number.high) },
                Dtype::F64,
            ),
        };
        let mut chain =
            Self::converting(Cast { from: Format::new(held, false), to, overflows }, simd);
        chain.passes.insert(0, (first, held));
        Self { dense_ends: None, ..chain }
    }

    /// Only reverses the bytes of each number.
    pub fn swapping(dtype: Dtype) -> Self {
        let passes = [swapper(dtype)].into_iter().collect();
        Self { passes, dense_ends: None, simd: Simd::Portable }
    }

    /// # Safety
    ///
    /// `count` numbers of each line must be valid to read and to write.
    #[inline]
    pub unsafe fn run(&self, src: Line, dst: Line, count: usize, chunks: &mut [Chunk; 2]) {
        // SAFETY: the caller's promise carries over.
        unsafe { self.run_rows([src, dst], count, (1, [0; 2]), chunks) }
    }

    /// The same for `rows` lines on each side, at these distances in bytes.
    #[inline]
    pub unsafe fn run_rows(
        &self,
        [src, dst]: [Line; 2],
        count: usize,
        (rows, [from, to]): (usize, [isize; 2]),
        chunks: &mut [Chunk; 2],
    ) {
        let [gather, scatter] = [(0, src), (1, dst)].map(|(end, line)| {
            let dtype = self.dense_ends?[end];
            (line.pitch != dtype.size() as isize).then(|| mover(dtype))
        });
        let mut before = gather.iter().chain(&self.passes).chain(&scatter);
        let &(last, _) = before.next_back().expect("a chain has a pass");
        let lines = (0..rows as isize).map(|row| (src.moved(row * from), dst.moved(row * to)));
        if before.clone().next().is_none() {
            // SAFETY: the caller's promise carries over.
            return lines.for_each(|(src, dst)| unsafe { last(src, dst, count, self.simd) });
        }
        for (src, dst) in lines {
            for first in (0..count).step_by(CHUNK) {
                let (mut line, count) = (src.skip(first), CHUNK.min(count - first));
                // SAFETY: the same, and a chunk has room for what a pass writes.
                unsafe {
                    for (k, &(pass, dtype)) in before.clone().enumerate() {
                        let next = chunks[k % 2].line(dtype);
                        pass(std::mem::replace(&mut line, next), next, count, self.simd);
                    }
                    last(line, dst.skip(first), count, self.simd);
                }
            }
        }
    }
}

#[inline(always)]
unsafe fn map<S, D>(src: Line, dst: Line, count: usize, change: impl Fn(S) -> D) {
    let along = |[from, to]: [isize; 2]| {
        for k in 0..count as isize {
            // SAFETY: the caller answers for the lines.
            unsafe {
                let number = src.start.offset(k * from).cast::<S>().read_unaligned();
                dst.start.offset(k * to).cast::<D>().write_unaligned(change(number));
            }
        }
    };
    // With constant pitches the loop is vectorised.
    let dense = [size_of::<S>() as isize, size_of::<D>() as isize];
    if [src.pitch, dst.pitch] == dense { along(dense) } else { along([src.pitch, dst.pitch]) }
}

unsafe fn cast<S: Number, D: Number>(src: Line, dst: Line, count: usize, _: Simd) {
    // SAFETY: the caller's promise carries over.
    unsafe { map(src, dst, count, |number: S| D::of_parts(number.parts())) }
}

/// Numbers go to and from `f32` and `f64` whenever they are scaled, so those casts have wider vectors
/// too.
unsafe fn cast_widely<S: Number, D: Number>(src: Line, dst: Line, count: usize, simd: Simd) {
    // A store that straddles two cache lines takes twice as long, which pays for a short loop before a long one.
    let to_a_line = dst.start.addr().wrapping_neg() % CACHE_LINE / size_of::<D>();
    let head = if count > CHUNK { to_a_line } else { 0 };
    // SAFETY: the caller's promise carries over.
    unsafe {
        cast::<S, D>(src, dst, head, simd);
        let (src, dst) = (src.skip(head), dst.skip(head));
        simd.vectorise_widely(
            #[inline(always)]
            move || map(src, dst, count - head, |number: S| D::of_parts(number.parts())),
        );
    }
}

unsafe fn widen<S: Number>(src: Line, dst: Line, count: usize, _: Simd) {
    let exactly = |number: S| match number.parts()[0] {
        Exact::Signed(whole) => Wide::of_integer(whole.into()),
        Exact::Unsigned(whole) => Wide::of_integer(whole.into()),
        Exact::Single(float) => f64::from(float).into(),
        Exact::Double(float) => float.into(),
    };
    // SAFETY: the caller's promise carries over.
    unsafe { map(src, dst, count, exactly) }
}

/// To the integers of 64 bits that have this range.
unsafe fn round_wide<const LEAST: i128, const MOST: i128>(
    src: Line,
    dst: Line,
    count: usize,
    _: Simd,
) {
    // SAFETY: the caller's promise carries over.
    unsafe {
        map(src, dst, count, |number: Wide| number.nearest_integer().clamp(LEAST, MOST) as u64)
    }
}

/// A cast from `f16`, between dense lines.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,f16c")]
unsafe fn widen_halves<D: Number>(src: Line, dst: Line, count: usize, simd: Simd) {
    let whole = count - count % GROUP;
    // SAFETY: the caller's promise carries over.
    unsafe {
        for first in (0..whole).step_by(GROUP) {
            let halves = src.start.cast::<u16>().add(first).cast::<[u16; GROUP]>().read_unaligned();
            let numbers = dst.start.cast::<D>().add(first).cast::<[D; GROUP]>();
            numbers.write_unaligned(halves::widen(halves));
        }
        cast::<F16<true>, D>(src.skip(whole), dst.skip(whole), count - whole, simd);
    }
}

/// The same to `f16`.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,f16c")]
unsafe fn round_to_halves<S: Number>(src: Line, dst: Line, count: usize, simd: Simd) {
    let whole = count - count % GROUP;
    // SAFETY: the caller's promise carries over.
    unsafe {
        for first in (0..whole).step_by(GROUP) {
            let numbers = src.start.cast::<S>().add(first).cast::<[S; GROUP]>().read_unaligned();
            let halves = dst.start.cast::<u16>().add(first).cast::<[u16; GROUP]>();
            halves.write_unaligned(halves::round(numbers));
        }
        cast::<S, F16<true>>(src.skip(whole), dst.skip(whole), count - whole, simd);
    }
}

macro_rules! with_type {
    ($dtype:expr, $name:ident => $body:expr) => {
        with_type!(
            $dtype, $name, $body,
            U8 u8, U16 u16, U32 u32, U64 u64, I8 i8, I16 i16, I32 i32, I64 i64,
            F16 F16<true>, Bf16 Bf16, F32 f32, F64 f64, Bool Flag,
            F8E4M3 E4M3<false>, F8E5M2 E5M2<false>, F8E8M0 F8E8M0, C64 [f32; 2], C128 [f64; 2]
        )
    };
    ($dtype:expr, $name:ident, $body:expr, $($variant:ident $type:ty),*) => {
        match $dtype { $(Dtype::$variant => { type $name = $type; $body })* }
    };
}

fn caster(from: Dtype, to: Dtype, overflows: bool, _simd: Simd) -> Pass {
    #[cfg(target_arch = "x86_64")]
    match (from, to) {
        _ if _simd.min(Simd::best()) < Simd::Avx2 || overflows => {}
        (Dtype::F16, Dtype::F32) => return widen_halves::<f32>,
        (Dtype::F16, Dtype::F64) => return widen_halves::<f64>,
        (_, Dtype::F16) => return with_type!(from, S => round_to_halves::<S>),
        _ => {}
    }
    with_type!(from, S => match to {
        Dtype::F32 => cast_widely::<S, f32>,
        Dtype::F64 => cast_widely::<S, f64>,
        _ if from == Dtype::F32 && !overflows => with_type!(to, D => cast_widely::<f32, D>),
        _ if from == Dtype::F64 && !overflows => with_type!(to, D => cast_widely::<f64, D>),
        Dtype::F8E4M3 if overflows => cast::<S, E4M3<true>>,
        Dtype::F8E5M2 if overflows => cast::<S, E5M2<true>>,
        _ => with_type!(to, D => cast::<S, D>),
    })
}

fn widener(from: Dtype) -> Pass {
    with_type!(from, S => widen::<S>)
}

fn mover(dtype: Dtype) -> (Pass, Dtype) {
    unsafe fn moved<const BYTES: usize>(src: Line, dst: Line, count: usize, _: Simd) {
        // SAFETY: the caller's promise carries over.
        unsafe { map(src, dst, count, |bytes: [u8; BYTES]| bytes) }
    }
    let by_size: [Pass; _] = [moved::<1>, moved::<2>, moved::<4>, moved::<8>, moved::<16>];
    (by_size[dtype.size().ilog2() as usize], dtype)
}

fn swapper(dtype: Dtype) -> (Pass, Dtype) {
    macro_rules! swap {
        ($part:ty, $parts:literal) => {
            // SAFETY: the caller of the pass answers for the lines.
            |src, dst, count, _| unsafe {
                map(src, dst, count, |parts: [$part; $parts]| parts.map(<$part>::swap_bytes))
            }
        };
    }
    let pass: Pass = match (dtype.size(), dtype.is_complex()) {
        (2, _) => swap!(u16, 1),
        (4, _) => swap!(u32, 1),
        (8, false) => swap!(u64, 1),
        (8, true) => swap!(u32, 2),
        (16, _) => swap!(u64, 2),
        _ => unreachable!("one byte has no order"),
    };
    (pass, dtype)
}
