//! A copy in its simplest form, from which a kernel is chosen.

use restride_kernels::{Conversion, FACTORS, FactorKind, Factors, VECTOR};
use restride_layout::{Layout, Pair, Zip};

use super::bound::{BoundCopy, FactorViews};
use crate::base::error::Error;

#[derive(Clone, Debug)]
pub struct Normal {
    /// Its offsets count from the start of each side's sector.
    pub pair: Pair,
    pub conversion: Option<Conversion>,
    pub factors: Option<Box<Factors>>,
    /// The destination's element is this many copies of the source's. See [`Pair::splat`].
    pub copies: usize,
}

impl Normal {
    /// The copy as it was given. It is large, so it is simplified where it lies.
    #[inline(always)]
    pub fn of(given: Pair, copy: &BoundCopy<'_>) -> Self {
        Self { pair: given, conversion: copy.conversion, factors: None, copies: 1 }
    }

    #[inline(always)]
    pub fn simplify(&mut self, copy: &BoundCopy<'_>, is_for_gpu: bool) -> Result<(), Error> {
        self.simplify_word_for_word(copy, is_for_gpu)?;
        if is_for_gpu {
            self.copies = self.splat();
        }
        Ok(())
    }

    /// The same, but each word of the destination is made of one of the source.
    #[inline(always)]
    pub fn simplify_word_for_word(
        &mut self,
        copy: &BoundCopy<'_>,
        is_for_gpu: bool,
    ) -> Result<(), Error> {
        self.pair.place(copy.misalignments(), copy.repeats.as_dim());
        if copy.conversion.is_some() && self.pair.bytes() > 0 {
            return self.keep_numbers_whole(copy, is_for_gpu);
        }
        self.pair.apply_all();
        Ok(())
    }

    /// Whether a kernel may treat it as rows of bytes.
    #[inline]
    pub fn keeps_bytes(&self) -> bool {
        self.conversion.is_none() && self.copies == 1
    }

    /// Whether the transpose kernel can make it.
    #[inline]
    pub fn can_be_tiled(&self) -> bool {
        let is_unaligned = |Conversion { cast, .. }| cast.from.is_unaligned || cast.to.is_unaligned;
        let is_mapped = |factors: &Factors| {
            factors.is_uniform() || self.pair.dims().len() <= Factors::MAX_TILED_RANK
        };
        !self.conversion.is_some_and(is_unaligned) && self.factors.as_deref().is_none_or(is_mapped)
    }

    /// Normalises a conversion, whose numbers are grouped where bytes would be widened.
    #[inline(never)]
    fn keep_numbers_whole(&mut self, copy: &BoundCopy<'_>, is_for_gpu: bool) -> Result<(), Error> {
        if let Some(views) = copy.factors {
            self.pair = self.factors.insert(normal_factors(copy, views)?.into()).space.pair();
        } else {
            self.pair.simplify_dims();
            self.pair.group(VECTOR);
        }
        if is_for_gpu {
            self.conversion = self.conversion.map(|conversion| at_misalignments(conversion, copy));
        }
        Ok(())
    }

    #[inline(always)]
    fn splat(&mut self) -> usize {
        let Some(factors) = &mut self.factors else { return self.pair.splat() };
        let copies = factors.space.splat();
        self.pair = factors.space.pair();
        copies
    }
}

/// Normalises the space of a copy and its factors, whose dimensions merge only where all allow it.
fn normal_factors(copy: &BoundCopy<'_>, views: &FactorViews<'_>) -> Result<Factors, Error> {
    let absent = Layout::row_major([])?;
    let [scale, offset, divisor] =
        views.map(|view| view.map_or((&absent, 0), |view| (view.layout, view.element)));
    let (src, dst) = ((copy.src.layout, copy.src.element), (copy.dst.layout, copy.dst.element));
    let mut space = Zip::new([scale, offset, divisor, src, dst])?;
    let [src, dst] = copy.misalignments();
    space.place([0, 0, 0, src, dst], copy.repeats.as_dim());
    space.simplify_dims();

    // A flip has moved index zero.
    let origins = FACTORS.map(|k| views[k].map(|view| view.origin + space.offsets(0)[k]));
    let mut factors =
        Factors { origins: origins.map(Option::unwrap_or_default), lane: [0; 3], space };
    let between_numbers = factors.strides(0);
    if factors.space.group(VECTOR) > 1 {
        factors.lane = between_numbers;
    }
    Ok(factors)
}

/// The same conversion, with formats that say which numbers are not aligned.
fn at_misalignments(mut conversion: Conversion, copy: &BoundCopy<'_>) -> Conversion {
    let cast = &mut conversion.cast;
    (cast.from, cast.to) =
        (cast.from.misaligned(copy.src.misalignment), cast.to.misaligned(copy.dst.misalignment));
    for (kind, view) in conversion.kinds.iter_mut().zip(copy.factors.into_iter().flatten()) {
        if let (FactorKind::View(format), Some(view)) = (kind, view) {
            *format = format.misaligned(view.misalignment);
        }
    }
    conversion
}
