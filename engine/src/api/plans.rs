//! Any calls, planned ahead: to explain them, to compile them, and to keep their plans.

use std::cell::RefCell;

use crate::base::error::Error;
use crate::base::target::Target;
use crate::exec::compile::compile;
use crate::exec::explain::Explanation;
use crate::exec::kept::Kept;
use crate::exec::stream::{Backend, Consumer, Stream};

/// The plans of some calls, of any operations. Making them needs no GPU, and with
/// [placeholders](crate::Buffer::placeholder) no memory.
///
/// ```
/// use restride::{Buffer, BufferMut, Host, Layout, Place, Planned, Plans, Stream, Target};
/// use restride::{View, ViewMut, convert};
///
/// let widen = |from: Buffer<u8>, to: BufferMut<f32>, on: &dyn Stream| {
///     let src = View::new(from, Layout::column_major([2, 2])?)?;
///     convert(src, ViewMut::from_shape(to, [2, 2])?, None, on)
/// };
/// let (from, to) = (Buffer::placeholder(Place::Host, 4), BufferMut::placeholder(Place::Host, 4));
/// let plans = Plans::new(&Target::host(), |on| widen(from, to, on))?;
/// plans.compile(&Host::new())?;
///
/// let mut output = [0.0; 4];
/// widen((&[1, 2, 3, 4]).into(), (&mut output).into(), &Planned::new(Host::new(), &plans))?;
/// assert_eq!(output, [1.0, 3.0, 2.0, 4.0]);
/// # Ok::<(), restride::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Plans(pub(super) Kept);

impl Plans {
    /// On the stream that `calls` is given, calls are checked and planned for `target`, and touch
    /// no memory.
    pub fn new(
        target: &Target,
        calls: impl FnOnce(&dyn Stream) -> Result<(), Error>,
    ) -> Result<Self, Error> {
        let kept = RefCell::new(Kept::new(target.clone()));
        calls(&Backend { consumer: Consumer::Keeper(target, &kept), ..Backend::HOST })?;
        Ok(Self(kept.into_inner()))
    }

    /// The plans in full.
    pub fn explain(&self) -> Explanation {
        Explanation::of(&self.0.plans)
    }

    /// Compiles and loads their kernels now, so that no call waits for that.
    pub fn compile(&self, stream: &(impl Stream + ?Sized)) -> Result<(), Error> {
        let backend = stream.backend();
        self.0.target.check_runs_at(backend.place())?;
        let Some(device) = backend.device() else { return Ok(()) };
        self.0.plans.iter().try_for_each(|plan| compile(plan, device))
    }
}

/// A stream whose calls take their plans from [`Plans`].
///
/// A plan serves a call of its operation on any buffers, if the views have the same shapes, strides
/// and types, and lie alike modulo 32 bytes. Other calls are planned as usual, under the policy of
/// the plans' target.
#[derive(Clone, Debug)]
pub struct Planned<'a, S> {
    stream: S,
    plans: &'a Plans,
}

impl<'a, S: Stream> Planned<'a, S> {
    /// Offers `plans` to each call on `stream`.
    pub fn new(stream: S, plans: &'a Plans) -> Self {
        Self { stream, plans }
    }
}

impl<S: Stream> Stream for Planned<'_, S> {
    fn backend(&self) -> Backend<'_> {
        let kept = &self.plans.0;
        Backend { kept: Some(kept), policy: Some(&kept.target.policy), ..self.stream.backend() }
    }
}

/// Says how a call would run on `target`. On the stream that `call` is given, calls are checked and
/// planned, and touch no memory. It needs no GPU, and takes
/// [placeholders](crate::Buffer::placeholder) for buffers.
///
/// ```
/// use restride::{Layout, Route, Slice, Target, copy_within, explain};
///
/// let (mut matrix, rows) = (vec![0_f32; 10_000], Layout::row_major([100, 100])?);
/// let even = rows.slice(1, Slice::from(0..).step(2))?;
/// let odd = rows.slice(1, Slice::from(1..).step(2))?;
/// let explanation = explain(&Target::host(), |dry| copy_within(&mut matrix, &even, &odd, dry))?;
/// assert_eq!(explanation.route(), Route::Direct);
/// println!("{explanation}");
/// # Ok::<(), restride::Error>(())
/// ```
pub fn explain(
    target: &Target,
    call: impl FnOnce(&dyn Stream) -> Result<(), Error>,
) -> Result<Explanation, Error> {
    Ok(Plans::new(target, call)?.explain())
}

/// The scratch that is enough for each of `calls`. On the stream that they are given, calls are
/// checked and planned for `stream`, and then do nothing.
///
/// ```no_run
/// use restride::functions::Sum;
/// use restride::{Scan, Stream, WithScratch, in_place, scan, scratch_bytes};
///
/// let stream = restride::cuda::open(0)?.default_stream();
/// let mut items = stream.alloc_zeros::<f32>(1 << 24)?;
/// let mut sum = |on: &dyn Stream| scan(in_place(&mut items), Sum, Scan::Inclusive, on);
/// let bytes = scratch_bytes(&stream, &mut sum)?;
/// let mut scratch = stream.alloc_zeros::<u8>(bytes)?;
/// sum(&WithScratch::new(&stream, &mut scratch))?;
/// # Ok::<(), restride::Error>(())
/// ```
pub fn scratch_bytes(
    stream: &(impl Stream + ?Sized),
    calls: impl FnOnce(&dyn Stream) -> Result<(), Error>,
) -> Result<usize, Error> {
    Ok(explain(&Target::of(stream)?, calls)?.scratch_bytes())
}
