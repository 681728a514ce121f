//! Copies whose two sides may share memory.

use super::route::{Move, compact_like};
use crate::backend::Backend;
use crate::call::{Access, Call};
use crate::{BufferMut, Error, Layout, Stream, Untyped, View, ViewMut};

/// Copies from one layout of `buffer` to another, as if the whole source were read first.
///
/// Layouts that provably share no element, such as even and odd columns, take one ordinary copy.
/// Others go through [scratch](crate::scratch_bytes) of the size of the source.
///
/// ```
/// use restride::{Host, Layout, copy_within};
///
/// let (mut matrix, rows) = ([1, 2, 3, 4], Layout::row_major([2, 2])?);
/// copy_within(&mut matrix, &rows.permute([1, 0])?, &rows, &Host::new())?;
/// assert_eq!(matrix, [1, 3, 2, 4]);
/// # Ok::<(), restride::Error>(())
/// ```
pub fn copy_within<'a, T: 'a>(
    buffer: impl Into<BufferMut<'a, T>>,
    src: &Layout,
    dst: &Layout,
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error> {
    let mut dst = ViewMut::new(buffer, dst.clone())?.0;
    dst.memory.check_holds(dst.element, src)?;
    let mut call = Call::new(stream.backend());
    let dst = call.side(&mut dst, Access::Write)?;
    // SAFETY: the call holds the whole buffer, in which both layouts lie.
    unsafe { read_first(Move { src: dst.through(src), dst, conversion: None }, call.backend) }
}

/// NumPy's `dst[...] = src`, for bindings whose arrays are known only at run time.
///
/// It [converts](crate::convert) if both views have a [`Dtype`](crate::Dtype), and otherwise
/// [copies](crate::copy). Views of raw buffers may overlap, with the result of [`copy_within`].
pub fn assign(
    mut src: View<'_, Untyped>,
    mut dst: ViewMut<'_, Untyped>,
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error> {
    // NumPy lets a source have more axes than its destination, if they lead and have extent 1.
    while src.0.layout.rank() > dst.0.layout.rank() && src.0.layout.shape()[0] == 1 {
        src.0.layout = src.0.layout.squeeze(0)?;
    }
    let dtypes = src.0.dtype.zip(dst.0.dtype);
    let mut call = Call::new(stream.backend());
    let whole = Move::of(&mut call, &mut src.0, &mut dst.0, Access::WriteLast)?;
    let whole = dtypes.map_or(Ok(whole), |dtypes| whole.converting(dtypes, None))?;
    // SAFETY: the call holds both views, which are of these types.
    unsafe { read_first(whole, call.backend) }
}

/// # Safety
///
/// As for [`Move::run`], but the sides may overlap.
unsafe fn read_first(whole: Move<'_>, backend: Backend<'_>) -> Result<(), Error> {
    let src = whole.src.layout.broadcast(whole.dst.layout.shape())?;
    // SAFETY: the sides lie apart, or else the scratch is between them.
    unsafe {
        if whole.src.lies_apart(whole.dst) {
            return whole.run(backend);
        }
        let (kept, packed) = compact_like(&src, whole.dst.layout)?;
        whole.through(&kept, whole.dst.layout).run_through_scratch([&packed; 2], backend)
    }
}
