//! A small copy, cast or gather on the host, which is over sooner than it could be planned.

use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};

use itertools::izip;
use restride_kernels::host::{RunGather, Shape, convert_dense};
use restride_kernels::{Conversion, Dtype, FactorKind, Format};
use restride_layout::{Dim, PerDim};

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

/// The address of index zero.
#[inline]
pub(super) fn origin_of(view: &AnyView<'_>) -> Option<usize> {
    Some(start_of(view)?.wrapping_add(view.layout.offset().wrapping_mul(view.element)))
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

/// Whether a copy between them only moves bytes. A bool would become 0 or 1.
#[inline]
pub(super) fn keeps_bytes(src: &AnyView<'_>, dst: &AnyView<'_>) -> bool {
    let are_alike =
        |(from, to)| from == to && to != Dtype::Bool && src.is_swapped == dst.is_swapped;
    src.element == dst.element && src.dtype.zip(dst.dtype).is_none_or(are_alike)
}

/// The addresses of index zero, if the views are in separate buffers of the host.
#[inline(always)]
fn origins_apart(src: &AnyView<'_>, dst: &AnyView<'_>) -> Option<(*const u8, *mut u8)> {
    let (from, to) = (start_of(src)?, start_of(dst)?);
    let lie_apart =
        from.saturating_add(src.memory.bytes) <= to || to.saturating_add(dst.memory.bytes) <= from;
    let (from, to) = (origin_of(src)?, origin_of(dst)?);
    lie_apart.then_some((with_exposed_provenance(from), with_exposed_provenance_mut(to)))
}

/// Two views in separate buffers of the host.
struct Ends<'a> {
    policy: &'a HostPolicy,
    /// The addresses of index zero.
    origins: (*const u8, *mut u8),
    /// Those of the destination's elements, which are not 0.
    bytes: usize,
}

impl<'a> Ends<'a> {
    /// `None` if the destination is empty, or too large for any way without a plan.
    #[inline(always)]
    fn of(src: &AnyView<'_>, dst: &AnyView<'_>, backend: Backend<'a>) -> Option<Self> {
        let (policy, origins) = (may_skip_planning(backend)?, origins_apart(src, dst)?);
        let bytes = dst.layout.len().saturating_mul(dst.element);
        let is_small = bytes <= policy.small_bytes || policy.is_small_for_long_runs(bytes);
        (bytes > 0 && is_small).then_some(Self { policy, origins, bytes })
    }
}

#[inline(always)]
fn have_one_shape(src: &AnyView<'_>, dst: &AnyView<'_>) -> bool {
    src.layout.shape().iter().eq(dst.layout.shape())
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
    let ends = Ends::of(src, dst, backend)
        .filter(|_| src.element == dst.element && have_one_shape(src, dst));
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
    let is_plain = have_one_shape(src, dst)
        && is_dense(src, cast.from)
        && is_dense(dst, cast.to)
        && !conversion.kinds.iter().any(|kind| matches!(kind, FactorKind::View(_)));
    if is_plain {
        // SAFETY: each view's numbers are adjacent in its buffer, and the buffers lie apart.
        unsafe { convert_dense(conversion, origins, dst.layout.len(), policy.simd()) };
    }
    is_plain
}

/// The same for a gather along the first axis, by a plain list of entries, of rows that are one run each.
/// It leaves an entry that names no row to the plan, which knows what that means.
#[inline(never)]
pub fn gather_if_small(
    (src, index): (&View<'_, Untyped>, &View<'_, Untyped>),
    dst: &mut ViewMut<'_, Untyped>,
    backend: Backend<'_>,
) -> Option<()> {
    let (src, index, dst) = (&src.0, &index.0, &dst.0);
    let Ends { policy, origins: ends, bytes } = Ends::of(src, dst, backend)?;
    let (entries, _) = origins_apart(index, dst)?;
    let ((&rows, row), (&count, dst_row)) =
        (src.layout.shape().split_first()?, dst.layout.shape().split_first()?);
    let (run, has_wide_entries) = (bytes / count, index.element == size_of::<u64>());
    // A negative entry of 32 bits must look too large.
    let has_plain_entries = (has_wide_entries || (index.element == 4 && rows <= 1 << 31))
        && index.dtype.is_none_or(Dtype::is_integer)
        && !index.is_swapped
        && index.layout.shape() == [count]
        && index.layout.is_row_major();
    (has_plain_entries && row == dst_row && keeps_bytes(src, dst)).then_some(())?;
    let one_row: PerDim<_> = [1].iter().chain(row).copied().collect();
    (shape_of(&one_row, src, dst).run() == run).then_some(())?;

    let pitch = |view: &AnyView<'_>| view.layout.strides()[0].wrapping_mul(view.element as isize);
    let pairs = Dim { extent: count, src: pitch(src), dst: pitch(dst) };
    let gather = RunGather { entries, has_wide_entries, pairs, rows, run, ends };
    // SAFETY: each view lies in its buffer, and the destination's lies apart from the others.
    unsafe { gather.run_if_in_range(policy.simd()) }.then_some(())
}
