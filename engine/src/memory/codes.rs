//! Views whose numbers may have only 4 bits.

use restride_kernels::Nibble;

use super::view::{AnyView, Untyped, View, ViewMut};
use crate::base::error::Error;

/// How a view's elements are taken for words of nibbles.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Packed {
    pub nibble: Nibble,
    /// The axis along which each word's nibbles follow one another.
    pub axis: usize,
}

impl Packed {
    pub fn new(words: &AnyView<'_>, nibble: Nibble, axis: usize) -> Result<Self, Error> {
        let extent = words.layout.extent(axis)?;
        let dtype = words.dtype.ok_or(Error::NoDtype)?;
        if !dtype.is_integer() {
            return Err(Error::dtype(format_args!(
                "4-bit numbers are packed into integers, not {dtype}"
            )));
        }
        if words.is_swapped {
            return Err(Error::ByteOrder);
        }
        let most = isize::MAX as usize / (2 * words.element);
        Error::check_limit("words of 4-bit numbers", words.layout.len().max(extent), most)?;
        Ok(Self { nibble, axis })
    }
}

/// Numbers to read: any [`View`] of [numbers](crate::Number), or one that is [packed](View::packed).
#[derive(Clone, Debug)]
pub struct Codes<'a> {
    pub(crate) words: View<'a, Untyped>,
    pub(crate) packed: Option<Packed>,
}

/// Numbers to write: any [`ViewMut`] of [numbers](crate::Number), or one that is
/// [packed](ViewMut::packed).
#[derive(Debug)]
pub struct CodesMut<'a> {
    pub(crate) words: ViewMut<'a, Untyped>,
    pub(crate) packed: Option<Packed>,
}
