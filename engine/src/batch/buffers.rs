//! Batches of contiguous buffers.

use restride_kernels::batch::{Batch, BatchTuning};
use restride_kernels::host;

use crate::call::{Call, check_lengths};
use crate::{Buffer, BufferMut, Error, Item, Stream, Unsigned, View, ViewMut};

const MAX_BUFFERS: usize = 1 << 32;

/// Where each buffer of a batch starts on both sides, and its length.
#[derive(Debug)]
pub struct Descriptors<'a, O, L> {
    src: View<'a, O>,
    dst: View<'a, O>,
    lengths: View<'a, L>,
}

impl<'a, O: Unsigned, L: Unsigned> Descriptors<'a, O, L> {
    /// Buffer `k` goes from `src[k]` to `dst[k]`, and has `lengths[k]`. The three are
    /// one-dimensional views or buffers, of one length up to 2^32.
    pub fn new(
        src: impl Into<View<'a, O>>,
        dst: impl Into<View<'a, O>>,
        lengths: impl Into<View<'a, L>>,
    ) -> Self {
        Self { src: src.into(), dst: dst.into(), lengths: lengths.into() }
    }

    fn borrow<'c>(&'c mut self, call: &mut Call<'c>) -> Result<Batch, Error> {
        let (src, dst) = (call.read(&mut self.src.0)?, call.read(&mut self.dst.0)?);
        let lengths = call.read(&mut self.lengths.0)?;
        check_lengths(("sources", src.len), ("lengths", lengths.len))?;
        check_lengths(("destinations", dst.len), ("lengths", lengths.len))?;
        Error::check_limit("buffers", lengths.len, MAX_BUFFERS)?;
        Ok(Batch { descriptors: [src, dst, lengths], bounds: None })
    }
}

/// Copies ranges of `src` to ranges of `dst`. Offsets and lengths count elements.
///
/// Sources may overlap. Where destinations do, each byte ends as that of one of their sources,
/// unspecified which. A buffer that is not empty and leaves `src` or `dst` is skipped whole, and
/// `skipped` receives how many were. On a GPU the work is balanced there, whatever the lengths.
///
/// ```
/// use restride::{Descriptors, Host, copy_buffers};
///
/// let (mut text, mut skipped) = (*b"_____", [0]);
/// let buffers = Descriptors::new(&[3_u32, 0, 9], &[0, 2, 4], &[2_u32, 2, 1]);
/// copy_buffers(b"abcde", &mut text, buffers, &mut skipped, &Host::new())?;
/// assert_eq!((&text, skipped), (b"deab_", [1]));
/// # Ok::<(), restride::Error>(())
/// ```
pub fn copy_buffers<'a, T: Item + bytemuck::AnyBitPattern, O: Unsigned, L: Unsigned>(
    src: impl Into<Buffer<'a, T>>,
    dst: impl Into<BufferMut<'a, T>>,
    mut descriptors: Descriptors<'a, O, L>,
    skipped: impl Into<ViewMut<'a, u64>>,
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error> {
    let mut src = View::from(src.into());
    let mut dst = ViewMut::from(dst.into());
    let mut skipped = skipped.into();
    let mut call = Call::new(stream.backend());
    let bounds = (call.read(&mut src.0)?, call.write(&mut dst.0)?, call.count(&mut skipped.0)?);
    let batch = Batch { bounds: Some(bounds), ..descriptors.borrow(&mut call)? };
    // SAFETY: the batch has bounds, and any mixture of bytes is a `T`.
    unsafe { run::<O, L>(call, batch) }
}

/// Like [`copy_buffers`], with addresses for offsets, and lengths in bytes.
///
/// # Safety
///
/// Until the work is done, each source that is not empty must be readable where `stream` runs, and
/// each destination writable and used by nothing else. No destination may meet a source or the
/// descriptors.
pub unsafe fn copy_buffers_raw<L: Unsigned>(
    mut descriptors: Descriptors<'_, u64, L>,
    stream: &(impl Stream + ?Sized),
) -> Result<(), Error> {
    let mut call = Call::new(stream.backend());
    let batch = descriptors.borrow(&mut call)?;
    // SAFETY: the caller answers for the addresses.
    unsafe { run::<u64, L>(call, batch) }
}

/// # Safety
///
/// The columns must be those of `call`, and without bounds the addresses must be valid.
unsafe fn run<O: Unsigned, L: Unsigned>(call: Call<'_>, batch: Batch) -> Result<(), Error> {
    let policy = call.backend.policy;
    let multiprocessors = call.backend.multiprocessors()?.unwrap_or(1);
    let tuning = BatchTuning {
        tiles: multiprocessors * policy.batch_tiles,
        helpers: multiprocessors * policy.batch_helpers,
        heavy: policy.batch_heavy_bytes,
        piece: policy.batch_piece_bytes,
        vectors_per_thread: policy.batch_vectors,
        word_mean: policy.batch_word_mean,
        byte_mean: policy.batch_byte_mean,
    };
    let threads = call.backend.threads();
    // SAFETY: the caller's promise carries over.
    unsafe {
        call.run(|| host::copy_buffers::<O, L>(batch, threads), |job| batch.plan(tuning, job))
    }
}
