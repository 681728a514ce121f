//! What a list is made of.

use restride_kernels::WriteSlot;

use crate::memory::bound::BoundView;
use crate::plan::copy::bound::BoundCopy;
use crate::plan::copy::overlap::Overlapping;

#[derive(Clone, Copy, Hash)]
pub enum Piece<'a> {
    /// Its sides share no byte.
    Copy(BoundCopy<'a>),
    /// The same, but its sides may.
    ReadFirst(Overlapping<'a>),
    /// With the bytes of an element.
    Fill(BoundView<'a, WriteSlot>, &'a [u8]),
}
