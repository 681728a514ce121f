//! The operations for bindings, whose types are known only at run time.
//!
//! [`copy`](crate::copy), [`convert`](crate::convert), [`roll`](crate::roll) and the other
//! functions that take only views take [`Untyped`] ones as they are. Each function here is its typed
//! namesake with the built-in functions. A view whose items are compared or combined must be made
//! [`of_dtype`](View::of_dtype), and a value is given as its bytes. Lengths and offsets
//! are integers of 32 or 64 bits. A negative one is refused, as one that is out of range is.
//!
//! A list takes no options, or one for all pieces, or one for each. The factors of a piece broadcast
//! against that piece, and those that all pieces of a join or a split share against the whole.
//!
//! ```
//! use restride::untyped::{self, Operation};
//! use restride::{Dtype, Host, Layout, Scan, ViewMut, in_place};
//!
//! let mut bytes = [3, 255, 4];
//! let items = ViewMut::of_dtype(&mut bytes, Dtype::I8, Layout::row_major([3])?)?;
//! untyped::scan(in_place(items), 0.into(), Operation::Min, Scan::Inclusive, None, &Host::new())?;
//! assert_eq!(bytes, [3, 255, 255]);
//! # Ok::<(), restride::Error>(())
//! ```

use restride_kernels::Dtype;
use restride_layout::{Layout, Pattern};

use super::lists::Padding;
use super::scan::Scan;
use crate::base::error::Error;
pub use crate::exec::functions::by_dtype::{Comparison, Operation};
use crate::exec::functions::by_dtype::{
    with_comparison, with_equality, with_non_zero, with_operator,
};
pub use crate::exec::recording::Recording;
use crate::exec::stream::{Host, Stream};
use crate::memory::buffer::{Buffer, BufferMut};
use crate::memory::counter::Counter;
use crate::memory::in_out::{AnyInOut, InOut};
pub use crate::memory::lists::LazyList;
use crate::memory::view::{AnyView, Untyped, View, ViewMut};
use crate::ops::indexed::{Arrays, Indexing};
use crate::ops::options::ConvertOptions;
use crate::ops::ragged::PadSide;
use crate::ops::runs::Runs;
use crate::ops::scan::{Along, Fold};
pub use crate::ops::windows::{MAX_PIECES, check_pieces};
use crate::ops::{
    buffers, copy, indexed, lists, masks, ragged, remaps, runs, scan as scans, select as selects,
};

/// The most groups that [`group_by`](crate::group_by) takes.
pub const MAX_GROUPS: usize = restride_kernels::routing::Grouping::MAX_GROUPS;

