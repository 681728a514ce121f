//! Weighted sums of gathered rows. The twin is `gather_sum.cuh`.

use std::ops::{AddAssign, Mul};

use super::storage::{Staging, Storage, dense};
use super::walk::{Segment, Walk};
use crate::blocks::{BESIDE, DST, SCALES, SRC};
use crate::dtype::Dtype;
use crate::host::{Simd, Threads};
use crate::operand::Addresses;
use crate::routing::{Entries, GatherSum};

/// Goes through segments of up to `length` numbers. The first axis must lie within a row.
///
/// # Safety
///
/// The operands must lie at these addresses of the host, and nothing else may use the destination.
pub unsafe fn gather_sum(
    work: &GatherSum,
    length: usize,
    at: &Addresses<'_>,
    threads: Threads,
    simd: Simd,
) {
    let bytes =
        work.count().saturating_mul(work.terms.count.max(1)).saturating_mul(size_of::<f32>());
    let sum = if work.real() == Dtype::F64 { sum::<f64> } else { sum::<f32> };
    let (walk, length) =
        (Walk { axes: &work.axes, length, goes_down: false }, length.min(work.axes[0].extent));
    // SAFETY: the caller's promise carries over, and segments write apart.
    walk.share(threads.count(bytes), |segments| unsafe { sum(work, length, segments, at, simd) });
}

unsafe fn sum<Real: Copy + From<u8> + AddAssign + Mul<Output = Real>>(
    work: &GatherSum,
    length: usize,
    segments: &mut dyn Iterator<Item = Segment>,
    at: &Addresses<'_>,
    simd: Simd,
) {
    let (real, strides, Entries { lookup, count: terms, stride }) =
        (work.real(), work.axes[0].strides, &work.terms);
    let src = Storage::new(&work.src, (strides[SRC], false), real, at, simd);
    let dst = Storage::new(&work.dst, (strides[DST], true), real, at, simd);
    let given =
        work.weights.map(|(side, stride)| Storage::new(&side, (stride, false), real, at, simd));
    let (mut entries, mut weights) = (vec![0; *terms], vec![Real::from(1); *terms]);
    let [mut sums, mut numbers] = [(); 2].map(|()| vec![Real::from(0); length]);
    let staging = &mut Staging::default();
    for Segment { places, count, .. } in segments {
        let (sums, numbers) = (&mut sums[..count], &mut numbers[..count]);
        sums.fill(Real::from(0));
        // SAFETY: the caller answers for the operands, and each buffer has room for what it gets.
        unsafe {
            lookup.read(
                at.of(lookup.entries + places[BESIDE] * lookup.entry_bytes as isize),
                *stride,
                &mut entries,
            );
            if let Some(given) = &given {
                given.read(places[SCALES], *terms, dense(&mut weights, real), staging);
            }
            for (&row, &weight) in
                entries.iter().zip(&weights).filter(|(row, _)| **row < lookup.rows as u64)
            {
                src.read(
                    places[SRC] + row as isize * work.row_stride,
                    count,
                    dense(numbers, real),
                    staging,
                );
                simd.vectorise_widely(
                    #[inline(always)]
                    || {
                        sums.iter_mut()
                            .zip(&*numbers)
                            .for_each(|(sum, &number)| *sum += weight * number)
                    },
                );
            }
            dst.write((places[DST], count), (dense(sums, real), true), staging);
        }
    }
}
