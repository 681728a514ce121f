//! Lists of views, which a call takes a window at a time.

use std::ops::Range;

use crate::base::error::Error;

/// A list of which only some items need to exist at one time.
pub trait Windowed<T> {
    fn len(&self) -> usize;

    fn window(&mut self, range: Range<usize>) -> Result<&[T], Error>;
}

/// The same for views that are written.
pub trait WindowedMut<T>: Windowed<T> {
    fn window_mut(&mut self, range: Range<usize>) -> Result<&mut [T], Error>;
}

impl<T> Windowed<T> for &[T] {
    fn len(&self) -> usize {
        <[T]>::len(self)
    }

    fn window(&mut self, range: Range<usize>) -> Result<&[T], Error> {
        Ok(&self[range])
    }
}

impl<T> Windowed<T> for &mut [T] {
    fn len(&self) -> usize {
        <[T]>::len(self)
    }

    fn window(&mut self, range: Range<usize>) -> Result<&[T], Error> {
        Ok(&self[range])
    }
}

impl<T> WindowedMut<T> for &mut [T] {
    fn window_mut(&mut self, range: Range<usize>) -> Result<&mut [T], Error> {
        Ok(&mut self[range])
    }
}

/// A list whose items are made when a call needs them. A view takes over 200 bytes, so a binding keeps
/// a long list in a form of its own.
pub struct LazyList<'a, T> {
    len: usize,
    /// Without it, the window is the whole list.
    make: Option<Make<'a, T>>,
    window: Vec<T>,
}

type Make<'a, T> = Box<dyn Fn(usize) -> Result<T, Error> + 'a>;

impl<'a, T> LazyList<'a, T> {
    /// `make` gives the item at a position. It may be asked for one again, and should give the same.
    pub fn new(len: usize, make: impl Fn(usize) -> Result<T, Error> + 'a) -> Self {
        Self { len, make: Some(Box::new(make)), window: Vec::new() }
    }
}

impl<T> Default for LazyList<'_, T> {
    fn default() -> Self {
        Vec::new().into()
    }
}

/// One whose items are all made already.
impl<T> From<Vec<T>> for LazyList<'_, T> {
    fn from(items: Vec<T>) -> Self {
        Self { len: items.len(), make: None, window: items }
    }
}

impl<T> Windowed<T> for LazyList<'_, T> {
    fn len(&self) -> usize {
        self.len
    }

    fn window(&mut self, range: Range<usize>) -> Result<&[T], Error> {
        Ok(self.window_mut(range)?)
    }
}

impl<T> WindowedMut<T> for LazyList<'_, T> {
    fn window_mut(&mut self, range: Range<usize>) -> Result<&mut [T], Error> {
        let Some(make) = &self.make else { return Ok(&mut self.window[range]) };
        self.window.clear();
        self.window.reserve_exact(range.len());
        for position in range {
            let item = make(position).map_err(|error| error.of_piece_among(position, self.len))?;
            self.window.push(item);
        }
        Ok(&mut self.window)
    }
}
