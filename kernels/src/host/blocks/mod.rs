//! The passes over numbers in blocks. Each goes through segments of the first axis, which it holds in a
//! buffer that stays in the cache.

mod scales;
mod storage;
mod sums;
mod walk;

use std::ops::Range;
use std::ptr::with_exposed_provenance_mut;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use bytemuck::cast_slice_mut;

use self::scales::{ScaleLines, divide, magnitude_bits};
use self::storage::{CacheLine, Staging, Storage, dense, type_between};
pub use self::sums::gather_sum;
use self::walk::{Segment, Walk};
use super::{Simd, Threads};
use crate::blocks::{Axis, BESIDE, Blocks, DST, Pass, SCALES, SRC, Stored};
use crate::dtype::Dtype;
use crate::operand::Addresses;

/// Runs a pass in segments of up to `length` indices. That is even, and for the fused pass whole blocks,
/// of which only the first axis then has any.
///
/// # Safety
///
/// The operands must lie at these addresses of the host, and nothing else may use those that the pass
/// writes.
pub unsafe fn run_blocks(
    work: &Blocks,
    length: usize,
    at: &Addresses<'_>,
    threads: Threads,
    simd: Simd,
) {
    let (first, rows) = (work.axes[0], work.axes.get(1));
    let has_tall_blocks = work.pass == Pass::Maxima && rows.is_some_and(|rows| rows.block > 1);
    let goes_down = has_tall_blocks || first.strides[SRC].unsigned_abs() > 1;
    let shares_bytes = matches!(work.dst.stored, Stored::Nibble(_))
        && work.pass != Pass::Scales
        && (first.strides[DST] != 1 || first.extent % 2 == 1);
    let threads =
        if shares_bytes { 1 } else { threads.count(work.count().saturating_mul(size_of::<f32>())) };
    // SAFETY: the caller's promise carries over, and segments write apart.
    Walk { axes: &work.axes, length, goes_down }.share(threads, |segments| unsafe {
        let mut worker = Worker::new(work, length.min(first.extent), at, simd);
        let mut segments = segments.peekable();
        while let Some(segment) = segments.next() {
            worker.run(&segment, segments.peek());
        }
        worker.publish_maxima();
    });
}

/// Cuts a segment into parts that have about as many cache lines as a core can wait for at once.
fn parts(count: usize) -> impl Iterator<Item = Range<usize>> {
    const LENGTH: usize = 512;
    (0..count).step_by(LENGTH).map(move |first| first..count.min(first + LENGTH))
}

/// Shows `visit` the numbers of each block of a segment, with that block's value. It has plain loops, since
/// a closure that is not inlined would lose the caller's instruction set.
#[inline(always)]
fn for_each_block(
    numbers: &mut [f32],
    (head, block): (usize, usize),
    values: &mut [u32],
    visit: impl Fn(&mut [f32], &mut u32),
) {
    /// With a constant length, a short block is a vector or two and no loop.
    #[inline(always)]
    fn of_length<const LENGTH: usize>(
        numbers: &mut [f32],
        values: &mut [u32],
        visit: impl Fn(&mut [f32], &mut u32),
    ) {
        let (whole, rest) = numbers.as_chunks_mut::<LENGTH>();
        let (values, last) = values.split_at_mut(whole.len());
        for (numbers, value) in whole.iter_mut().zip(values) {
            // Otherwise the compiler gives each lane a block, and gathers its numbers at a quarter of the speed.
            let numbers = if LENGTH > 1 { std::hint::black_box(numbers) } else { numbers };
            visit(numbers, value);
        }
        if let [value] = last {
            visit(rest, value);
        }
    }

    let (partial, whole) = numbers.split_at_mut(head % block);
    let (first, values) = values.split_at_mut(partial.len().min(1));
    if let [value] = first {
        visit(partial, value);
    }
    match block {
        1 => of_length::<1>(whole, values, visit),
        16 => of_length::<16>(whole, values, visit),
        32 => of_length::<32>(whole, values, visit),
        _ => {
            for (numbers, value) in whole.chunks_mut(block).zip(values) {
                visit(numbers, value);
            }
        }
    }
}

