//! Pieces that are one copy with a further axis, such as those that a rank packs for its peers.

use std::ops::Range;

use restride_kernels::Operand;
use restride_layout::Layout;

use super::piece::Piece;
use crate::memory::bound::BoundView;
use crate::plan::copy::bound::BoundCopy;

/// Copies that follow each other in a list, are alike, and lie at even distances in two buffers.
pub struct Stack {
    /// Their places in the list.
    pub places: Range<usize>,
    /// The source and the destination of them all, with index zero where the first has it.
    layouts: [Layout; 2],
}

impl Stack {
    /// Those of at least `least` pieces, in order.
    pub fn find(pieces: &[Piece<'_>], least: usize) -> Vec<Self> {
        let (mut stacks, mut start) = (Vec::new(), 0);
        while start + least <= pieces.len() {
            let step = |k: usize| steps(&pieces[k], pieces.get(k + 1)?);
            let first = step(start);
            let more = first.map_or(0, |_| (start..).take_while(|&k| step(k) == first).count());
            let places = start..start + more + 1;
            let stack = first.filter(|_| places.len() >= least);
            let stack = stack.and_then(|steps| Self::new(pieces, places.clone(), steps));
            // The last piece of a short run may be the first of a long one.
            start = if stack.is_some() { places.end } else { start + more.max(1) };
            stacks.extend(stack);
        }
        stacks
    }

    /// `None` if a layout cannot have one more axis.
    fn new(pieces: &[Piece<'_>], places: Range<usize>, steps: [isize; 2]) -> Option<Self> {
        let Piece::Copy(first) = &pieces[places.start] else { return None };
        let shape = [&[places.len()], first.dst.layout.shape()].concat();
        let stacked = |layout: &Layout, step: isize| {
            let each = layout.broadcast(&shape[1..]).ok()?;
            Layout::strided(&shape, [&[step], each.strides()].concat()).ok()
        };
        let layouts = [stacked(first.src.layout, steps[0])?, stacked(first.dst.layout, steps[1])?];
        Some(Self { places, layouts })
    }

    /// The one copy. `pieces` are those in which it was found.
    pub fn copy<'a>(&'a self, pieces: &[Piece<'a>]) -> BoundCopy<'a> {
        let Piece::Copy(first) = pieces[self.places.start] else {
            unreachable!("it has only copies")
        };
        let [src, dst] = &self.layouts;
        let (src, dst) =
            (BoundView { layout: src, ..first.src }, BoundView { layout: dst, ..first.dst });
        BoundCopy { src, dst, ..first }
    }
}

/// The elements from one copy to the next on each side, if nothing else differs.
fn steps(piece: &Piece<'_>, next: &Piece<'_>) -> Option<[isize; 2]> {
    let (Piece::Copy(copy), Piece::Copy(next)) = (piece, next) else { return None };
    let steps = [step(copy.src, next.src)?, step(copy.dst, next.dst)?];
    (copy.conversion == next.conversion && copy.factors.is_none()).then_some(steps)
}

fn step<S: Into<Operand>>(view: BoundView<'_, S>, next: BoundView<'_, S>) -> Option<isize> {
    let (from, to): (Operand, Operand) = (view.origin.into(), next.origin.into());
    let (bytes, element) = (to.offset.wrapping_sub(from.offset), view.element as isize);
    let is_alike = from.slot == to.slot
        && (view.element, view.residence) == (next.element, next.residence)
        && (view.layout.shape(), view.layout.strides())
            == (next.layout.shape(), next.layout.strides());
    (is_alike && bytes.checked_rem(element) == Some(0)).then(|| bytes / element)
}