/// Which items [`select`] keeps.
#[non_exhaustive]
pub enum Selection<'a> {
    /// As [`select_if`](crate::select_if), by comparison with these bytes of an item.
    If(Comparison, &'a [u8]),
    /// As [`select_flagged`](crate::select_flagged).
    Flagged(View<'a, Untyped>),
    /// As [`select_masked`](crate::select_masked), from this bit on.
    Masked(Buffer<'a, u8>, usize),
}

fn dtype_of(view: &AnyView<'_>) -> Result<Dtype, Error> {
    view.dtype.ok_or(Error::NoDtype)
}

/// The type of the input's items, which is the output's if that has one.
fn dtype_of_items(items: &AnyInOut<'_>) -> Result<Dtype, Error> {
    dtype_of(items.source())
}

fn check_value(bytes: &[u8], dtype: Dtype) -> Result<(), Error> {
    Error::check_lengths(("bytes in the value", bytes.len()), ("in an item", dtype.size()))
}

/// The value that an operation leaves every other as it is with. An infinity converts to the last
/// integer of its sign.
fn identity(operation: Operation, dtype: Dtype) -> Result<Vec<u8>, Error> {
    let number = match operation {
        Operation::Sum => 0.0,
        Operation::Product => 1.0,
        Operation::Min => f64::INFINITY,
        Operation::Max => f64::NEG_INFINITY,
    };
    let (number, scalar, mut bytes) =
        (number.to_ne_bytes(), Layout::row_major([])?, vec![0; dtype.size()]);
    let src = View::of_dtype(&number, Dtype::F64, scalar.clone())?;
    assign(
        src,
        ViewMut::of_dtype(&mut bytes, dtype, scalar)?,
        &ConvertOptions::new(),
        &Host::new(),
    )?;
    Ok(bytes)
}

/// [`scan_along`](crate::scan_along), or with `keys` [`scan_by_key_along`](crate::scan_by_key_along).
/// The output may be [wider](crate::widened) than the input, and an initial value is of its type.
/// An exclusive scan that is given no bytes for that starts from the operation's identity.
pub fn scan(
    items: InOut<'_, Untyped>,
    axis: Along,
    operation: Operation,
    kind: Scan<&[u8]>,
    keys: Option<View<'_, Untyped>>,
    stream: &dyn Stream,
) -> Result<(), Error> {
    let dtype = items.0.output.0.dtype.map_or_else(|| dtype_of_items(&items.0), Ok)?;
    let identity =
        (kind == Scan::Exclusive(&[])).then(|| identity(operation, dtype)).transpose()?;
    let (start, backend) =
        (kind.start(|bytes| identity.as_deref().unwrap_or(bytes)), stream.backend());
    if kind != Scan::Inclusive {
        check_value(start.1, dtype)?;
    }
    let mut items = Some(items.0);
    with_operator(operation, dtype, &mut |operator| {
        let mut scan = |keys: Option<scans::Keys<'_>>| {
            let items = items.take().expect("it runs once");
            scans::scan_along(items, Fold { operator, start }, keys, axis, backend)
        };
        let Some(keys) = &keys else { return scan(None) };
        with_equality(dtype_of(&keys.0)?, &mut |equality| scan(Some((keys.reborrow(), equality))))
    })
}

/// [`reduce_by_key`](crate::reduce_by_key).
pub fn reduce_by_key(
    mut keys: InOut<'_, Untyped>,
    mut values: InOut<'_, Untyped>,
    operation: Operation,
    mut count: Counter<'_>,
    stream: &dyn Stream,
) -> Result<(), Error> {
    with_operator(operation, dtype_of_items(&values.0)?, &mut |operator| {
        with_equality(dtype_of_items(&keys.0)?, &mut |equality| {
            let (keys, values) = ((&mut keys.0, equality), (&mut values.0, operator));
            scans::reduce_by_key(keys, values, &mut count, stream.backend())
        })
    })
}

/// [`unique`](crate::unique), or with `values` [`unique_by_key`](crate::unique_by_key).
pub fn unique(
    mut keys: InOut<'_, Untyped>,
    mut values: Option<InOut<'_, Untyped>>,
    mut count: Counter<'_>,
    stream: &dyn Stream,
) -> Result<(), Error> {
    with_equality(dtype_of_items(&keys.0)?, &mut |equality| {
        selects::unique(
            &mut keys.0,
            equality,
            values.as_mut().map(|values| &mut values.0),
            &mut count,
            stream.backend(),
        )
    })
}

/// Keeps some of the items. Only [`Selection::If`] needs their type.
pub fn select(
    mut items: InOut<'_, Untyped>,
    selection: Selection<'_>,
    mut count: Counter<'_>,
    stream: &dyn Stream,
) -> Result<(), Error> {
    let (items, count, backend) = (&mut items.0, &mut count, stream.backend());
    match selection {
        Selection::If(comparison, constant) => {
            let dtype = dtype_of_items(items)?;
            check_value(constant, dtype)?;
            with_comparison(comparison, constant, dtype, &mut |passes| {
                selects::select(items, None, passes, count, backend)
            })
        }
        Selection::Flagged(flags) => with_non_zero(dtype_of(&flags.0)?, &mut |is_set| {
            masks::select_flagged(items, flags.clone(), is_set, count, backend)
        }),
        Selection::Masked(mask, bit_offset) => {
            selects::select_masked(items, (&mask.into(), bit_offset), count, backend)
        }
    }
}

/// [`nonzero`](crate::nonzero).
pub fn nonzero(
    flags: View<'_, Untyped>,
    mut dst: ViewMut<'_, Untyped>,
    mut count: Counter<'_>,
    stream: &dyn Stream,
) -> Result<(), Error> {
    with_non_zero(dtype_of(&flags.0)?, &mut |is_set| {
        masks::nonzero(&flags, is_set, &mut dst, &mut count, stream.backend())
    })
}

/// [`to_padded`](crate::to_padded), with the bytes of an element of the destination.
pub fn to_padded(
    values: View<'_, Untyped>,
    offsets: View<'_, Untyped>,
    mut dst: ViewMut<'_, Untyped>,
    value: &[u8],
    side: PadSide,
    stream: &dyn Stream,
) -> Result<(), Error> {
    ragged::pad_or_unpad([&values, &offsets], &mut dst, (true, side), value, stream.backend())
}

/// [`run_length_encode`](crate::run_length_encode).
pub fn run_length_encode(
    items: View<'_, Untyped>,
    mut keys: ViewMut<'_, Untyped>,
    mut lengths: ViewMut<'_, Untyped>,
    mut count: Counter<'_>,
    stream: &dyn Stream,
) -> Result<(), Error> {
    with_equality(dtype_of(&items.0)?, &mut |equality| {
        let (input, outputs) = ((Runs::AllByKey, &items), (&mut keys, &mut lengths));
        runs::encode(input, equality, outputs, &mut count, stream.backend())
    })
}

/// [`non_trivial_runs`](crate::non_trivial_runs).
pub fn non_trivial_runs(
    items: View<'_, Untyped>,
    mut offsets: ViewMut<'_, Untyped>,
    mut lengths: ViewMut<'_, Untyped>,
    mut count: Counter<'_>,
    stream: &dyn Stream,
) -> Result<(), Error> {
    with_equality(dtype_of(&items.0)?, &mut |equality| {
        let (input, outputs) = ((Runs::LongByOffset, &items), (&mut offsets, &mut lengths));
        runs::encode(input, equality, outputs, &mut count, stream.backend())
    })
}

/// [`run_length_decode`](crate::run_length_decode).
pub fn run_length_decode(
    keys: View<'_, Untyped>,
    lengths: View<'_, Untyped>,
    mut items: ViewMut<'_, Untyped>,
    mut count: Counter<'_>,
    stream: &dyn Stream,
) -> Result<(), Error> {
    runs::decode(&keys, &lengths, &mut items, &mut count, stream.backend())
}

/// [`copy_buffers`](crate::copy_buffers), between views that are dense and have one dimension.
/// `lists` has the offsets in the source, those in the destination, and the lengths. Without
/// `skipped`, a buffer that leaves a view is an error on the host, and fails an assertion on a GPU.
pub fn copy_buffers(
    src: View<'_, Untyped>,
    mut dst: ViewMut<'_, Untyped>,
    lists: [View<'_, Untyped>; 3],
    mut skipped: Option<Counter<'_>>,
    stream: &dyn Stream,
) -> Result<(), Error> {
    buffers::copy_buffers(&src, &mut dst, lists.each_ref(), skipped.as_mut(), stream.backend())
}

/// [`assign`](crate::assign), which scales numbers as [`convert_with`](crate::convert_with) does.
pub fn assign(
    src: View<'_, Untyped>,
    mut dst: ViewMut<'_, Untyped>,
    options: &ConvertOptions<'_>,
    stream: &dyn Stream,
) -> Result<(), Error> {
    copy::assign(src, &mut dst, options, stream.backend())
}

/// [`copy_reshaped`](crate::copy_reshaped), which converts and allows overlap as
/// [`assign`](crate::assign) does.
pub fn assign_reshaped(
    src: View<'_, Untyped>,
    mut dst: ViewMut<'_, Untyped>,
    stream: &dyn Stream,
) -> Result<(), Error> {
    copy::assign_reshaped(src, &mut dst, stream.backend())
}

/// [`rearrange`](crate::rearrange), which converts and allows overlap as [`assign`] does.
pub fn rearrange(
    mut src: View<'_, Untyped>,
    pattern: &Pattern,
    mut dst: ViewMut<'_, Untyped>,
    options: &ConvertOptions<'_>,
    stream: &dyn Stream,
) -> Result<(), Error> {
    let [from, to] = pattern.align(src.layout(), dst.layout())?;
    let options = options.viewed(dst.layout().shape(), |factor| factor.reshape(to.shape()))?;
    (src.0.layout, dst.0.layout) = (from, to);
    assign(src, dst, &options, stream)
}

/// [`copy_within`](crate::copy_within), for elements of `element_size` bytes. Shapes match as they
/// do for [`assign`](crate::assign).
pub fn copy_within(
    bytes: BufferMut<'_, u8>,
    element_size: usize,
    src: &Layout,
    dst: &Layout,
    stream: &dyn Stream,
) -> Result<(), Error> {
    let src = &copy::without_spare_axes(src.clone(), dst.rank())?;
    copy::copy_within(
        src,
        &mut ViewMut::untyped(bytes, element_size, dst.clone())?,
        stream.backend(),
    )
}

/// [`copy_many`](crate::copy_many).
pub fn copy_many(
    mut srcs: LazyList<'_, View<'_, Untyped>>,
    mut dsts: LazyList<'_, ViewMut<'_, Untyped>>,
    mut options: LazyList<'_, ConvertOptions<'_>>,
    stream: &dyn Stream,
) -> Result<(), Error> {
    lists::copy_many(&mut srcs, &mut dsts, &mut options, stream.backend())
}

/// [`concat`](fn@crate::concat).
pub fn concat(
    mut srcs: LazyList<'_, View<'_, Untyped>>,
    mut dst: ViewMut<'_, Untyped>,
    axis: usize,
    mut options: LazyList<'_, ConvertOptions<'_>>,
    stream: &dyn Stream,
) -> Result<(), Error> {
    lists::concat(&mut srcs, &mut dst, axis, &mut options, stream.backend())
}

/// [`split`](crate::split).
pub fn split(
    src: View<'_, Untyped>,
    mut dsts: LazyList<'_, ViewMut<'_, Untyped>>,
    axis: usize,
    mut options: LazyList<'_, ConvertOptions<'_>>,
    stream: &dyn Stream,
) -> Result<(), Error> {
    lists::split(&src, &mut dsts, axis, &mut options, stream.backend())
}

/// [`convert_indexed`](crate::convert_indexed).
pub fn copy_indexed(
    mut srcs: LazyList<'_, View<'_, Untyped>>,
    mut dsts: LazyList<'_, ViewMut<'_, Untyped>>,
    mut indexing: Indexing<'_>,
    mut options: LazyList<'_, ConvertOptions<'_>>,
    stream: &dyn Stream,
) -> Result<(), Error> {
    let arrays =
        Arrays { srcs: Some(&mut srcs), dsts: &mut dsts, dtypes: [None; 2], options: &mut options };
    indexed::copy_indexed(arrays, &mut indexing, stream.backend())
}

/// [`fill`](crate::fill), with the bytes of an element.
pub fn fill(mut dst: ViewMut<'_, Untyped>, value: &[u8], stream: &dyn Stream) -> Result<(), Error> {
    remaps::fill(&mut dst, value, stream.backend())
}

/// [`pad`](crate::pad), which converts and allows overlap as [`assign`](crate::assign) does. A
/// constant is the bytes of an element of the destination.
pub fn pad(
    src: View<'_, Untyped>,
    mut dst: ViewMut<'_, Untyped>,
    before: &[usize],
    padding: Padding<&[u8]>,
    stream: &dyn Stream,
) -> Result<(), Error> {
    remaps::pad(&src, &mut dst, before, padding.margin(|bytes| bytes), stream.backend())
}
