//! Typed access to a column of the host.

use std::marker::PhantomData;
use std::ops::Range;
use std::ptr::with_exposed_provenance_mut;

use super::Simd;
use crate::Column;

/// A column whose items may be read, and written if it is an output.
#[derive(Clone, Copy)]
pub struct Items<T> {
    column: Column,
    item: PhantomData<T>,
}

impl<T: Copy> Items<T> {
    /// # Safety
    ///
    /// While this is used, the column must hold valid `T`s of the host that nothing else writes. If
    /// it is given to a kernel as an output, they must be writable and nothing else may read them.
    pub unsafe fn new(column: Column) -> Self {
        Self { column, item: PhantomData }
    }

    /// The number of items.
    #[expect(clippy::len_without_is_empty, reason = "no kernel asks")]
    pub fn len(self) -> usize {
        self.column.len
    }

    fn pointer(self, index: usize) -> *mut T {
        let origin = with_exposed_provenance_mut::<T>(self.column.origin as usize);
        origin.wrapping_byte_offset(index as isize * self.column.stride)
    }

    /// An item, which must exist.
    pub fn get(self, index: usize) -> T {
        assert!(index < self.len());
        // SAFETY: the item is in the column.
        unsafe { self.read(index) }
    }

    /// An output that is too short loses its tail.
    pub fn put(self, index: usize, item: T) {
        if index < self.len() {
            // SAFETY: the item is in the column, which is an output.
            unsafe { self.write(index, item) }
        }
    }

    /// `work` is compiled twice, so that it has a constant stride where the column is dense.
    #[inline(always)]
    pub(super) fn specialized<R>(self, mut work: impl FnMut(Self) -> R) -> R {
        if self.is_dense() { work(self.as_dense()) } else { work(self) }
    }

    /// The same for two columns, where both are dense.
    #[inline(always)]
    pub(super) fn specialized_with<R>(self, other: Self, work: impl Fn((Self, Self)) -> R) -> R {
        match self.is_dense() && other.is_dense() {
            true => work((self.as_dense(), other.as_dense())),
            false => work((self, other)),
        }
    }

    fn is_dense(self) -> bool {
        self.column.stride == size_of::<T>() as isize
    }

    /// A dense column, whose stride the compiler knows.
    fn as_dense(self) -> Self {
        Self { column: Column { stride: size_of::<T>() as isize, ..self.column }, ..self }
    }

    /// [`Items::get`] without its check.
    ///
    /// # Safety
    ///
    /// The item must exist.
    #[inline(always)]
    pub(super) unsafe fn read(self, index: usize) -> T {
        // SAFETY: the caller answers for the index.
        unsafe { self.pointer(index).read_unaligned() }
    }

    /// [`Items::put`] for an index that is known to exist.
    #[inline(always)]
    pub(super) unsafe fn write(self, index: usize, item: T) {
        // SAFETY: the caller answers for the index.
        unsafe { self.pointer(index).write_unaligned(item) }
    }

    /// [`Items::put`] for each item of a block of `from`, which may be this column further on.
    #[inline(always)]
    pub(super) fn put_block(self, index: usize, from: Self, first: usize) {
        if self.is_dense()
            && from.is_dense()
            && index + BLOCK <= self.len()
            && first + BLOCK <= from.len()
        {
            let (from, to) = (from.pointer(first).cast::<u8>(), self.pointer(index).cast::<u8>());
            // SAFETY: each column has the block.
            unsafe { to.copy_from(from, BLOCK * size_of::<T>()) }
        } else {
            (0..BLOCK).for_each(|k| self.put(index + k, from.get(first + k)));
        }
    }

    /// Whether the two start at one address, as an output does that replaces its input.
    pub fn starts_as(self, other: Self) -> bool {
        self.column.origin == other.column.origin
    }

    /// Marks the items of a block that pass.
    #[inline]
    pub fn passing(self, block: Range<usize>, simd: Simd, passes: impl Fn(T) -> bool) -> u64 {
        assert!(block.end <= self.len());
        // SAFETY: the block is in the column.
        self.marking(block, simd, |items, k| passes(unsafe { items.read(k) }))
    }

    /// Marks the items of a block that start a run.
    #[inline]
    pub fn heads(self, block: Range<usize>, simd: Simd, equal: impl Fn(T, T) -> bool) -> u64 {
        assert!(block.end <= self.len());
        let is_first = block.start == 0;
        let later = block.start + usize::from(is_first)..block.end;
        // SAFETY: the block is in the column, and so is an item before each but the first.
        let differ = self
            .marking(later, simd, |items, k| unsafe { !equal(items.read(k - 1), items.read(k)) });
        if is_first { differ << 1 | 1 } else { differ }
    }

    /// Whole blocks of a dense column are compiled apart, and so for vectors.
    #[inline(always)]
    fn marking(self, block: Range<usize>, simd: Simd, is_set: impl Fn(Self, usize) -> bool) -> u64 {
        if block.len() < BLOCK || !self.is_dense() {
            return mask(block, |k| is_set(self, k));
        }
        simd.vectorise(
            #[inline(always)]
            move || mask(block.start..block.start + BLOCK, |k| is_set(self.as_dense(), k)),
        )
    }
}

/// The items that one mask covers.
pub const BLOCK: usize = 64;

/// The blocks of a range.
#[inline(always)]
pub(super) fn blocks(range: Range<usize>) -> impl DoubleEndedIterator<Item = Range<usize>> {
    (0..range.len().div_ceil(BLOCK)).map(move |k| {
        let first = range.start + k * BLOCK;
        first..range.end.min(first + BLOCK)
    })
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
