//! An input with its output, which may be the same view.

use std::marker::PhantomData;

use super::view::{AnyView, Untyped, View, ViewMut};

/// An input and its output: a pair `(input, output)` of views or buffers, [`in_place`], or for a
/// scan [`widened`](crate::widened).
#[derive(Debug)]
pub struct InOut<'a, T>(pub(crate) AnyInOut<'a>, PhantomData<&'a mut [T]>);

/// An input and its output without their type.
#[derive(Debug)]
pub(crate) struct AnyInOut<'a> {
    /// `None` if it is the output.
    pub input: Option<View<'a, Untyped>>,
    pub output: ViewMut<'a, Untyped>,
}

impl<'a> AnyInOut<'a> {
    /// The view that is read.
    pub fn source(&self) -> &AnyView<'a> {
        self.input.as_ref().map_or(&self.output.0, |input| &input.0)
    }
}

impl<'a, T> InOut<'a, T> {
    /// The output's items must be `T`s, and so must the input's unless both have a dtype.
    pub(crate) fn new(input: View<'a, Untyped>, output: ViewMut<'a, Untyped>) -> Self {
        Self(AnyInOut { input: Some(input), output }, PhantomData)
    }
}

impl<'a, T, I: Into<View<'a, T>>, O: Into<ViewMut<'a, T>>> From<(I, O)> for InOut<'a, T> {
    #[inline]
    fn from((input, output): (I, O)) -> Self {
        Self::new(input.into().erased_as(None), output.into().erased_as(None))
    }
}

/// A view or buffer as both input and output. A select leaves the items after its count as they
/// were.
pub fn in_place<'a, T>(items: impl Into<ViewMut<'a, T>>) -> InOut<'a, T> {
    InOut(AnyInOut { input: None, output: items.into().erased_as(None) }, PhantomData)
}
