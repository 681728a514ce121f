//! The items of a column of the host, of a type or only of a size.

use std::marker::PhantomData;
use std::ops::Range;
use std::ptr::with_exposed_provenance_mut;

use super::simd::{CACHE_LINE, prefetch};
use crate::operand::Column;

/// How items of some size are moved.
pub trait Width: Copy + Sync {
    /// An item on its way.
    type Item: Copy;

    fn bytes(self) -> usize;

    unsafe fn load(self, from: *const u8) -> Self::Item;

    unsafe fn store(self, to: *mut u8, item: Self::Item);
}

/// Items of a type, which pass through registers.
#[derive(Clone, Copy)]
pub struct Of<T>(PhantomData<fn() -> T>);

impl<T> Of<T> {
    pub const TYPE: Self = Self(PhantomData);
}

impl<T: Copy> Width for Of<T> {
    type Item = T;

    #[inline(always)]
    fn bytes(self) -> usize {
        size_of::<T>()
    }

    #[inline(always)]
    unsafe fn load(self, from: *const u8) -> T {
        // SAFETY: the caller answers for the item.
        unsafe { from.cast::<T>().read_unaligned() }
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut u8, item: T) {
        // SAFETY: as above.
        unsafe { to.cast::<T>().write_unaligned(item) }
    }
}

/// Items of any size. One stays where it is until it is stored.
#[derive(Clone, Copy)]
pub struct Bytes(pub usize);

impl Width for Bytes {
    type Item = *const u8;

    #[inline(always)]
    fn bytes(self) -> usize {
        self.0
    }

    #[inline(always)]
    unsafe fn load(self, from: *const u8) -> *const u8 {
        from
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut u8, item: *const u8) {
        // SAFETY: the caller answers for both places.
        unsafe { move_bytes(item, to, self.0) }
    }
}

/// A `memmove`. A few bytes go as two words that overlap, in less time than its call would take.
#[inline(always)]
pub unsafe fn move_bytes(from: *const u8, to: *mut u8, bytes: usize) {
    #[inline(always)]
    unsafe fn ends<Word>(from: *const u8, to: *mut u8, bytes: usize) {
        let last = bytes - size_of::<Word>();
        // SAFETY: both words are among the bytes.
        unsafe {
            let [head, tail] = [0, last].map(|at| from.add(at).cast::<Word>().read_unaligned());
            to.cast::<Word>().write_unaligned(head);
            to.add(last).cast::<Word>().write_unaligned(tail);
        }
    }
    use std::mem::MaybeUninit as Any;
    // SAFETY: the caller answers for the bytes.
    unsafe {
        match bytes {
            17.. => to.copy_from(from, bytes),
            8.. => ends::<Any<u64>>(from, to, bytes),
            4.. => ends::<Any<u32>>(from, to, bytes),
            2.. => ends::<Any<u16>>(from, to, bytes),
            1 => to.copy_from(from, 1),
            0 => {}
        }
    }
}

/// Evaluates `$body` with the best `$width` for items of `$bytes`.
macro_rules! with_width {
    ($bytes:expr, $width:ident => $body:expr) => {
        with_width!($bytes, $width, $body, 1 u8, 2 u16, 4 u32, 8 u64, 16 u128)
    };
    ($bytes:expr, $width:ident, $body:expr, $($size:literal $word:ty),*) => {
        match $bytes {
            $($size => {
                let $width = $crate::host::column::Of::<$word>::TYPE;
                $body
            })*
            bytes => {
                let $width = $crate::host::column::Bytes(bytes);
                $body
            }
        }
    };
}
pub(super) use with_width;

/// A length, an offset or a page number.
pub trait Unsigned: Copy + Into<u64> {
    fn truncate(number: usize) -> Self;
}

impl Unsigned for u32 {
    #[inline(always)]
    fn truncate(number: usize) -> Self {
        number as Self
    }
}

impl Unsigned for u64 {
    #[inline(always)]
    fn truncate(number: usize) -> Self {
        number as Self
    }
}

/// Evaluates `$body` with `$type` as the [`Unsigned`] of `$bytes`.
macro_rules! with_unsigned {
    ($bytes:expr, $type:ident => $body:expr) => {
        if $bytes == 8 {
            type $type = u64;
            $body
        } else {
            type $type = u32;
            $body
        }
    };
}
pub(super) use with_unsigned;

/// A column whose items may be read, and written if it is an output.
#[derive(Clone, Copy)]
pub struct Items<W> {
    column: Column<u64>,
    width: W,
}

impl<T: Copy> Items<Of<T>> {
    /// # Safety
    ///
    /// As for [`Items::new`], and the items must be valid `T`s.
    #[inline(always)]
    pub unsafe fn typed(column: Column<u64>) -> Self {
        // SAFETY: the caller's promise carries over.
        unsafe { Self::new(column, Of::TYPE) }
    }
}

