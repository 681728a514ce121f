//! A small copy on the host, which is over sooner than its pair could be normalised.

use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};

use itertools::izip;
use restride_kernels::host::Shape;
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

/// Makes the copy in the order of the views' axes, if it is small and plainly valid. Gives whether
/// it did.
#[inline]
pub fn copy_if_small(
    src: &View<'_, Untyped>,
    dst: &mut ViewMut<'_, Untyped>,
    backend: Backend<'_>,
) -> bool {
    let (src, dst) = (&src.0, &dst.0);
    let (Some(policy), Some(from), Some(to)) =
        (may_skip_planning(backend), start_of(src), start_of(dst))
    else {
        return false;
    };
    let (element, bytes) = (dst.element, dst.layout.len().saturating_mul(dst.element));
    let is_plain = (1..=policy.small_bytes).contains(&bytes)
        && src.element == element
        && src.layout.shape().iter().eq(dst.layout.shape())
        && (from.saturating_add(src.memory.bytes) <= to
            || to.saturating_add(dst.memory.bytes) <= from);
    if !is_plain {
        return false;
    }
    let shape = shape_of(dst.layout.shape(), src, dst);
    let src_end = src.memory.owns_gaps.then(|| with_exposed_provenance(from + src.memory.bytes));
    let src = with_exposed_provenance(from + src.layout.offset() * element);
    let dst = with_exposed_provenance_mut(to + dst.layout.offset() * element);
    // SAFETY: each view lies in its buffer, and the buffers lie apart.
    unsafe {
        if is_small(bytes, shape.run(), policy) {
            shape.copy_runs(src, dst, policy.simd());
            return true;
        }
        bytes <= policy.tile_bytes && shape.copy_permuted((src, src_end), dst, policy.simd())
    }
}
