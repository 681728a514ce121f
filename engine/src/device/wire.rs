//! What the executor asks of the library that carries bytes between ranks.

use crate::base::error::Error;

/// Bytes that go to another rank, or come from one.
#[derive(Clone, Copy, Debug, Hash)]
pub struct Message<Origin> {
    /// That rank.
    pub peer: usize,
    /// Where the bytes start.
    pub origin: Origin,
    /// How many there are.
    pub bytes: usize,
    /// Whether they go.
    pub is_sent: bool,
}

/// A rank's link to the others, beside one stream.
pub trait Wire {
    /// Its own rank, and the number of ranks.
    fn rank(&self) -> (usize, usize);

    /// Queues some messages together, after what the stream has so far.
    ///
    /// # Safety
    ///
    /// Their bytes must be valid, and used by nothing else, until [`Wire::finish`].
    unsafe fn start(&self, messages: &[Message<u64>]) -> Result<(), Error>;

    /// Makes the stream's later work wait for those.
    fn finish(&self) -> Result<(), Error>;
}
