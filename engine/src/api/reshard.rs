//! A tensor that is spread over ranks, from one set of boxes to another.

#[cfg(feature = "nccl")]
use cudarc::nccl::Comm;
use restride_layout::{Exchange, Region};

#[cfg(feature = "nccl")]
use super::items::AnyBytes;
use super::plans::explain;
use crate::base::error::Error;
use crate::base::target::Target;
#[cfg(feature = "nccl")]
use crate::device::nccl::Nccl;
use crate::exec::explain::Explanation;
use crate::exec::stream::Stream;
use crate::memory::view::{View, ViewMut};
use crate::ops::reshard;

/// One rank's plan to turn the box of a tensor that it holds into the box that it wants.
///
/// Each wanted element is sent once, unless the rank has it, and replicas share the sending. Every
/// rank makes its own plan from all the boxes, without talking. A view has the shape of its box, and
/// any layout.
///
/// [`Reshard::pack`] and [`Reshard::unpack`] go around any all-to-all with counts. With the feature
/// `nccl`, `run` does it all. Views made [`into_untyped`](View::into_untyped) convert.
///
/// ```
/// use restride::layout::{Placement::Shard, Region};
/// use restride::{Host, Reshard, View, ViewMut};
///
/// let rows = Region::of_mesh(&[2, 4], &[2], &[Shard(0)])?;
/// let columns = Region::of_mesh(&[2, 4], &[2], &[Shard(1)])?;
/// let (plan, host) = (Reshard::new(&rows, &columns, 0)?, Host::new());
/// assert_eq!((plan.send_counts(), plan.recv_counts()), (vec![0, 2], vec![0, 2]));
///
/// let (src, mut send, mut dst) = (View::from_shape(b"abcd", [1, 4])?, [0; 2], [0; 4]);
/// plan.pack(src.clone(), &mut send, &host)?;
/// assert_eq!(&send, b"cd");
/// // The wire takes that to rank 1, and brings "ef" from there.
/// plan.unpack(src, b"ef", ViewMut::from_shape(&mut dst, [2, 2])?, &host)?;
/// assert_eq!(&dst, b"abef");
/// # Ok::<(), restride::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Reshard {
    exchange: Exchange,
    fingerprint: u64,
}

impl Reshard {
    /// Takes the box that each rank holds, and the one that it wants. They may be uneven or empty,
    /// and may overlap. [`Region::of_mesh`] makes the usual ones.
    pub fn new(src_boxes: &[Region], dst_boxes: &[Region], rank: usize) -> Result<Self, Error> {
        let exchange = Exchange::new(src_boxes, dst_boxes, rank)?;
        let ranges = src_boxes.iter().chain(dst_boxes).flat_map(Region::ranges);
        let edges = ranges.flat_map(|range| [range.start, range.end]);
        Ok(Self {
            exchange,
            fingerprint: digest(edges.chain([src_boxes.len()]).map(|it| it as u64)),
        })
    }

    /// The pieces that it keeps, sends and receives.
    pub fn exchange(&self) -> &Exchange {
        &self.exchange
    }

    /// The elements that it sends to each rank: 0 to itself.
    pub fn send_counts(&self) -> Vec<usize> {
        self.exchange.send_counts()
    }

    /// The elements that it receives from each rank: 0 from itself.
    pub fn recv_counts(&self) -> Vec<usize> {
        self.exchange.recv_counts()
    }

    /// A number that is the same on all ranks if their plans fit together. It depends on the boxes,
    /// and on the version of this crate.
    pub fn fingerprint(&self) -> u64 {
        self.fingerprint
    }

    /// Writes the messages to all ranks, end to end, by one [`copy_many`](crate::copy_many). `send`
    /// has one dimension, and at least the sum of the counts.
    pub fn pack<'a, T: 'a>(
        &self,
        src: impl Into<View<'a, T>>,
        send: impl Into<ViewMut<'a, T>>,
        stream: &(impl Stream + ?Sized),
    ) -> Result<(), Error> {
        reshard::pack(&self.exchange, src.into().erased(), send.into().erased(), stream.backend())
    }