impl<W: Width> Items<W> {
    /// # Safety
    ///
    /// While this is used, the column must hold items of the host that nothing else writes. If it
    /// is given to a kernel as an output, they must be writable and nothing else may read them.
    #[inline(always)]
    pub unsafe fn new(column: Column<u64>, width: W) -> Self {
        assert!(column.len == 0 || column.item == width.bytes());
        Self { column, width }
    }

    pub fn len(self) -> usize {
        self.column.len
    }

    /// The size of an item.
    pub fn item_bytes(self) -> usize {
        self.width.bytes()
    }

    #[inline(always)]
    fn pointer(self, index: usize) -> *mut u8 {
        let origin = with_exposed_provenance_mut::<u8>(self.column.origin as usize);
        origin.wrapping_offset(index as isize * self.column.stride)
    }

    /// An item, which must exist.
    #[inline(always)]
    pub fn get(self, index: usize) -> W::Item {
        assert!(index < self.len());
        // SAFETY: the item is in the column.
        unsafe { self.read(index) }
    }

    /// An output that is too short loses its tail.
    #[inline(always)]
    pub fn put(self, index: usize, item: W::Item) {
        if index < self.len() {
            // SAFETY: the item is in the column, which is an output.
            unsafe { self.write(index, item) }
        }
    }

    /// `work` is compiled twice, so that it has a constant stride where the column is dense.
    #[inline(always)]
    pub fn specialized<R>(self, mut work: impl FnMut(Self) -> R) -> R {
        if self.is_dense() { work(self.as_dense()) } else { work(self) }
    }

    /// The same for two columns, where both are dense.
    #[inline(always)]
    pub fn specialized_with<R>(self, other: Self, mut work: impl FnMut((Self, Self)) -> R) -> R {
        match self.is_dense() && other.is_dense() {
            true => work((self.as_dense(), other.as_dense())),
            false => work((self, other)),
        }
    }

    pub fn is_dense(self) -> bool {
        self.column.stride == self.item_bytes() as isize
    }

    /// A dense column, whose stride the compiler knows.
    pub fn as_dense(self) -> Self {
        debug_assert!(self.is_dense());
        Self { column: Column { stride: self.item_bytes() as isize, ..self.column }, ..self }
    }

    /// [`Items::get`] without its check.
    ///
    /// # Safety
    ///
    /// The item must exist.
    #[inline(always)]
    pub unsafe fn read(self, index: usize) -> W::Item {
        // SAFETY: the caller answers for the index.
        unsafe { self.width.load(self.pointer(index)) }
    }

    /// [`Items::put`] for an index that is known to exist.
    #[inline(always)]
    pub unsafe fn write(self, index: usize, item: W::Item) {
        // SAFETY: the caller answers for the index.
        unsafe { self.width.store(self.pointer(index), item) }
    }

    /// [`Items::put`] for each item of a block of `from`, which may be this column further on.
    #[inline(always)]
    pub fn put_block(self, index: usize, from: Self, first: usize) {
        let has_room = index + BLOCK <= self.len() && first + BLOCK <= from.len();
        if self.is_dense() && from.is_dense() && has_room {
            // SAFETY: each column has the block.
            unsafe { self.pointer(index).copy_from(from.pointer(first), BLOCK * self.item_bytes()) }
        } else {
            (0..BLOCK).for_each(|k| self.put(index + k, from.get(first + k)));
        }
    }

    /// Starts to bring a range of a dense column into the caches. The items need not exist.
    #[inline(always)]
    pub fn prefetch(self, range: Range<usize>) {
        if self.is_dense() {
            let lines = (0..range.len() * self.item_bytes()).step_by(CACHE_LINE);
            lines.for_each(|byte| prefetch(self.pointer(range.start).wrapping_add(byte)));
        }
    }

    /// Whether the two start at one address, as an output does that replaces its input.
    pub fn starts_as(self, other: Self) -> bool {
        self.column.origin == other.column.origin
    }
}

/// # Safety
///
/// The address must be that of an aligned `u64` of the host, which nothing else is using.
pub unsafe fn put_count(address: u64, count: u64) {
    // SAFETY: the caller answers for the address.
    unsafe { with_exposed_provenance_mut::<u64>(address as usize).write(count) }
}

/// The items that one mask covers.
pub const BLOCK: usize = 64;

/// The blocks of a range.
#[inline(always)]
pub fn blocks(range: Range<usize>) -> impl DoubleEndedIterator<Item = Range<usize>> {
    (0..range.len().div_ceil(BLOCK)).map(move |k| {
        let first = range.start + k * BLOCK;
        first..range.end.min(first + BLOCK)
    })
}
