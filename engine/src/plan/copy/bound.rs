//! A copy between views that are leased.

use itertools::Itertools;
use restride_kernels::gpu::Indices;
use restride_kernels::{Conversion, PerFactor, ReadSlot, WriteSlot};
use restride_layout::{Dim, Layout, Pair, PerDim};

use crate::base::error::{Error, SIDES};
use crate::memory::bound::{BoundView, Residence};

#[derive(Clone, Copy, Hash)]
pub struct BoundCopy<'a> {
    /// It broadcasts to the destination's shape.
    pub src: BoundView<'a, ReadSlot>,
    pub dst: BoundView<'a, WriteSlot>,
    pub conversion: Option<Conversion>,
    /// Those of its factors that are views, if any is. They broadcast to the destination's shape.
    pub factors: Option<&'a FactorViews<'a>>,
    pub repeats: Repeats,
}

pub type FactorViews<'a> = PerFactor<Option<BoundView<'a, ReadSlot>>>;

/// One plan may run several times, with each side moved. See [`Pair::place`].
#[derive(Clone, Copy, Hash)]
pub struct Repeats {
    /// The copies that one launch makes.
    pub count: usize,
    /// The source and the destination move by multiples of these bytes.
    pub steps: [isize; 2],
}

impl<'a> BoundCopy<'a> {
    /// One copy, of bytes.
    #[inline]
    pub fn new(src: BoundView<'a, ReadSlot>, dst: BoundView<'a, WriteSlot>) -> Self {
        Self {
            src,
            dst,
            conversion: None,
            factors: None,
            repeats: Repeats { count: 1, steps: [0; 2] },
        }
    }

    /// The same memory through other layouts.
    pub fn through<'b>(self, src: &'b Layout, dst: &'b Layout) -> BoundCopy<'b>
    where
        'a: 'b,
    {
        BoundCopy { src: self.src.through(src), dst: self.dst.through(dst), ..self }
    }

    #[inline]
    pub fn residences(&self) -> [Residence; 2] {
        [self.src.residence, self.dst.residence]
    }

    /// The pair as it was given. Elements that are not converted must have one size.
    #[inline(always)]
    pub fn pair(&self) -> Result<Pair, Error> {
        let mut pair = Pair::default();
        self.write_pair(&mut pair)?;
        Ok(pair)
    }

    /// The same in place.
    #[inline(always)]
    pub fn write_pair(&self, pair: &mut Pair) -> Result<(), Error> {
        let (src, dst) = (self.src.element, self.dst.element);
        if src != dst && self.conversion.is_none() {
            return Err(Error::element_mismatch(SIDES, src, dst));
        }
        if src == 0 {
            return Err(Error::EmptyElement);
        }
        Ok(pair.set([(self.src.layout, src), (self.dst.layout, dst)])?)
    }

    /// How far each side's index zero is past the start of its sector.
    #[inline]
    pub fn misalignments(&self) -> [isize; 2] {
        [self.src.misalignment as isize, self.dst.misalignment as isize]
    }
}

impl Repeats {
    /// Once for each pair of rows.
    pub fn of_rows(indices: &Indices) -> Self {
        Self { count: indices.pairs(), steps: indices.steps() }
    }

    /// Those of a copy that reads the destination too.
    pub fn within_dst(self) -> Self {
        Self { steps: [self.steps[1]; 2], ..self }
    }

    #[inline]
    pub fn as_dim(self) -> Dim {
        let Self { count: extent, steps: [src, dst] } = self;
        Dim { extent, src, dst }
    }
}

/// `layout` without its repeats, and a dense layout of that shape whose axes lie as `model`'s do.
pub fn compact_like(layout: &Layout, model: &Layout) -> Result<(Layout, Layout), Error> {
    let axes = layout.shape().iter().zip(layout.strides());
    let shape: PerDim<_> =
        axes.map(|(&extent, &stride)| if stride == 0 { extent.min(1) } else { extent }).collect();
    Ok((
        Layout::new(&shape, layout.strides(), layout.offset())?,
        dense_in_order(&shape, model.strides())?,
    ))
}

/// The dense layout of `shape` whose axes lie in the order of these strides.
pub fn dense_in_order(shape: &[usize], order: &[isize]) -> Result<Layout, Error> {
    let (mut strides, mut count) = (PerDim::from_elem(0, shape.len()), 1_isize);
    for k in (0..shape.len()).sorted_by_key(|&k| order[k].unsigned_abs()) {
        (strides[k], count) = (count, count.saturating_mul(shape[k] as isize));
    }
    Ok(Layout::new(shape, strides, 0)?)
}
