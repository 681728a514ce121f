//! Numbers of 4 bits.

use restride_kernels::Nibble;
use restride_layout::Pattern;

use super::items::{AnyBytes, Number};
use crate::base::error::Error;
use crate::exec::stream::Stream;
use crate::memory::codes::{Codes, CodesMut, Packed};
use crate::memory::view::{View, ViewMut};
use crate::ops::blocks;

impl<'a, T: Number> View<'a, T> {
    /// Takes each integer for the 4-bit numbers that it holds, low nibble first, along `axis`. That axis
    /// becomes twice as long for bytes, and eight times for `i32`.
    pub fn packed(self, nibble: Nibble, axis: usize) -> Result<Codes<'a>, Error> {
        let words = self.into_untyped();
        Ok(Codes { packed: Some(Packed::new(&words.0, nibble, axis)?), words })
    }
}

impl<'a, T: Number + AnyBytes> ViewMut<'a, T> {
    /// See [`View::packed`].
    pub fn packed(self, nibble: Nibble, axis: usize) -> Result<CodesMut<'a>, Error> {
        let words = self.into_untyped();
        Ok(CodesMut { packed: Some(Packed::new(&words.0, nibble, axis)?), words })
    }
}

impl<'a, T: Number> From<View<'a, T>> for Codes<'a> {
    fn from(view: View<'a, T>) -> Self {
        Self { words: view.into_untyped(), packed: None }
    }
}

impl<'a, T: Number + AnyBytes> From<ViewMut<'a, T>> for CodesMut<'a> {
    fn from(view: ViewMut<'a, T>) -> Self {
        Self { words: view.into_untyped(), packed: None }
    }
}

/// [`assign`](crate::assign) for sides that may be [packed](View::packed). If one is, they must share no
/// memory, and the stream must reach both.
///
/// To a 4-bit integer, a float is truncated and saturates, and an integer keeps its low bits.
///
/// ```
/// use restride::{Host, Nibble, View, ViewMut, convert_packed};
///
/// // The rows 1, 2 and 3, 4, transposed.
/// let (rows, mut columns) = ([0x21_u8, 0x43], [0_u8; 2]);
/// let src = View::from_shape(&rows, [2, 1])?.permute([1, 0])?.packed(Nibble::U4, 0)?;
/// let dst = ViewMut::from_shape(&mut columns, [2, 1])?.packed(Nibble::U4, 1)?;
/// convert_packed(src, dst, &Host::new())?;
/// assert_eq!(columns, [0x31, 0x42]);
/// # Ok::<(), restride::Error>(())
/// ```
pub fn convert_packed<'a>(
    src: impl Into<Codes<'a>>,
    dst: impl Into<CodesMut<'a>>,
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error> {
    blocks::convert_packed(src.into(), None, dst.into(), stream.backend())
}

/// [`rearrange`](crate::rearrange), which converts as [`convert_packed`] does.
///
/// ```
/// use restride::{Host, Nibble, Pattern, View, ViewMut, rearrange_packed};
///
/// // GPTQ packs 8 rows into a word. AWQ packs 8 columns, in the order 0, 2, 4, 6, 1, 3, 5, 7.
/// let (gptq, mut awq) = ([0_u32, 1, 2, 3, 4, 5, 6, 7], [0_u32; 8]);
/// let src = View::from_shape(&gptq, [1, 8])?.packed(Nibble::U4, 0)?;
/// let dst = ViewMut::from_shape(&mut awq, [8, 1])?.packed(Nibble::U4, 1)?;
/// let pattern = Pattern::new("k (n i j) -> k (n j i)")?.with("i", 4)?.with("j", 2)?;
/// rearrange_packed(src, &pattern, dst, &Host::new())?;
/// assert_eq!(awq[0], 0x7531_6420);
/// # Ok::<(), restride::Error>(())
/// ```
pub fn rearrange_packed<'a>(
    src: impl Into<Codes<'a>>,
    pattern: &Pattern,
    dst: impl Into<CodesMut<'a>>,
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error> {
    blocks::convert_packed(src.into(), Some(pattern), dst.into(), stream.backend())
}
