//! The lines of a scan, with their types.

use std::ops::Range;

use restride_layout::{Dimension, PerDim, ZipDim};

use super::accumulators::Accumulator;
use super::steps::Rule;
use super::surroundings::Surroundings;
use crate::gpu::Scan;
use crate::host::column::{Items, Of};
use crate::instance::Start;
use crate::operand::Column;

/// The offsets of keys, values and output from those of the first line.
pub type Offsets = [isize; 3];

/// Making one is the promise that a scan's memory may be used.
pub struct Lines<'a, A: Accumulator> {
    pub rule: Rule<'a, A>,
    pub work: &'a Scan,
    pub around: Surroundings<'a>,
    first: [Column<u64>; 3],
}

/// Some items of a scan's input, and as many of its output.
#[derive(Clone, Copy)]
pub struct Line<T> {
    pub keys: Column<u64>,
    pub values: Items<Of<T>>,
    pub output: Items<Of<T>>,
}

impl<'a, A: Accumulator> Lines<'a, A> {
    /// # Safety
    ///
    /// As for [`Folding`](super::Folding).
    pub unsafe fn new(accumulator: &'a A, work: &'a Scan, around: Surroundings<'a>) -> Self {
        let (start, at) = (work.recipe.segments.start, around.at);
        let bytes = &work.recipe.initial[..size_of::<A::Item>()];
        // SAFETY: the caller answers for the initial value.
        let initial = || A::enter(unsafe { bytes.as_ptr().cast::<A::Item>().read_unaligned() });
        let initial = (start != Start::Inclusive).then(initial);
        Self {
            rule: Rule { accumulator, initial, is_exclusive: start == Start::Exclusive },
            work,
            around,
            first: [at.column(work.keys), at.column(work.values), at.column(work.output)],
        }
    }

    /// The threads that the work keeps busy.
    pub fn threads(&self) -> usize {
        self.around.threads.count(self.work.item_count().saturating_mul(size_of::<A::Item>()))
    }

    /// # Safety
    ///
    /// A line must start there, and only one thread may write each of its items.
    #[inline(always)]
    pub unsafe fn line(&self, offsets: Offsets) -> Line<A::Item> {
        // SAFETY: the caller's promise carries over.
        unsafe { self.through(offsets, self.work.along()) }
    }

    /// The items that lie along any dimension from there.
    ///
    /// # Safety
    ///
    /// They must all be the scan's, and only one thread may write each.
    #[inline(always)]
    pub unsafe fn through(&self, offsets: Offsets, dim: ZipDim<3>) -> Line<A::Item> {
        let column = |k: usize| {
            let origin = self.first[k].origin.wrapping_add_signed(offsets[k] as i64);
            Column { origin, len: dim.extent, stride: dim.strides[k], item: self.first[k].item }
        };
        // SAFETY: the caller answers for the items, and the maker of this for their memory.
        let [values, output] = unsafe { [Items::typed(column(1)), Items::typed(column(2))] };
        Line { keys: column(0), values, output }
    }

    /// Fills a mask for each block of a line's range, with the items at which its keys change.
    #[inline]
    pub fn mark(&self, line: &Line<A::Item>, range: Range<usize>, masks: &mut [u64]) {
        let equality = self.around.equality.expect("only keys are marked");
        // SAFETY: the maker of the line answers for its keys.
        unsafe { equality.mark(&line.keys, range, self.around.simd, masks) }
    }
}

/// Calls `visit` with the offsets of some indices of a box, whose first dimension is the fastest.
#[inline(always)]
pub fn for_each_start(dims: &[ZipDim<3>], numbers: Range<usize>, mut visit: impl FnMut(Offsets)) {
    let (mut index, mut offsets, mut rest) = (PerDim::new(), [0; 3], numbers.start);
    for dim in dims {
        index.push(rest % dim.extent);
        offsets = dim.advance(offsets, (rest % dim.extent) as isize);
        rest /= dim.extent;
    }
    let index = &mut index[..];
    for _ in numbers {
        visit(offsets);
        for (place, dim) in index.iter_mut().zip(dims) {
            *place += 1;
            if *place < dim.extent {
                offsets = dim.advance(offsets, 1);
                break;
            }
            (*place, offsets) = (0, dim.advance(offsets, 1 - dim.extent as isize));
        }
    }
}
