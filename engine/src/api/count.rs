//! A number that an operation leaves where it ran.

use crate::base::error::Error;
use crate::device::word::Word;
use crate::exec::stream::Stream;
use crate::memory::buffer::{Buffer, BufferMut};

/// One `u64` where a stream runs. On a GPU nothing waits for it until [`Count::get`].
///
/// Operations take any buffer of `u64` for a count, and write its first item. This is a ready-made
/// one.
#[derive(Debug)]
pub struct Count(Storage);

#[derive(Debug)]
enum Storage {
    Host([u64; 1]),
    Gpu(Word),
}

impl Count {
    /// A count of zero. On a GPU this waits for its default stream, so make one and reuse it.
    pub fn new(stream: &(impl Stream + ?Sized)) -> Result<Self, Error> {
        Ok(Self(match stream.backend().device().and_then(|device| device.cuda()) {
            Some(stream) => Storage::Gpu(Word::new(stream)?),
            None => Storage::Host([0]),
        }))
    }

    /// Waits for the work on `stream`, and reads the count.
    pub fn get(&self, stream: &(impl Stream + ?Sized)) -> Result<u64, Error> {
        let backend = stream.backend();
        let (buffer, stream) = (Buffer::from(self).0.place, backend.place());
        match (&self.0, backend.device().and_then(|device| device.cuda())) {
            (Storage::Host([count]), _) if buffer == stream => Ok(*count),
            (Storage::Gpu(word), Some(cuda)) if buffer == stream => word.download(cuda),
            _ => Err(Error::wrong_stream(buffer, stream)),
        }
    }
}

impl<'a> From<&'a Count> for Buffer<'a, u64> {
    fn from(count: &'a Count) -> Self {
        match &count.0 {
            Storage::Host(word) => word.into(),
            Storage::Gpu(word) => word.slice().into(),
        }
    }
}

impl<'a> From<&'a mut Count> for BufferMut<'a, u64> {
    fn from(count: &'a mut Count) -> Self {
        match &mut count.0 {
            Storage::Host(word) => word.into(),
            Storage::Gpu(word) => word.slice_mut().into(),
        }
    }
}
