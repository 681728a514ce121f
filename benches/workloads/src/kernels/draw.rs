//! Random operands as models have them, on placeholders.

use fastrand::Rng;
use restride::{Buffer, BufferMut, Counter, Dtype, Error, Layout, Place, Untyped, View, ViewMut};

use crate::views::{self, Kind};

/// Batches, heads, windows, pixels, tokens and channels.
const EXTENTS: [usize; 32] = [
    2, 3, 4, 6, 7, 8, 12, 14, 16, 24, 28, 32, 32, 49, 56, 58, 64, 64, 80, 96, 128, 128, 197, 224,
    256, 384, 512, 577, 768, 1024, 2048, 4096,
];
const GPU: Place = Place::Gpu(0);

pub type Source = View<'static, Untyped>;
pub type Destination = ViewMut<'static, Untyped>;

pub struct Draw {
    pub rng: Rng,
    /// The source's and the destination's.
    pub dtypes: [Dtype; 2],
}

impl Draw {
    pub fn new(seed: u64, dtypes: [Dtype; 2]) -> Self {
        Self { rng: Rng::with_seed(seed), dtypes }
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        views::pick(&mut self.rng, choices)
    }

    /// From 1 to about 2^`bits`, as often in each octave. Half are powers of two.
    pub fn size(&mut self, bits: u32) -> usize {
        let octave = 1_usize << self.rng.u32(..bits);
        if self.rng.bool() { 2 * octave } else { self.rng.usize(octave..2 * octave) }
    }

    /// Of 2 to 6 axes, and at most 2^27 elements.
    pub fn shape(&mut self) -> Vec<usize> {
        let rank = self.pick(&[2, 2, 3, 3, 3, 4, 4, 4, 4, 5, 6]);
        loop {
            let shape: Vec<_> = (0..rank).map(|_| self.pick(&EXTENTS)).collect();
            if shape
                .iter()
                .try_fold(1_usize, |len, &it| len.checked_mul(it))
                .is_some_and(|len| len <= 1 << 27)
            {
                return shape;
            }
        }
    }

    /// Tokens, and the numbers of each.
    pub fn tokens(&mut self) -> [usize; 2] {
        [self.size(15), self.pick(&[128, 512, 768, 1024, 2048, 4096, 7168, 14336])]
    }

    /// A source of this shape: dense, or as often a permuted, cropped, stepped or broadcast view.
    pub fn any_source(&mut self, shape: &[usize]) -> Result<Source, Error> {
        use Kind::*;
        let (kind, permutes) = (
            self.pick(&[Dense, Dense, Dense, Dense, Crop, Crop, Step, Broadcast]),
            self.rng.bool(),
        );
        viewed(
            self.dtypes[0],
            views::view(&mut self.rng, shape, kind, permutes).expect("it is small"),
        )
    }

    /// A destination, which is seldom anything but dense.
    pub fn any_destination(&mut self, shape: &[usize]) -> Result<Destination, Error> {
        let kind = if self.rng.u8(..6) == 0 { Kind::Crop } else { Kind::Dense };
        viewed_mut(
            self.dtypes[1],
            views::view(&mut self.rng, shape, kind, false).expect("it is small"),
        )
    }

    pub fn source(&self, shape: &[usize]) -> Result<Source, Error> {
        dense(self.dtypes[0], shape)
    }

    pub fn destination(&self, shape: &[usize]) -> Result<Destination, Error> {
        dense_mut(self.dtypes[1], shape)
    }

    pub fn index(&mut self, shape: &[usize]) -> Result<Source, Error> {
        dense(self.pick(&[Dtype::I32, Dtype::I64]), shape)
    }
}

fn viewed(dtype: Dtype, layout: Layout) -> Result<Source, Error> {
    View::of_dtype(Buffer::placeholder(GPU, layout.span().end * dtype.size()), dtype, layout)
}

fn viewed_mut(dtype: Dtype, layout: Layout) -> Result<Destination, Error> {
    ViewMut::of_dtype(BufferMut::placeholder(GPU, layout.span().end * dtype.size()), dtype, layout)
}

pub fn dense(dtype: Dtype, shape: &[usize]) -> Result<Source, Error> {
    viewed(dtype, Layout::row_major(shape)?)
}

pub fn dense_mut(dtype: Dtype, shape: &[usize]) -> Result<Destination, Error> {
    viewed_mut(dtype, Layout::row_major(shape)?)
}

pub fn count() -> Counter<'static> {
    BufferMut::placeholder(GPU, 1).into()
}
