//! The way that a copy's data takes, which depends on where its two sides lie.

use std::fmt;

use itertools::Itertools;
use restride_kernels::{Conversion, Job};
use restride_layout::{Pair, PerDim};

use super::choice::choose;
use super::{CopyKernel, Setting, Work, new_pair, transfer};
use crate::backend::Backend;
use crate::call::{Access, Call};
use crate::side::Side;
use crate::view::Operand;
use crate::{Error, Layout, Place, Policy};

/// The ways between two views. Each prints as its name in lower case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Route {
    /// One kernel, on memory of its own device.
    Direct,
    /// Into temporary memory and out again.
    Scratch,
    /// The GPU's copy engine, to or from pinned memory.
    Dma,
    /// One kernel of the GPU, which reaches into pinned memory.
    Mapped,
    /// In chunks, which pass between pinned memory and scratch on the GPU, and are permuted there.
    Relayed,
    /// In chunks, which the host moves between pageable and pinned memory.
    Staged,
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["direct", "scratch", "dma", "mapped", "relayed", "staged"][*self as usize])
    }
}

/// A copy between memory that is borrowed.
#[derive(Clone, Copy)]
pub(super) struct Move<'a> {
    pub src: Side<'a>,
    pub dst: Side<'a>,
    pub conversion: Option<Conversion>,
}

impl<'a> Move<'a> {
    #[inline]
    pub fn of(
        call: &mut Call<'a>,
        src: &'a mut Operand<'_>,
        dst: &'a mut Operand<'_>,
        access: Access,
    ) -> Result<Self, Error> {
        Ok(Self {
            src: call.side(src, Access::Read)?,
            dst: call.side(dst, access)?,
            conversion: None,
        })
    }

    /// The same memory through other layouts.
    pub fn through<'b>(self, src: &'b Layout, dst: &'b Layout) -> Move<'b> {
        Move { src: self.src.through(src), dst: self.dst.through(dst), conversion: self.conversion }
    }

    #[inline]
    pub fn pair(&self) -> Result<Pair, Error> {
        let src = (self.src.layout, self.src.element);
        let dst = (self.dst.layout, self.dst.element);
        if self.conversion.is_some() { Ok(Pair::converting(src, dst)?) } else { new_pair(src, dst) }
    }

    /// Whether the move is staged. It is an error if the stream cannot make it at all.
    #[inline]
    fn is_staged(&self, stream: Place) -> Result<bool, Error> {
        match (self.src.place, self.dst.place) {
            (src, dst) if stream.reaches(src) && stream.reaches(dst) => Ok(false),
            (Place::Host, gpu) | (gpu, Place::Host) if gpu == stream && gpu != Place::Host => {
                Ok(true)
            }
            (Place::Gpu(src), Place::Gpu(dst)) if src != dst => Err(Error::TwoGpus { src, dst }),
            (_, buffer @ Place::Gpu(_)) | (buffer @ Place::Gpu(_), _) if buffer != stream => {
                Err(Error::wrong_stream(buffer, stream))
            }
            _ => Err(Error::wrong_stream(Place::Host, stream)),
        }
    }

    /// Whether one kernel would move many tiles across the bus.
    #[inline]
    pub fn is_relayed(&self, backend: Backend<'_>) -> Result<bool, Error> {
        if self.src.place == self.dst.place || backend.place() == Place::Host {
            return Ok(false);
        }
        let pair = self.pair()?.normalize();
        let setting = self.setting(backend.place(), backend)?;
        let is_tiled = choose(&pair, &setting).kernel == CopyKernel::Transpose;
        Ok(is_tiled && pair.bytes() > backend.policy.relay_bytes)
    }

