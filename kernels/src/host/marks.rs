//! Functions of typed items, as markers of columns.

use std::marker::PhantomData;
use std::ops::Range;

use super::column::{BLOCK, Items, Of, blocks};
use super::simd::Simd;
use crate::operand::Column;

/// The host's twin of a marker's function.
pub trait Marking: Sync {
    /// Fills a mask for each block of 64 positions of a range that is not empty.
    ///
    /// # Safety
    ///
    /// The column must hold valid items of the host, of the type that the function takes, which
    /// nothing else is writing.
    unsafe fn mark(&self, column: &Column<u64>, range: Range<usize>, simd: Simd, masks: &mut [u64]);
}

/// Marks the items that pass a predicate.
pub struct Passing<T, F>(F, PhantomData<fn(T)>);

/// Marks the items that start a run, by an equality.
pub struct Heads<T, F>(F, PhantomData<fn(T)>);

impl<T, F: Fn(T) -> bool> Passing<T, F> {
    /// By this predicate.
    pub fn new(passes: F) -> Self {
        Self(passes, PhantomData)
    }
}

impl<T, F: Fn(T, T) -> bool> Heads<T, F> {
    /// By this equality of an item's predecessor and the item.
    pub fn new(equal: F) -> Self {
        Self(equal, PhantomData)
    }
}

impl<T: Copy, F: Fn(T) -> bool + Sync> Marking for Passing<T, F> {
    unsafe fn mark(
        &self,
        column: &Column<u64>,
        range: Range<usize>,
        simd: Simd,
        masks: &mut [u64],
    ) {
        assert!(range.end <= column.len);
        // SAFETY: the caller answers for the column, and the range is in it.
        unsafe {
            marking(Items::typed(*column), range, simd, masks, |items, k| self.0(items.read(k)))
        }
    }
}

impl<T: Copy, F: Fn(T, T) -> bool + Sync> Marking for Heads<T, F> {
    unsafe fn mark(
        &self,
        column: &Column<u64>,
        mut range: Range<usize>,
        simd: Simd,
        mut masks: &mut [u64],
    ) {
        assert!(range.end <= column.len);
        // SAFETY: the caller answers for the column. The range is in it, and so is an item before
        // each but the first.
        unsafe {
            let items = Items::typed(*column);
            let differs = |items: Items<Of<T>>, k| !self.0(items.read(k - 1), items.read(k));
            if range.start == 0 {
                range.start = range.end.min(BLOCK);
                masks[0] = mask(1..range.start, |k| differs(items, k)) << 1 | 1;
                masks = &mut masks[1..];
            }
            marking(items, range, simd, masks, differs);
        }
    }
}

/// Whole blocks of a dense column are compiled apart, and so for vectors.
#[inline(always)]
fn marking<T: Copy>(
    items: Items<Of<T>>,
    range: Range<usize>,
    simd: Simd,
    masks: &mut [u64],
    is_set: impl Fn(Items<Of<T>>, usize) -> bool,
) {
    let (whole, others) =
        masks.split_at_mut(if items.is_dense() { range.len() / BLOCK } else { 0 });
    for (own, block) in others.iter_mut().zip(blocks(range.start + whole.len() * BLOCK..range.end))
    {
        *own = mask(block, |k| is_set(items, k));
    }
    simd.vectorise(
        #[inline(always)]
        move || {
            for (number, own) in whole.iter_mut().enumerate() {
                let first = range.start + number * BLOCK;
                *own = mask(first..first + BLOCK, |k| is_set(items.as_dense(), k));
            }
        },
    );
}

/// A bit for each index of a block. Bytes are filled first, because that loop is vectorised.
#[inline(always)]
fn mask(block: Range<usize>, is_set: impl Fn(usize) -> bool) -> u64 {
    let mut flags = [0_u8; BLOCK];
    for (k, flag) in flags[..block.end - block.start].iter_mut().enumerate() {
        *flag = is_set(block.start + k).into();
    }
    let (words, _) = flags.as_chunks::<8>();
    if words.iter().fold(0, |any, &word| any | u64::from_ne_bytes(word)) == 0 {
        return 0;
    }
    // The product gathers the low bit of each byte into the top byte.
    words.iter().rfold(0, |mask, &word| {
        mask << 8 | u64::from_le_bytes(word).wrapping_mul(0x0102_0408_1020_4080) >> 56
    })
}
