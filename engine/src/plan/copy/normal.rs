//! A copy in its simplest form, from which a kernel is chosen.

use restride_kernels::{Conversion, FactorKind, Factors, VECTOR};
use restride_layout::{Layout, Pair, Pass, Zip};

use super::bound::{BoundCopy, FactorViews};
use crate::base::error::Error;

#[derive(Clone, Debug)]
pub struct Normal {
    /// Its offsets count from the start of each side's sector.
    pub pair: Pair,
    pub conversion: Option<Conversion>,
    pub factors: Option<Box<Factors>>,
    /// The destination's element is so many copies of the source's. See [`Pair::splat`].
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
        if is_for_gpu && self.factors.as_ref().is_none_or(|factors| factors.is_steady(0)) {
            self.copies = self.grow_element(Pair::splat);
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
            factors.is_uniform() || factors.strides.len() <= Factors::MAX_TILED_RANK
        };
        !self.conversion.is_some_and(is_unaligned) && self.factors.as_deref().is_none_or(is_mapped)
    }

    /// Normalises a conversion, whose numbers are grouped where bytes would be widened.
    #[inline(never)]
    fn keep_numbers_whole(&mut self, copy: &BoundCopy<'_>, is_for_gpu: bool) -> Result<(), Error> {
        match copy.factors {
            Some(views) => self.follow_factors(copy, views)?,
            None => {
                let passes = Pass::ALL.iter().filter(|&&pass| pass != Pass::Widen);
                passes.for_each(|&pass| self.pair.apply(pass));
            }
        }
        let first = self.factors.as_ref().and_then(|factors| factors.strides.first().copied());
        let lanes = self.grow_element(|pair| {
            let number = pair.element();
            pair.group(VECTOR);
            pair.element() / number
        });
        if let Some((factors, first)) = self.factors.as_mut().zip(first).filter(|_| lanes > 1) {
            factors.lane = first;
        }
        if is_for_gpu {
            self.conversion = self.conversion.map(|conversion| at_misalignments(conversion, copy));
        }
        Ok(())
    }

    /// Dimensions merge only where the factors let them too.
    fn follow_factors(
        &mut self,
        copy: &BoundCopy<'_>,
        views: &FactorViews<'_>,
    ) -> Result<(), Error> {
        let absent = Layout::row_major([])?;
        let [scale, offset, divisor] =
            views.map(|view| view.map_or((&absent, 0), |view| (view.layout, view.element)));
        let (src, dst) = ((copy.src.layout, copy.src.element), (copy.dst.layout, copy.dst.element));
        let given = Zip::new([scale, offset, divisor, src, dst])?;
        let zip = given.clone().normalize();
        // A flip moves index zero.
        let moved = |k: usize| zip.offsets(0)[k] - given.offsets(0)[k];

        let pair =
            zip.pair(3).expect("the given pair has as many bytes").batched(self.pair.batch());
        self.pair = pair.at(self.pair.src_offset() + moved(3), self.pair.dst_offset() + moved(4));
        let origin = |k: usize| views[k].map_or(Default::default(), |view| view.origin + moved(k));
        let strides =
            zip.dims().iter().map(|&(_, [scale, offset, divisor, ..])| [scale, offset, divisor]);
        let factors =
            Factors { origins: [0, 1, 2].map(origin), lane: [0; 3], strides: strides.collect() };
        self.factors = Some(factors.into());
        Ok(())
    }

    /// `grow` moves indices of the first dimension into the element, and gives their number.
    #[inline(always)]
    fn grow_element(&mut self, grow: impl FnOnce(&mut Pair) -> usize) -> usize {
        let indices = grow(&mut self.pair);
        if let Some(strides) = self.factors.as_mut().map(|factors| &mut factors.strides) {
            if strides.len() > self.pair.dims().len() {
                strides.remove(0);
            } else if let Some(first) = strides.first_mut() {
                *first = first.map(|stride| stride * indices as isize);
            }
        }
        indices
    }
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