/// What one thread works with.
struct Worker<'a> {
    work: &'a Blocks,
    axis: Axis,
    src: Storage,
    dst: Storage,
    scales: ScaleLines<'a>,
    beside: *mut u32,
    /// The type of the segment's numbers, which is `f32` unless the pass only casts.
    working: Dtype,
    numbers: Vec<CacheLine>,
    /// The bits of an `f32` for each block of the segment.
    values: Vec<u32>,
    /// In a pass for maxima, the place of the first of those. They collect all segments that start there.
    collecting: isize,
    staging: Staging,
    simd: Simd,
}

impl<'a> Worker<'a> {
    unsafe fn new(work: &'a Blocks, length: usize, at: &Addresses<'_>, simd: Simd) -> Self {
        let axis = work.axes[0];
        let working = match work.pass {
            Pass::Cast => type_between(work.src.stored, work.dst.stored),
            _ => Dtype::F32,
        };
        Self {
            work,
            axis,
            src: Storage::new(&work.src, (axis.strides[SRC], false), working, at, simd),
            dst: Storage::new(&work.dst, (axis.strides[DST], true), working, at, simd),
            // SAFETY: the caller answers for the operands.
            scales: unsafe { ScaleLines::new(work, at, simd) },
            beside: with_exposed_provenance_mut(at.of(work.beside.unwrap_or_default()) as usize),
            working,
            numbers: CacheLine::room_for(length),
            values: Vec::new(),
            collecting: 0,
            staging: Staging::default(),
            simd,
        }
    }

    /// This and the methods below need the segment to be one of the pass, under the conditions of
    /// [`run_blocks`].
    ///
    /// Memory would idle while a segment is worked on in the cache. So reading its source prefetches its
    /// destination, and writing that prefetches the source of the `next` segment. A pass for maxima writes
    /// nothing, and so prefetches that source at once.
    unsafe fn run(&mut self, segment: &Segment, next: Option<&Segment>) {
        let (Segment { places, count, blocks, .. }, pass) = (*segment, self.work.pass);
        // SAFETY: the caller's promise carries over, and the buffer holds a segment of any type.
        unsafe {
            if pass == Pass::Scales {
                self.load_beside(segment);
                return self.store_scales(segment);
            }
            let buffer = dense(&mut self.numbers, self.working);
            for part in parts(count) {
                match (pass, next) {
                    (Pass::Maxima, Some(next)) => self.src.prefetch(next.places[SRC], &part),
                    (Pass::Maxima, None) => {}
                    _ => self.dst.prefetch(places[DST], &part),
                }
                let place = self.src.moved(places[SRC], part.start);
                self.src.read(place, part.len(), buffer.skip(part.start), &mut self.staging);
            }
            match pass {
                Pass::Maxima => {
                    if (self.collecting, self.values.len()) != (places[BESIDE], blocks) {
                        self.publish_maxima();
                        self.collecting = places[BESIDE];
                        self.clear_values(blocks);
                    }
                    return self.raise_maxima(segment);
                }
                Pass::Fused => {
                    self.clear_values(blocks);
                    self.raise_maxima(segment);
                    self.store_scales(segment);
                    self.quantize(segment);
                }
                Pass::Quantize => self.quantize(segment),
                Pass::Dequantize => self.dequantize(segment),
                Pass::Cast | Pass::Scales => {}
            }
            let saturates = pass != Pass::Cast || !self.work.src.stored.is_whole();
            let buffer = dense(&mut self.numbers, self.working);
            for part in parts(count) {
                next.inspect(|next| self.src.prefetch(next.places[SRC], &part));
                let line = (self.dst.moved(places[DST], part.start), part.len());
                self.dst.write(line, (buffer.skip(part.start), saturates), &mut self.staging);
            }
        }
    }

