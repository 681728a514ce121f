//! How a shape is cut into blocks, and the fewest axes that go through those.

use restride_kernels::blocks::{Axis, BESIDE, DST, MAX_AXES, SCALES, SRC, Tiles};
use restride_layout::PerDim;
use smallvec::SmallVec;

use crate::base::error::Error;

/// The extent of a block that takes a whole axis, however long that is.
pub const WHOLE_AXIS: usize = usize::MAX;

pub type Axes = SmallVec<[Axis; MAX_AXES]>;

/// Those of each operand along a grid's axes. See [`Axis::strides`].
pub type Strides<'a> = [&'a [isize]; 4];

#[derive(Clone, Hash)]
pub struct Grid {
    pub shape: PerDim<usize>,
    /// The extents of a block, none of which is longer than its axis or 0.
    pub block: PerDim<usize>,
    /// The number of blocks along each axis.
    pub blocks: PerDim<usize>,
}

impl Grid {
    pub fn new(shape: &[usize], block: &[usize]) -> Result<Self, Error> {
        if block.len() != shape.len() || block.contains(&0) {
            let shown = block.iter().map(|&extent| extent as isize).collect::<Vec<_>>();
            return Err(Error::shape(format_args!(
                "the block {shown:?} must have an extent of at least 1 for each axis of the shape {shape:?}"
            )));
        }
        let axes = || shape.iter().zip(block);
        // An empty axis still has its one whole block, so that the scales' shape does not depend on that.
        let count = |(&extent, &length): (&usize, &usize)| match length {
            WHOLE_AXIS => 1,
            _ => extent.div_ceil(length),
        };
        Ok(Self {
            shape: shape.into(),
            block: axes().map(|(&extent, &length)| length.min(extent).max(1)).collect(),
            blocks: axes().map(count).collect(),
        })
    }

    /// One block, for work that has no scales.
    pub fn whole(shape: &[usize]) -> Self {
        Self::new(shape, &PerDim::from_elem(WHOLE_AXIS, shape.len()))
            .expect("each axis has a block")
    }

    /// The grid whose indices are this one's blocks.
    pub fn of_blocks(&self) -> Self {
        let ones = PerDim::from_elem(1, self.blocks.len());
        Self { shape: self.blocks.clone(), block: ones, blocks: self.blocks.clone() }
    }

    pub fn is_empty(&self) -> bool {
        self.shape.contains(&0)
    }

    /// The rows and the columns of its scales, if all axes but the last count as rows.
    pub fn matrix(&self) -> [usize; 2] {
        let (columns, leading) = self.blocks.split_last().unwrap_or((&1, &[]));
        [leading.iter().fold(1, |rows, &blocks| blocks.saturating_mul(rows)), *columns]
    }

    /// The shape of its scales.
    pub fn scales_shape(&self, are_tiled: bool) -> Result<PerDim<usize>, Error> {
        if !are_tiled {
            return Ok(self.blocks.clone());
        }
        let matrix @ [rows, columns] = self.matrix();
        Error::check_limit(
            "rows or columns of tiled scales",
            rows.max(columns),
            i32::MAX as usize,
        )?;
        let padded =
            matrix.into_iter().zip(Tiles::SHAPE).map(|(all, tile)| all.next_multiple_of(tile));
        Ok(PerDim::from_elem(padded.product(), 1))
    }

    /// The fewest axes that visit each index, in the order of the strides of operand `leader`. An
    /// operand without strides does not move. The grid must not be empty.
    pub fn axes(&self, strides: Strides<'_>, leader: usize) -> Result<Axes, Error> {
        let axes = joint_axes(&[(self, strides)], leader).remove(0);
        Error::check_limit("axes that do not merge", axes.len(), MAX_AXES).map(|()| axes)
    }

    fn axis(&self, k: usize, strides: Strides<'_>) -> Axis {
        let mut strides = strides.map(|of_operand| of_operand.get(k).copied().unwrap_or(0));
        if self.blocks[k] == 1 {
            (strides[SCALES], strides[BESIDE]) = (0, 0);
        }
        Axis { extent: self.shape[k], block: self.block[k], strides }
    }
}

/// [`Grid::axes`] for some grids of one shape, which merge only where all allow it. Their order is that of
/// the first one's leader. There may be more than a kernel takes.
pub fn joint_axes(grids: &[(&Grid, Strides<'_>)], leader: usize) -> SmallVec<[Axes; 2]> {
    let (first, strides) = grids[0];
    let mut order: PerDim<_> =
        (0..first.shape.len()).rev().filter(|&k| first.shape[k] > 1).collect();
    // An axis along which the leader repeats comes last.
    order.sort_by_key(|&k| first.axis(k, strides).strides[leader].unsigned_abs().wrapping_sub(1));
    let mut all: SmallVec<[Axes; 2]> = grids.iter().map(|_| Axes::new()).collect();
    for k in order {
        let outers = grids.iter().map(|&(grid, strides)| grid.axis(k, strides));
        let merge = |(axes, outer): (&Axes, Axis)| merged(axes.last()?, &outer);
        match all.iter().zip(outers.clone()).map(merge).collect::<Option<SmallVec<[_; 2]>>>() {
            Some(merges) => all.iter_mut().zip(merges).for_each(|(axes, both)| {
                axes.pop();
                axes.push(both);
            }),
            None => all.iter_mut().zip(outers).for_each(|(axes, outer)| axes.push(outer)),
        }
    }
    all.iter_mut().filter(|axes| axes.is_empty()).for_each(|axes| axes.push(Axis::ONCE));
    all
}

/// One axis for two, if the outer continues the inner and their blocks stay ranges of indices.
fn merged(inner: &Axis, outer: &Axis) -> Option<Axis> {
    let continues = |operand: usize, steps: usize| {
        inner.strides[operand].checked_mul(steps as isize) == Some(outer.strides[operand])
    };
    if !continues(SRC, inner.extent) || !continues(DST, inner.extent) {
        return None;
    }
    let mut both = Axis { extent: inner.extent * outer.extent, ..*inner };
    if inner.block == inner.extent {
        both.block *= outer.block;
        both.strides[SCALES..].copy_from_slice(&outer.strides[SCALES..]);
        return Some(both);
    }
    let is_regular = inner.extent.is_multiple_of(inner.block) && outer.block == 1;
    (is_regular && continues(SCALES, inner.blocks()) && continues(BESIDE, inner.blocks()))
        .then_some(both)
}
