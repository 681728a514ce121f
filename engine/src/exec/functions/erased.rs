//! Functions without the type of their items.

use bytemuck::NoUninit;
use restride_kernels::host::{Folding, Heads, Marking, Passing, Scanning};
use restride_kernels::sequence::{Captures, Function, MAX_CAPTURES, MAX_ITEM};

use super::traits::{Equality, Operator, Predicate};
use crate::base::error::Error;

/// What a GPU needs of a function, and its twin for the host.
pub struct Erased<Twin: ?Sized> {
    pub cuda: Function,
    pub captures: Captures,
    pub host: Twin,
}

/// An equality or a predicate.
pub type AnyTest<'a> = Erased<dyn Marking + 'a>;
pub type AnyOperator<'a> = Erased<dyn Scanning + 'a>;

/// The host's twins of the functions of one call.
#[derive(Clone, Copy, Default)]
pub struct HostTwins<'a> {
    pub marking: Option<&'a dyn Marking>,
    pub scanning: Option<&'a dyn Scanning>,
}

pub fn equality<T: NoUninit, E: Equality<T>>(equality: &E) -> Result<Erased<impl Marking>, Error> {
    erase::<T, _>(E::CUDA, equality.captures(), Heads::new(|a, b| equality.equal(a, b)))
}

pub fn predicate<T: NoUninit, P: Predicate<T>>(
    predicate: &P,
) -> Result<Erased<impl Marking>, Error> {
    erase::<T, _>(P::CUDA, predicate.captures(), Passing::new(|item| predicate.passes(item)))
}

pub fn operator<T: NoUninit + Send + Sync, O: Operator<T>>(
    operator: &O,
) -> Result<Erased<impl Scanning>, Error> {
    erase::<T, _>(O::CUDA, operator.captures(), Folding::new(|a, b| operator.combine(a, b)))
}

fn erase<T, Twin>(
    source: &'static str,
    captures: &[u8],
    host: Twin,
) -> Result<Erased<Twin>, Error> {
    check_item(size_of::<T>())?;
    Error::check_limit("bytes of captures", captures.len(), MAX_CAPTURES)?;
    let cuda = Function { source, item: size_of::<T>() as u16, captures: captures.len() as u8 };
    Ok(Erased { cuda, captures: Captures::new(captures), host })
}

/// Refuses an item that is too large for a tile.
pub fn check_item(bytes: usize) -> Result<(), Error> {
    Error::check_limit("bytes for an item", bytes, MAX_ITEM)
}
