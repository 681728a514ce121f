//! Where a call runs on a GPU, and its order among the work of its arrays' libraries.

use std::sync::Arc;

use restride::Error;
use restride::cuda::cudarc::driver::CudaStream;
use restride::cuda::{LEGACY_STREAM, is_capturing};
use restride_foreign::gpu::Gpu;
use smallvec::SmallVec;

use crate::import::Ordering;

pub struct Queue {
    pub gpu: usize,
    /// The caller's choice, or else the current stream of the first array's library.
    pub stream: usize,
    is_given: bool,
    /// The current streams of libraries that have another.
    others: SmallVec<[Other; 2]>,
}

#[derive(Clone, Copy, PartialEq)]
struct Other {
    stream: usize,
    /// Whether its work so far is still to be waited for. An exporter may have seen to that.
    is_pending: bool,
}

/// A stream that waits for what a call must follow.
pub struct Joined {
    pub stream: Arc<CudaStream>,
    pub is_capturing: bool,
    /// The streams whose later work must follow the call.
    followers: SmallVec<[Arc<CudaStream>; 2]>,
}

impl Ordering {
    /// The stream on which the library goes on.
    pub fn stream(self) -> usize {
        if let Self::Current(stream) = self { stream } else { LEGACY_STREAM }
    }
}

impl Queue {
    pub fn new(gpu: usize, given: Option<usize>, first: Ordering) -> Self {
        let stream = given.unwrap_or(first.stream());
        Self { gpu, stream, is_given: given.is_some(), others: SmallVec::new() }
    }

    /// Orders the call among the work of an array's library. Gives whether that library's later work
    /// is then sure to follow it. An array of another GPU is refused later.
    pub fn add(&mut self, gpu: usize, ordering: Ordering) -> bool {
        let other = Other {
            stream: ordering.stream(),
            is_pending: matches!(ordering, Ordering::Current(_)),
        };
        if gpu == self.gpu && other.stream != self.stream && !self.others.contains(&other) {
            self.others.push(other);
        }
        !self.is_given || other.stream == self.stream
    }

    /// A capture can be ordered only among its own streams. Its place among all other work is that of
    /// the graph's launch. So if any library is capturing, the call runs there unless the caller has
    /// chosen a stream, and that stream joins the capture.
    #[inline]
    pub fn join(&self, gpu: &Gpu) -> Result<Joined, Error> {
        let mut stream = gpu.stream(self.stream);
        let mut captures = is_capturing(&stream)?;
        let mut others = SmallVec::<[_; 2]>::new();
        for other in &self.others {
            let stream = gpu.stream(other.stream);
            others.push((is_capturing(&stream)?, stream, other.is_pending));
        }
        if !captures && let Some(place) = others.iter().position(|other| other.0) {
            captures = true;
            if !self.is_given {
                stream = others.remove(place).1;
            }
        }
        let mut followers = SmallVec::new();
        for (_, other, is_pending) in others.into_iter().filter(|other| other.0 == captures) {
            if is_pending {
                stream.join(&other)?;
            }
            followers.extend((!self.is_given).then_some(other));
        }
        Ok(Joined { stream, is_capturing: captures, followers })
    }
}

impl Joined {
    /// Makes the other libraries' later work wait for all that is now queued.
    #[inline]
    pub fn release(&self) -> Result<(), Error> {
        Ok(self.followers.iter().try_for_each(|other| other.join(&self.stream))?)
    }
}