    fn clear_values(&mut self, blocks: usize) {
        self.values.clear();
        self.values.resize(blocks, 0);
    }

    #[inline(always)]
    fn for_each_block(&mut self, segment: &Segment, visit: impl Fn(&mut [f32], &mut u32)) {
        let numbers = &mut cast_slice_mut(&mut self.numbers)[..segment.count];
        let (lengths, values) = ((segment.head, self.axis.block), &mut self.values[..]);
        self.simd.vectorise_widely(
            #[inline(always)]
            move || for_each_block(numbers, lengths, values, visit),
        );
    }

    fn raise_maxima(&mut self, segment: &Segment) {
        self.for_each_block(
            segment,
            #[inline(always)]
            |numbers, maximum| {
                *maximum = numbers.iter().fold(*maximum, |most, &it| most.max(magnitude_bits(it)));
            },
        );
    }

    /// Raises the maxima in memory to those that this thread has collected.
    unsafe fn publish_maxima(&mut self) {
        if self.work.pass != Pass::Maxima {
            return;
        }
        for (k, &bits) in self.values.iter().enumerate() {
            let place = self.collecting + k as isize * self.axis.strides[BESIDE];
            // SAFETY: it is a block's maximum, which all threads use as an atomic.
            let maximum = unsafe { AtomicU32::from_ptr(self.beside.offset(place)) };
            let bits = if f32::from_bits(bits).is_nan() { f32::NAN.to_bits() } else { bits };
            if maximum.load(Relaxed) < bits {
                maximum.fetch_max(bits, Relaxed);
            }
        }
    }

    unsafe fn load_beside(&mut self, segment: &Segment) {
        let (first, stride) =
            (self.beside.wrapping_offset(segment.places[BESIDE]), self.axis.strides[BESIDE]);
        self.values.clear();
        // SAFETY: each block has one.
        self.values.extend(
            (0..segment.blocks as isize).map(|k| unsafe { first.offset(k * stride).read() }),
        );
    }

    /// The values must be the blocks' maxima.
    unsafe fn store_scales(&mut self, segment: &Segment) {
        self.scales.make(&mut self.values);
        // SAFETY: each block has one.
        unsafe {
            self.scales.transfer(segment.places[SCALES], &mut self.values, true, &mut self.staging)
        };
    }

    unsafe fn load_scales(&mut self, segment: &Segment) {
        self.values.resize(segment.blocks, 0);
        // SAFETY: each block has one.
        unsafe {
            self.scales.transfer(segment.places[SCALES], &mut self.values, false, &mut self.staging)
        };
    }

    /// Leaves it to the destination's cast to round a float.
    unsafe fn quantize(&mut self, segment: &Segment) {
        // SAFETY: the caller's promise carries over.
        unsafe { self.load_scales(segment) };
        let (stored, global) = (self.work.dst.stored, self.scales.global_scale);
        let largest = stored.largest().expect("the destination is of a type to quantise to");
        let is_whole = stored.is_whole();
        let multiplies = self.simd.has_fused_multiply_add();
        self.for_each_block(
            segment,
            #[inline(always)]
            move |numbers, &mut scale| {
                divide(numbers, f32::from_bits(scale) * global, largest, (multiplies, is_whole))
            },
        );
    }

    unsafe fn dequantize(&mut self, segment: &Segment) {
        if self.work.beside.is_some() {
            // SAFETY: the caller's promise carries over.
            unsafe { self.load_beside(segment) };
            self.for_each_block(
                segment,
                #[inline(always)]
                |numbers, &mut zero| numbers.iter_mut().for_each(|it| *it -= f32::from_bits(zero)),
            );
        }
        // SAFETY: as above.
        unsafe { self.load_scales(segment) };
        let global = self.scales.global_scale;
        self.for_each_block(
            segment,
            #[inline(always)]
            move |numbers, &mut scale| {
                let scale = f32::from_bits(scale) * global;
                numbers.iter_mut().for_each(|number| *number *= scale);
            },
        );
    }
}
