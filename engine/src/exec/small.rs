//! A small copy on the host, which is over sooner than its pair could be normalised.

use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};

use itertools::izip;
use restride_kernels::host::Shape;
use restride_layout::Dim;

use super::stream::{Backend, Consumer};
use crate::base::place::Place;
use crate::base::policy::Policy;
use crate::memory::buffer::Handle;
use crate::memory::view::{Untyped, View, ViewMut};
use crate::plan::copy::choice::is_small;

/// Makes the copy in the order of the views' axes, if it is small and plainly valid. Gives whether
/// it did.
#[inline]
pub fn copy_if_small(
    src: &View<'_, Untyped>,
    dst: &mut ViewMut<'_, Untyped>,
    backend: Backend<'_>,
) -> bool {
    let (src, dst, policy) = (&src.0, &dst.0, backend.policy.unwrap_or(&Policy::DEFAULT));
    let (Handle::Address(from), Handle::Address(to)) = (&src.memory.handle, &dst.memory.handle)
    else {
        return false;
    };
    let (from, to, element) = (*from as usize, *to as usize, dst.element);
    let bytes = dst.layout.len().saturating_mul(element);
    let is_plain = matches!(backend.consumer, Consumer::Host)
        && backend.recorder.is_none()
        && backend.kept.is_none_or(|kept| kept.target.place() == Place::Host)
        && (1..=policy.host.small_bytes).contains(&bytes)
        && policy.choice.forced_kernel().is_none()
        && [src.memory.place, dst.memory.place] == [Place::Host; 2]
        && src.element == element
        && src.layout.shape().iter().eq(dst.layout.shape())
        && (from.saturating_add(src.memory.bytes) <= to
            || to.saturating_add(dst.memory.bytes) <= from);
    if !is_plain {
        return false;
    }
    // Only a stride that is never taken can overflow.
    let in_bytes = |stride: &isize| stride.wrapping_mul(element as isize);
    let axes = izip!(dst.layout.shape(), src.layout.strides(), dst.layout.strides()).rev();
    let dims =
        axes.map(|(&extent, src, dst)| Dim { extent, src: in_bytes(src), dst: in_bytes(dst) });
    let shape = Shape::new(element, dims);
    let src_end = src.memory.owns_gaps.then(|| with_exposed_provenance(from + src.memory.bytes));
    let src = with_exposed_provenance(from + src.layout.offset() * element);
    let dst = with_exposed_provenance_mut(to + dst.layout.offset() * element);
    let (policy, run) = (&policy.host, shape.run());
    // SAFETY: each view lies in its buffer, and the buffers lie apart.
    unsafe {
        if is_small(bytes, run, policy) {
            shape.copy_runs(src, dst, policy.simd());
            return true;
        }
        bytes <= policy.tile_bytes && shape.copy_permuted((src, src_end), dst, policy.simd())
    }
}
