//! A small copy on the host, which is over sooner than its pair could be normalised.

use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};

use itertools::izip;
use restride_kernels::host::{Shape, convert_dense};
use restride_kernels::{Conversion, FactorKind, Format};
use restride_layout::Dim;

use super::stream::{Backend, Consumer};
use crate::base::place::Place;
use crate::base::policy::{HostPolicy, Policy};
use crate::memory::buffer::Handle;
use crate::memory::view::{AnyView, Untyped, View, ViewMut};
use crate::plan::copy::choice::is_small;

/// The host's policy, if the call runs there and nobody needs its plan.
#[inline]
pub(super) fn may_skip_planning(backend: Backend<'_>) -> Option<&HostPolicy> {
    let policy = backend.policy.unwrap_or(&Policy::DEFAULT);
    let may_skip = matches!(backend.consumer, Consumer::Host)
        && backend.recorder.is_none()
        && backend.kept.is_none_or(|kept| kept.target.place() == Place::Host)
        && policy.choice.forced_kernel().is_none();
    may_skip.then_some(&policy.host)
}

/// The address of a view's buffer, if that is plain memory of the host.
#[inline]
pub(super) fn start_of(view: &AnyView<'_>) -> Option<usize> {
    match (&view.memory.handle, view.memory.place) {
        (&Handle::Address(start), Place::Host) => Some(start as usize),
        _ => None,
    }
}

/// The box of these extents, in the order of the views' axes.
#[inline(always)]
pub(super) fn shape_of(extents: &[usize], src: &AnyView<'_>, dst: &AnyView<'_>) -> Shape {
    // Only a stride that is never taken can overflow.
    let in_bytes = |stride: &isize| stride.wrapping_mul(dst.element as isize);
    let axes = izip!(extents, src.layout.strides(), dst.layout.strides()).rev();
    let dims =
        axes.map(|(&extent, src, dst)| Dim { extent, src: in_bytes(src), dst: in_bytes(dst) });
    Shape::new(dst.element, dims)
}

/// Two views of one shape, in separate buffers of the host.
struct Ends<'a> {
    policy: &'a HostPolicy,
    /// The addresses of index zero.
    origins: (*const u8, *mut u8),
    /// Those of the destination's elements, which are not 0.
    bytes: usize,
}

impl<'a> Ends<'a> {
    /// `None` unless a copy between the views is plainly valid, and may be small enough.
    #[inline(always)]
    fn of(src: &AnyView<'_>, dst: &AnyView<'_>, backend: Backend<'a>) -> Option<Self> {
        let (policy, from, to) = (may_skip_planning(backend)?, start_of(src)?, start_of(dst)?);
        let bytes = dst.layout.len().saturating_mul(dst.element);
        let is_plain = bytes > 0
            && (bytes <= policy.small_bytes || policy.is_small_for_long_runs(bytes))
            && src.layout.shape().iter().eq(dst.layout.shape())
            && (from.saturating_add(src.memory.bytes) <= to
                || to.saturating_add(dst.memory.bytes) <= from);
        is_plain.then(|| {
            let src = with_exposed_provenance(from + src.layout.offset() * src.element);
            let dst = with_exposed_provenance_mut(to + dst.layout.offset() * dst.element);
            Self { policy, origins: (src, dst), bytes }
        })
    }
}

/// Makes the copy in the order of the views' axes, if it is small and plainly valid. Gives whether
/// it did.
#[inline]
pub fn copy_if_small(
    src: &View<'_, Untyped>,
    dst: &mut ViewMut<'_, Untyped>,
    backend: Backend<'_>,
) -> bool {
    let (src, dst) = (&src.0, &dst.0);
    let ends = Ends::of(src, dst, backend).filter(|_| src.element == dst.element);
    let Some(Ends { policy, origins: (from, to), bytes }) = ends else { return false };
    let shape = shape_of(dst.layout.shape(), src, dst);
    let src_end = start_of(src).filter(|_| src.memory.owns_gaps);
    let src_end = src_end.map(|start| with_exposed_provenance(start + src.memory.bytes));
    // SAFETY: each view lies in its buffer, and the buffers lie apart.
    unsafe {
        if shape.run() >= policy.long_run || is_small(bytes, shape.run(), policy) {
            shape.copy_runs(from, to, policy.simd());
            return true;
        }
        bytes <= policy.small_bytes.min(policy.tile_bytes)
            && shape.copy_permuted((from, src_end), to, policy.simd())
    }
}

/// The same for a conversion between row-major numbers, whose factors are constants.
#[inline]
pub fn convert_if_small(
    src: &View<'_, Untyped>,
    dst: &mut ViewMut<'_, Untyped>,
    conversion: &Conversion,
    backend: Backend<'_>,
) -> bool {
    let (src, dst, cast) = (&src.0, &dst.0, conversion.cast);
    let Some(Ends { policy, origins, .. }) = Ends::of(src, dst, backend) else { return false };
    let is_dense = |view: &AnyView<'_>, format: Format| {
        view.element == format.dtype.size() && view.layout.is_row_major()
    };
    let is_plain = is_dense(src, cast.from)
        && is_dense(dst, cast.to)
        && !conversion.kinds.iter().any(|kind| matches!(kind, FactorKind::View(_)));
    if is_plain {
        // SAFETY: each view's numbers are adjacent in its buffer, and the buffers lie apart.
        unsafe { convert_dense(conversion, origins, dst.layout.len(), policy.simd()) };
    }
    is_plain
}
