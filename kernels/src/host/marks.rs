//! Functions of typed items, as markers of columns.

use std::marker::PhantomData;
use std::ops::Range;

use super::column::{BLOCK, Items, Of};
use super::simd::Simd;
use crate::operand::Column;

/// The host's twin of a marker's function. Each method needs a column of valid items of the host,
/// of the type that the function takes, which nothing else is writing.
#[expect(clippy::missing_safety_doc, reason = "the trait states the one condition")]
pub trait Marking: Sync {
    /// A bit for each position of a block of up to 64.
    unsafe fn mark(&self, column: &Column<u64>, block: Range<usize>, simd: Simd) -> u64;

    /// Whether one position is marked.
    unsafe fn marks(&self, column: &Column<u64>, position: usize) -> bool;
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
    unsafe fn mark(&self, column: &Column<u64>, block: Range<usize>, simd: Simd) -> u64 {
        assert!(block.end <= column.len);
        // SAFETY: the caller answers for the column, and the block is in it.
        unsafe { marking(Items::typed(*column), block, simd, |items, k| self.0(items.read(k))) }
    }

    unsafe fn marks(&self, column: &Column<u64>, position: usize) -> bool {
        // SAFETY: the caller answers for the column.
        self.0(unsafe { Items::typed(*column) }.get(position))
    }
}

impl<T: Copy, F: Fn(T, T) -> bool + Sync> Marking for Heads<T, F> {
    unsafe fn mark(&self, column: &Column<u64>, block: Range<usize>, simd: Simd) -> u64 {
        assert!(block.end <= column.len);
        let is_first = block.start == 0;
        let later = block.start + usize::from(is_first)..block.end;
        // SAFETY: the caller answers for the column. The block is in it, and so is an item before
        // each but the first.
        let differ = unsafe {
            let differs = |items: Items<Of<T>>, k| !self.0(items.read(k - 1), items.read(k));
            marking(Items::typed(*column), later, simd, differs)
        };
        if is_first { differ << 1 | 1 } else { differ }
    }

    unsafe fn marks(&self, column: &Column<u64>, position: usize) -> bool {
        // SAFETY: the caller answers for the column.
        let items = unsafe { Items::typed(*column) };
        position == 0 || !self.0(items.get(position - 1), items.get(position))
    }
}

/// Whole blocks of a dense column are compiled apart, and so for vectors.
#[inline(always)]
fn marking<T: Copy>(
    items: Items<Of<T>>,
    block: Range<usize>,
    simd: Simd,
    is_set: impl Fn(Items<Of<T>>, usize) -> bool,
) -> u64 {
    if block.len() < BLOCK || !items.is_dense() {
        return mask(block, |k| is_set(items, k));
    }
    simd.vectorise(
        #[inline(always)]
        move || mask(block.start..block.start + BLOCK, |k| is_set(items.as_dense(), k)),
    )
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
