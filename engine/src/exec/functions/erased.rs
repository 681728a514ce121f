//! Functions without the type of their items.

use std::marker::PhantomData;

use bytemuck::NoUninit;
use restride_kernels::gpu::{Accumulator, Captures, Function, MAX_CAPTURES, MAX_ITEM};
use restride_kernels::host::accumulators::{self, Grouping};
use restride_kernels::host::{Folding, Heads, Marking, Passing};

use super::traits::{Equality, Nature, Operator, Predicate};
use crate::base::error::Error;

/// What a GPU needs of a function, and its twin for the host.
pub struct Erased<Twin: ?Sized> {
    pub cuda: Function,
    pub captures: Captures,
    pub host: Twin,
}

/// An equality or a predicate.
pub type AnyTest<'a> = Erased<dyn Marking + 'a>;

/// The same for an operator.
pub struct AnyOperator<'a> {
    pub cuda: Accumulator,
    pub captures: Captures,
    pub host: &'a dyn Folding,
}

/// The host's twins of the functions of one call.
#[derive(Clone, Copy, Default)]
pub struct HostTwins<'a> {
    pub marking: Option<&'a dyn Marking>,
    pub folding: Option<&'a dyn Folding>,
}

pub fn equality<T: NoUninit, E: Equality<T>>(equality: &E) -> Result<Erased<impl Marking>, Error> {
    erase::<T, _>(E::CUDA, equality.captures(), Heads::new(|a, b| equality.equal(a, b)))
}

pub fn predicate<T: NoUninit, P: Predicate<T>>(
    predicate: &P,
) -> Result<Erased<impl Marking>, Error> {
    erase::<T, _>(P::CUDA, predicate.captures(), Passing::new(|item| predicate.passes(item)))
}

pub fn operator<'a, T: NoUninit + Send + Sync, O: Operator<T>>(
    operator: &'a O,
) -> Result<AnyOperator<'a>, Error> {
    let Erased { cuda, captures, .. } = erase::<T, _>(O::CUDA, operator.captures(), ())?;
    // A test that is constant keeps the kernels from being compiled for both.
    let (floats, host): (_, &dyn Folding) = if const { matches!(O::NATURE, Nature::Floats { .. }) }
    {
        let Nature::Floats { running_bytes, host } = O::NATURE else { unreachable!() };
        (Some(running_bytes), host)
    } else {
        // SAFETY: it is transparent over the operator.
        (None, unsafe { &*(&raw const *operator).cast::<Direct<T, O>>() })
    };
    Ok(AnyOperator { cuda: Accumulator { operator: cuda, floats }, captures, host })
}

/// An operator that runs on its items as they are.
#[repr(transparent)]
struct Direct<T, O>(O, PhantomData<T>);

impl<T: Copy + Send + Sync, O: Operator<T>> accumulators::Accumulator for Direct<T, O> {
    type Item = T;
    type Running = T;
    const GROUPING: Grouping =
        if matches!(O::NATURE, Nature::Exact) { Grouping::Exact } else { Grouping::Fixed };

    #[inline(always)]
    fn enter(item: T) -> T {
        item
    }

    #[inline(always)]
    fn combine(&self, earlier: T, later: T) -> T {
        self.0.combine(earlier, later)
    }

    #[inline(always)]
    fn leave(running: T) -> T {
        running
    }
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
