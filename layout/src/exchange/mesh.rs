//! The boxes of a tensor that is spread over a mesh of ranks.

use crate::{Layout, LayoutError, Region};

/// What the ranks along one axis of a mesh do with a tensor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Placement {
    /// They cut this axis of it. Each takes the extent over their number, rounded up, so the last
    /// ones may get less or nothing. That is the rule of PyTorch's DTensor.
    Shard(usize),
    /// Each has what the others have.
    Replicate,
}

impl Region {
    /// The box of each rank of a mesh, whose ranks count in row-major order. An axis of the tensor
    /// that several placements name is cut by the first, and each part again by the next.
    ///
    /// ```
    /// use restride_layout::{Placement, Region};
    ///
    /// let boxes = Region::of_mesh(&[5, 8], &[3, 2], &[Placement::Shard(0), Placement::Replicate])?;
    /// assert_eq!([boxes[1].ranges(), boxes[4].ranges()], [[0..2, 0..8], [4..5, 0..8]]);
    /// # Ok::<(), restride_layout::LayoutError>(())
    /// ```
    pub fn of_mesh(
        shape: &[usize],
        mesh: &[usize],
        placements: &[Placement],
    ) -> Result<Vec<Self>, LayoutError> {
        LayoutError::check_per_axis("placements", placements.len(), mesh.len())?;
        let tensor = Layout::row_major(shape)?;
        let ranks = mesh.iter().fold(1_usize, |ranks, &extent| ranks.saturating_mul(extent));
        LayoutError::check_ranks(ranks)?;

        let mut boxes = vec![Self::new(shape.iter().map(|&extent| 0..extent))];
        for (&parts, &placement) in mesh.iter().zip(placements) {
            if let Placement::Shard(axis) = placement {
                tensor.extent(axis)?;
            }
            let part = |whole: &Self, k: usize| {
                let Placement::Shard(axis) = placement else { return whole.clone() };
                let range = &whole.ranges()[axis];
                let seam =
                    |k: usize| range.start + (k * range.len().div_ceil(parts)).min(range.len());
                whole.with(axis, seam(k)..seam(k + 1))
            };
            boxes = boxes.iter().flat_map(|whole| (0..parts).map(|k| part(whole, k))).collect();
        }
        Ok(boxes)
    }
}
