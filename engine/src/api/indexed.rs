//! Copies between the rows that indices name: every move of a KV cache.

use restride_kernels::Dtype;

use super::items::{AnyBytes, Number};
use crate::base::error::Error;
use crate::exec::stream::{Backend, Stream};
use crate::memory::counter::Counter;
use crate::memory::view::{View, ViewMut};
use crate::ops::indexed::{self, Arrays, Indexing};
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

    /// Whether negative entries are padding. Their pairs are then skipped, and are not bad.
    #[must_use]
    pub fn skip_negative(self, skips_negative: bool) -> Self {
        Self { skips_negative, ..self }
    }

    /// Skips the pairs with a bad entry, and puts their number in `count`. This is how a server keeps
    /// running, since an assertion on a GPU ends the CUDA context.
    #[must_use]
    pub fn skipped(self, count: impl Into<Counter<'a>>) -> Self {
        Self { skipped: Some(count.into()), ..self }
    }

    /// Promises that no row of a destination is named twice, or is also read. The copy then takes one
    /// pass and no scratch. If the promise is false, such rows end with unspecified bytes.
    #[must_use]
    pub fn disjoint(self, is_disjoint: bool) -> Self {
        Self { is_disjoint, ..self }
    }

    /// Takes at most `most` of a GPU's multiprocessors, and leaves the others to other streams. Four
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
/// - Where several entries name one row of the destination, the last in row-major order wins, whole.
/// - An entry that is negative or past the end is bad, and touches no memory. The host refuses the call
///   before it writes, and a GPU fails a device-side assertion. See [`Indexing::skip_negative`] for
///   padding, and [`Indexing::skipped`] for a count in place of the error.
///
/// ```
/// use restride::{Host, Indexing, Layout, View, ViewMut, copy_indexed};
///
/// // The cache is [blocks, heads, places, dim], and a slot is a block and a place in it.
/// let mut cache = [0; 8];
/// let by_slot = Layout::row_major([2, 2, 2, 1])?.permute([0, 2, 1, 3])?;
/// let tokens = View::from_shape(&[1, 2, 3, 4], [2, 2, 1])?;
/// let slots = Indexing::new().dst(&[3_i64, 0], 2);
/// copy_indexed(&[tokens], &mut [ViewMut::new(&mut cache, by_slot)?], slots, &Host::new())?;
/// assert_eq!(cache, [3, 0, 4, 0, 0, 1, 0, 2]);
/// # Ok::<(), restride::Error>(())
/// ```
pub fn copy_indexed<T: AnyBytes>(
    srcs: &[View<'_, T>],
    dsts: &mut [ViewMut<'_, T>],
    indexing: Indexing<'_>,
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error> {
    of_slices(Some(srcs), dsts, indexing, ([None; 2], &[]), stream.backend())
}

/// [`copy_indexed`], which converts as [`convert_with`](crate::convert_with) does. There are no
/// `options`, or one for all sources, or one for each.
///
/// A factor that is a view broadcasts against its source and takes the source's index, so a gather
/// can have a scale for each slot.
pub fn convert_indexed<S: Number, D: Number + AnyBytes>(
    srcs: &[View<'_, S>],
    dsts: &mut [ViewMut<'_, D>],
    indexing: Indexing<'_>,
    options: &[ConvertOptions<'_>],
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error> {
    of_slices(Some(srcs), dsts, indexing, ([S::DTYPE, D::DTYPE], options), stream.backend())
}

/// [`copy_indexed`] from each cache to itself, as in forking blocks or reordering beams.
///
/// Every read comes before every write, so rows may swap. They pass through
/// [scratch](crate::scratch_bytes) a range of columns at a time, unless they are promised to be
/// [disjoint](Indexing::disjoint).
///
/// ```
/// use restride::{Host, Indexing, copy_indexed_within};
///
/// let mut beams = *b"abcd";
/// let reorder = Indexing::new().src(&[1_u32, 0, 0, 2], 1);
/// copy_indexed_within(&mut [(&mut beams).into()], reorder, &Host::new())?;
/// assert_eq!(&beams, b"baac");
/// # Ok::<(), restride::Error>(())
/// ```
pub fn copy_indexed_within<T: AnyBytes>(
    caches: &mut [ViewMut<'_, T>],
    indexing: Indexing<'_>,
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error> {
    of_slices::<T, T>(None, caches, indexing, ([None; 2], &[]), stream.backend())
}

fn of_slices<S, D>(
    srcs: Option<&[View<'_, S>]>,
    dsts: &mut [ViewMut<'_, D>],
    mut indexing: Indexing<'_>,
    (dtypes, mut options): ([Option<Dtype>; 2], &[ConvertOptions<'_>]),
    backend: Backend<'_>,
) -> Result<(), Error> {
    let (mut srcs, dsts) = (srcs.map(View::all_erased), &mut ViewMut::all_erased(dsts));
    let srcs = srcs.as_mut().map(|srcs| srcs as _);
    indexed::copy_indexed(
        Arrays { srcs, dsts, dtypes, options: &mut options },
        &mut indexing,
        backend,
    )
}