    #[inline]
    fn setting<'b>(&self, place: Place, backend: Backend<'b>) -> Result<Setting<'b>, Error> {
        let is_gpu = place != Place::Host;
        Ok(Setting {
            policy: backend.policy,
            multiprocessors: if is_gpu { backend.multiprocessors()? } else { None },
            conversion: self.conversion,
            remote: [self.src.place, self.dst.place].map(|side| is_gpu && side == Place::Pinned),
        })
    }

    /// # Safety
    ///
    /// The sides must be valid until the work is done, and lie apart. The destination must not
    /// overlap itself. Numbers that are converted must be aligned, and of the conversion's types.
    pub unsafe fn run(&self, backend: Backend<'_>) -> Result<(), Error> {
        let stream = backend.place();
        // SAFETY: the caller's promise carries over.
        unsafe {
            if self.is_staged(stream)? {
                transfer::staged(*self, backend)
            } else if self.is_relayed(backend)? {
                transfer::relayed(*self, backend)
            } else {
                self.run_at(stream, backend)
            }
        }
    }

    /// One kernel at `place`, which reaches both sides. It is the backend's, or else the host.
    ///
    /// # Safety
    ///
    /// As for [`Move::run`].
    pub unsafe fn run_at(&self, place: Place, backend: Backend<'_>) -> Result<(), Error> {
        let setting = self.setting(place, backend)?;
        let origins = [self.src.origin(), self.dst.origin()];
        let mut job = Job::default();
        let work = Work::new(self.pair()?, origins, &setting, &mut job)?;
        backend.note(|explanation| {
            explanation.takes(match work.choice.kernel {
                CopyKernel::Dma => Route::Dma,
                _ if setting.remote.contains(&true) => Route::Mapped,
                _ => Route::Direct,
            });
            self.pair().into_iter().for_each(|given| explanation.add(given, &work, &job));
        });
        // SAFETY: the work is for these sides.
        unsafe { work.run(&job, origins, self.src.owns_gaps, backend) }
    }

    /// Copies into scratch that has the first layout, and out of it by the second.
    ///
    /// # Safety
    ///
    /// As for [`Move::run`], but the sides may overlap. The second layout may name only addresses
    /// of the first, which must not overlap itself.
    pub unsafe fn run_through_scratch(
        &self,
        layouts: [&Layout; 2],
        backend: Backend<'_>,
    ) -> Result<(), Error> {
        backend.note(|explanation| explanation.takes(Route::Scratch));
        let bytes = layouts[0].span().end.saturating_mul(self.src.element);
        let legs = |base: u64| {
            let scratch = Side { base, place: backend.place(), owns_gaps: true, ..self.src };
            [
                Move { src: self.src, dst: scratch.through(layouts[0]), conversion: None },
                Move { src: scratch.through(layouts[1]), ..*self },
            ]
        };
        self.is_staged(backend.place())?;
        legs(0).iter().try_for_each(|leg| leg.pair().map(drop))?;
        // The caller's scratch can be lent only once, so no leg may be relayed.
        let policy = &Policy { relay_bytes: usize::MAX, ..backend.policy.clone() };
        Backend { policy, ..backend }.in_steps(|backend| {
            backend.with_scratch(bytes, &|base| {
                // SAFETY: the scratch holds both layouts, and is apart from both sides.
                legs(base).iter().try_for_each(|leg| unsafe { leg.run(backend) })
            })
        })
    }
}

/// `layout` without its repeats, and a dense layout of that shape whose axes lie as `model`'s do.
pub(super) fn compact_like(layout: &Layout, model: &Layout) -> Result<(Layout, Layout), Error> {
    let axes = layout.shape().iter().zip(layout.strides());
    let shape: PerDim<_> =
        axes.map(|(&extent, &stride)| if stride == 0 { extent.min(1) } else { extent }).collect();
    let (mut strides, mut count) = (PerDim::from_elem(0, shape.len()), 1_isize);
    for k in (0..shape.len()).sorted_by_key(|&k| model.strides()[k].unsigned_abs()) {
        (strides[k], count) = (count, count.saturating_mul(shape[k] as isize));
    }
    Ok((Layout::new(&shape, layout.strides(), layout.offset())?, Layout::new(&shape, strides, 0)?))
}
