//! Many copies in one call, whose descriptors stay on the device.

use super::items::{Item, Unsigned};
use crate::base::error::Error;
use crate::exec::stream::Stream;
use crate::memory::buffer::{Buffer, BufferMut};
use crate::memory::counter::Counter;
use crate::memory::view::{View, ViewMut};
use crate::ops::buffers::{self, Lists};

/// Where each buffer of a batch starts on both sides, and its length.
#[derive(Debug)]
pub struct Descriptors<'a, O, L> {
    src: View<'a, O>,
    dst: View<'a, O>,
    lengths: View<'a, L>,
}

impl<'a, O: Unsigned, L: Unsigned> Descriptors<'a, O, L> {
    /// Buffer `k` goes from `src[k]` to `dst[k]`, and has `lengths[k]`. The three are
    /// one-dimensional views or buffers, of one length up to 2^32.
    pub fn new(
        src: impl Into<View<'a, O>>,
        dst: impl Into<View<'a, O>>,
        lengths: impl Into<View<'a, L>>,
    ) -> Self {
        Self { src: src.into(), dst: dst.into(), lengths: lengths.into() }
    }

    pub(super) fn lists(&self) -> Lists<'_, 'a> {
        [self.src.erased(), self.dst.erased(), self.lengths.erased()]
    }
}

/// Copies ranges of `src` to ranges of `dst`. Offsets and lengths count elements.
///
/// Sources may overlap. Where destinations do, each byte ends as that of one of their sources,
/// unspecified which. A buffer that is not empty and leaves `src` or `dst` is skipped whole, and
/// `skipped` receives how many were. On a GPU the work is balanced there, whatever the lengths.
///
/// ```
/// use restride::{Descriptors, Host, copy_buffers};
///
/// let (mut text, mut skipped) = (*b"_____", [0]);
/// let buffers = Descriptors::new(&[3_u32, 0, 9], &[0, 2, 4], &[2_u32, 2, 1]);
/// copy_buffers(b"abcde", &mut text, buffers, &mut skipped, &Host::new())?;
/// assert_eq!((&text, skipped), (b"deab_", [1]));
/// # Ok::<(), restride::Error>(())
/// ```
pub fn copy_buffers<'a, T: Item + bytemuck::AnyBitPattern, O: Unsigned, L: Unsigned>(
    src: impl Into<Buffer<'a, T>>,
    dst: impl Into<BufferMut<'a, T>>,
    descriptors: Descriptors<'a, O, L>,
    skipped: impl Into<Counter<'a>>,
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error> {
    let (src, mut dst) = (View::from(src.into()), ViewMut::from(dst.into()));
    let (lists, skipped) = (descriptors.lists(), Some(&mut skipped.into()));
    buffers::copy_buffers(src.erased(), dst.erased(), lists, skipped, stream.backend())
}
