//! A number that an operation leaves where it ran.

use std::cell::Cell;

use crate::base::error::Error;
use crate::device::word::Word;
use crate::exec::stream::Stream;
use crate::memory::buffer::{Buffer, BufferMut};
use crate::memory::counter::{Check, Counter, check_room};

/// One `u64` where a stream runs. On a GPU nothing waits for it until [`Count::get`].
///
/// Operations also take any buffer of `u64` for a count, and write its first item. Whoever reads
/// such a one must compare it with the output's length, which `get` does here.
#[derive(Debug)]
pub struct Count {
    storage: Storage,
    /// The room of the outputs whose items it counts. A count of skipped work has none.
    room: Option<usize>,
}

#[derive(Debug)]
enum Storage {
    Host([u64; 1]),
    Gpu(Word),
}

impl Count {
    /// A count of zero. On a GPU this waits for its default stream, so make one and reuse it.
    pub fn new(stream: &(impl Stream + ?Sized)) -> Result<Self, Error> {
        let storage = match stream.backend().device().and_then(|device| device.cuda()) {
            Some(stream) => Storage::Gpu(Word::new(stream)?),
            None => Storage::Host([0]),
        };
        Ok(Self { storage, room: None })
    }

    /// Waits for the work on `stream`, and reads the count.
    ///
    /// # Errors
    ///
    /// [`Error::OutputTooShort`] gives the size needed, if an output got only the items that fit.
    pub fn get(&self, stream: &(impl Stream + ?Sized)) -> Result<u64, Error> {
        let backend = stream.backend();
        let (buffer, stream) = (Buffer::from(self).0.place, backend.place());
        let count = match (&self.storage, backend.device().and_then(|device| device.cuda())) {
            (Storage::Host([count]), _) if buffer == stream => *count,
            (Storage::Gpu(word), Some(cuda)) if buffer == stream => word.download(cuda)?,
            _ => return Err(Error::wrong_stream(buffer, stream)),
        };
        check_room(count, self.room).map(|()| count)
    }
}

impl<'a> From<&'a Count> for Buffer<'a, u64> {
    fn from(count: &'a Count) -> Self {
        match &count.storage {
            Storage::Host(word) => word.into(),
            Storage::Gpu(word) => word.slice().into(),
        }
    }
}

impl<'a> From<&'a mut Count> for Counter<'a> {
    fn from(Count { storage, room }: &'a mut Count) -> Self {
        let buffer: BufferMut<'a, u64> = match storage {
            Storage::Host(word) => word.into(),
            Storage::Gpu(word) => word.slice_mut().into(),
        };
        Self { view: buffer.into(), check: Check::Later(Cell::from_mut(room)) }
    }
}