    /// Fills `dst` from the messages of all ranks and from the rank's own part of `src`, likewise.
    pub fn unpack<'a, T: 'a>(
        &self,
        src: impl Into<View<'a, T>>,
        recv: impl Into<View<'a, T>>,
        dst: impl Into<ViewMut<'a, T>>,
        stream: &(impl Stream + ?Sized),
    ) -> Result<(), Error> {
        let (src, recv) = (src.into(), recv.into());
        reshard::unpack(
            &self.exchange,
            [src.erased(), recv.erased()],
            dst.into().erased(),
            stream.backend(),
        )
    }

    /// How `run` would go on these views, which may be placeholders. It needs no GPU and no NCCL.
    pub fn explain<T>(
        &self,
        src: View<'_, T>,
        mut dst: ViewMut<'_, T>,
        target: &Target,
    ) -> Result<Explanation, Error> {
        explain(target, |on| {
            reshard::run(&self.exchange, (src.erased(), dst.erased()), None, on.backend())
        })
    }

    /// [`Reshard::explain`]'s call, over any wire.
    #[cfg(feature = "custom-device")]
    #[doc(hidden)]
    pub fn run_over<T: super::items::AnyBytes>(
        &self,
        (src, mut dst): (View<'_, T>, ViewMut<'_, T>),
        wire: &dyn crate::device::wire::Wire,
        stream: &dyn Stream,
    ) -> Result<(), Error> {
        reshard::run(&self.exchange, (src.erased(), dst.erased()), Some(wire), stream.backend())
    }
}

#[cfg(feature = "nccl")]
impl Reshard {
    /// Packs, exchanges over NCCL, and unpacks. Every rank of the communicator must call it.
    ///
    /// It goes in rounds, whose scratch is at most four times the policy's `reshard_round_bytes`, or
    /// 64 MiB. A message that is contiguous in its view is not packed. Between two types the wire
    /// carries the narrower.
    ///
    /// The messages go on the communicator's stream. If `stream` is another, packing overlaps them.
    /// In either case later work on `stream` finds the result.
    ///
    /// Ranks that disagree may wait for ever, so call [`Reshard::check`] once. After [`Error::Nccl`]
    /// the destination may be partly written.
    pub fn run<T: AnyBytes>(
        &self,
        src: View<'_, T>,
        mut dst: ViewMut<'_, T>,
        comm: &Comm,
        stream: &(impl Stream + ?Sized),
    ) -> Result<(), Error> {
        let (backend, own) = (stream.backend(), comm.stream());
        let gpu = crate::base::place::Place::Gpu(comm.ordinal());
        if backend.place() != gpu {
            return Err(Error::wrong_stream(gpu, backend.place()));
        }
        let stream = backend.device().and_then(|device| device.cuda()).unwrap_or(&own);
        reshard::run(
            &self.exchange,
            (src.erased(), dst.erased()),
            Some(&Nccl { comm, stream }),
            backend,
        )
    }

    /// Gives every rank an error if [`Reshard::run`] would be refused on any, or if they differ in
    /// their boxes, types or rounds. Every rank must call it. It waits for them, and writes nothing.
    pub fn check<T>(
        &self,
        src: View<'_, T>,
        dst: ViewMut<'_, T>,
        comm: &Comm,
        stream: &(impl Stream + ?Sized),
    ) -> Result<(), Error> {
        let wire = Nccl { comm, stream: &comm.stream() };
        let types = [&src.0, &dst.0].map(|view| {
            [
                view.element as u64,
                view.dtype.map_or(u64::MAX, |it| it as u64),
                view.is_swapped.into(),
            ]
        });
        let own = Target::of(stream).and_then(|target| {
            reshard::check_rank(&self.exchange, &wire)?;
            self.explain(src, dst, &target)?;
            let rest = [self.fingerprint, target.policy.transfer.round_bytes as u64];
            Ok(digest(types.into_iter().flatten().chain(rest)))
        });
        let all = wire.gather(*own.as_ref().unwrap_or(&0))?;
        let own = own?;
        all.iter()
            .position(|&other| other != own)
            .map_or(Ok(()), |rank| Err(Error::RanksDisagree { rank }))
    }
}

fn digest(words: impl Iterator<Item = u64>) -> u64 {
    let bytes: Vec<_> = words.flat_map(u64::to_le_bytes).collect();
    let hash = blake3::Hasher::new()
        .update(env!("CARGO_PKG_VERSION").as_bytes())
        .update(&bytes)
        .finalize();
    u64::from_le_bytes(*hash.as_bytes().first_chunk().expect("a hash has 32 bytes"))
}
