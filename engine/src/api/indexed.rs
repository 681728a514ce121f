//! Copies between the rows that indices name: every move of a KV cache.

use super::items::{AnyBytes, Number};
use crate::base::error::Error;
use crate::exec::stream::Stream;
use crate::memory::view::{View, ViewMut};
use crate::ops::indexed::{self, Indexing};
use crate::ops::options::ConvertOptions;

impl<'a> Indexing<'a> {
    /// No index, which makes a plain copy.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads the rows that `index` names. An entry counts through the source's first `axes` axes in
    /// row-major order. With an index on both sides, this one broadcasts to the other's shape.
    #[must_use]
    pub fn src<N: Number + 'a>(mut self, index: impl Into<View<'a, N>>, axes: usize) -> Self {
        self.indices[0] = Some((index.into().into_untyped(), axes));
        self
    }

    /// Writes the rows that `index` names, likewise.
    #[must_use]
    pub fn dst<N: Number + 'a>(mut self, index: impl Into<View<'a, N>>, axes: usize) -> Self {
        self.indices[1] = Some((index.into().into_untyped(), axes));
        self
    }

    /// Skips the pairs with an entry past the end on the host too, and puts their number in `count`.
    #[must_use]
    pub fn skipped(self, count: impl Into<ViewMut<'a, u64>>) -> Self {
        Self { skipped: Some(count.into()), ..self }
    }

    /// Takes at most so many of a GPU's multiprocessors, and leaves the others to other streams. Four
    /// keep the bus to pinned memory busy, and two disturb other kernels less. The host ignores this.
    #[must_use]
    pub fn max_sms(self, most: usize) -> Self {
        Self { max_sms: Some(most), ..self }
    }
}

/// NumPy's `dst[dst_index] = src[src_index]` for each source and its destination, with any change of
/// layout. Arrays that differ only in their addresses, as a model's layers do, share one launch.
///
/// A row is all that an entry names. A side without an index has the index's shape in its leading
/// axes. To index another axis, permute it to the front. The stream must reach all memory, as a GPU
/// does pinned memory.
///
/// - A negative entry is padding: its pair is skipped.
/// - An entry past the end touches no memory. A GPU skips its pair. The host refuses the call before
///   it writes, unless it has a place for the [count](Indexing::skipped).
/// - A row that is written twice ends with unspecified bytes.
///
/// ```
/// use restride::{Host, Indexing, Layout, View, ViewMut, copy_indexed};
///
/// // The cache is [blocks, heads, places, dim], and a slot is a block and a place in it.
/// let mut cache = [0; 8];
/// let by_slot = Layout::row_major([2, 2, 2, 1])?.permute([0, 2, 1, 3])?;
/// let tokens = View::new(&[1, 2, 3, 4], Layout::row_major([2, 2, 1])?)?;
/// let slots = Indexing::new().dst(&[3_i64, 0], 2);
/// copy_indexed(&[tokens], &mut [ViewMut::new(&mut cache, by_slot)?], slots, &Host::new())?;
/// assert_eq!(cache, [3, 0, 4, 0, 0, 1, 0, 2]);
/// # Ok::<(), restride::Error>(())
/// ```
pub fn copy_indexed<T: AnyBytes>(
    srcs: &[View<'_, T>],
    dsts: &mut [ViewMut<'_, T>],
    mut indexing: Indexing<'_>,
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error> {
    let (srcs, dsts) = (View::all_erased(srcs), ViewMut::all_erased(dsts));
    indexed::copy_indexed(Some(srcs), dsts, &mut indexing, ([None; 2], &[]), stream.backend())
}

/// [`copy_indexed`], which converts as [`convert_with`](crate::convert_with) does. There are no
/// `options`, or one for all sources, or one for each.
///
/// A factor that is a view broadcasts against its source and takes the source's index, so a gather
/// can have a scale for each slot.
pub fn convert_indexed<S: Number, D: Number + AnyBytes>(
    srcs: &[View<'_, S>],
    dsts: &mut [ViewMut<'_, D>],
    mut indexing: Indexing<'_>,
    options: &[ConvertOptions<'_>],
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error> {
    let (srcs, dsts) = (View::all_erased(srcs), ViewMut::all_erased(dsts));
    let conversion = ([S::DTYPE, D::DTYPE], options);
    indexed::copy_indexed(Some(srcs), dsts, &mut indexing, conversion, stream.backend())
}

/// [`copy_indexed`] from each cache to itself, as in forking or compacting blocks.
///
/// A row that is copied from one that is also written ends with unspecified bytes, so this cannot
/// swap rows. A row that is copied to itself stays as it is.
///
/// ```
/// use restride::{Host, Indexing, copy_indexed_within};
///
/// let mut blocks = *b"ab___";
/// let fork = Indexing::new().src(&[0_u32, 1], 1).dst(&[4_u32, 3], 1);
/// copy_indexed_within(&mut [(&mut blocks).into()], fork, &Host::new())?;
/// assert_eq!(&blocks, b"ab_ba");
/// # Ok::<(), restride::Error>(())
/// ```
pub fn copy_indexed_within<T: AnyBytes>(
    caches: &mut [ViewMut<'_, T>],
    mut indexing: Indexing<'_>,
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error> {
    indexed::copy_indexed(
        None,
        ViewMut::all_erased(caches),
        &mut indexing,
        ([None; 2], &[]),
        stream.backend(),
    )
}
