//! Cuts a space into cells, of which each lies wholly in some box or in none.

use std::collections::HashMap;

use crate::{LayoutError, Region};

/// The most boxes that are looked at, over all cuts: some tenths of a second.
const BUDGET: usize = 1 << 23;

pub(super) struct Cell {
    pub region: Region,
    /// The places of boxes that contain it, in order. If there is none, no box meets it.
    pub holders: Vec<usize>,
}

/// A box, and the places of all that are equal to it.
type Replicas<'a> = (&'a Region, Vec<usize>);

/// Cuts as a k-d tree does, so the boxes of a mesh take about n log n, and give one cell each.
pub(super) fn cells(space: Region, boxes: &[Region]) -> Result<Vec<Cell>, LayoutError> {
    let (mut distinct, mut places) =
        (Vec::<Replicas<'_>>::new(), HashMap::with_capacity(boxes.len()));
    for (k, region) in boxes.iter().enumerate().filter(|(_, it)| it.shared_with(&space).is_some()) {
        let place = *places.entry(region).or_insert(distinct.len());
        if place == distinct.len() {
            distinct.push((region, Vec::new()));
        }
        distinct[place].1.push(k);
    }
    let (mut cells, mut spent, mut edges) = (Vec::new(), 0, Vec::new());
    let mut open = vec![(space, distinct.iter().collect::<Vec<_>>())];
    while let Some((region, meeting)) = open.pop() {
        spent += meeting.len();
        if spent > BUDGET {
            return Err(LayoutError::ranks(
                "the ranks' boxes cross in too many ways to plan; give each element fewer holders",
            ));
        }
        let containing = meeting.iter().filter(|(other, _)| other.contains(&region));
        let mut holders: Vec<_> = containing.flat_map(|(_, places)| places).copied().collect();
        if meeting.is_empty() || !holders.is_empty() {
            holders.sort_unstable();
            cells.push(Cell { region, holders });
            continue;
        }
        let (axis, at) = best_cut(&region, &meeting, &mut edges);
        let (own, range) =
            (&region.ranges()[axis], |it: &Replicas<'_>| it.0.ranges()[axis].clone());
        let after = meeting.iter().copied().filter(|it| range(it).end > at);
        open.push((region.with(axis, at..own.end), after.collect()));
        let before = meeting.iter().copied().filter(|it| range(it).start < at);
        open.push((region.with(axis, own.start..at), before.collect()));
    }
    Ok(cells)
}

/// An axis and the median of the boxes' edges on it, which leaves the fewest on the fuller side.
/// Some box must meet the region without containing it.
fn best_cut(region: &Region, meeting: &[&Replicas<'_>], edges: &mut Vec<usize>) -> (usize, usize) {
    let cuts = region.ranges().iter().enumerate().filter_map(|(axis, own)| {
        let ranges = || meeting.iter().map(|(other, _)| &other.ranges()[axis]);
        edges.clear();
        edges.extend(
            ranges().flat_map(|it| [it.start, it.end]).filter(|&at| own.start < at && at < own.end),
        );
        let middle = edges.len().checked_sub(1)? / 2;
        let at = *edges.select_nth_unstable(middle).1;
        let before = ranges().filter(|range| range.start < at).count();
        Some((before.max(ranges().filter(|range| range.end > at).count()), axis, at))
    });
    cuts.min().map(|(_, axis, at)| (axis, at)).expect("a box has an edge inside the region")
}
