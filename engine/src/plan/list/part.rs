//! The pieces of a list in their simplest form.

use restride_kernels::WriteSlot;
use restride_kernels::gpu::{Part, Source};
use restride_layout::Pair;

use crate::base::error::Error;
use crate::memory::bound::BoundView;
use crate::plan::copy::bound::BoundCopy;
use crate::plan::copy::normal::Normal;

/// The bytes after which a fill's pattern repeats.
pub const PATTERN_BYTES: usize = 8;

/// `None` if the copy is empty.
#[inline]
pub fn of_copy(copy: &BoundCopy<'_>, is_for_gpu: bool) -> Result<Option<Part>, Error> {
    let mut normal = Normal::of(copy.pair()?, copy);
    normal.simplify_word_for_word(copy, is_for_gpu)?;
    let Normal { pair, conversion, .. } = normal;
    let (src, dst) = (Source::Memory(copy.src.sector()), copy.dst.sector());
    Ok((pair.bytes() > 0).then_some(Part { pair, conversion, src, dst }))
}

/// `None` if no pattern gives each element the bytes of `value`. The view is not empty.
pub fn of_fill(dst: BoundView<'_, WriteSlot>, value: &[u8]) -> Result<Option<Part>, Error> {
    let repeats_every = |period: usize| {
        value.len().is_multiple_of(period) && value[period..] == value[..value.len() - period]
    };
    let is_one_short_element = dst.layout.len() == 1 && value.len() <= PATTERN_BYTES;
    if !is_one_short_element && ![1, 2, 4, PATTERN_BYTES].into_iter().any(repeats_every) {
        return Ok(None);
    }
    let mut pattern = [0; PATTERN_BYTES];
    pattern.iter_mut().zip(value.iter().cycle()).for_each(|(place, &byte)| *place = byte);
    pattern.rotate_right(dst.misalignment % PATTERN_BYTES);

    let misalignment = dst.misalignment as isize;
    let pair =
        Pair::new(dst.layout, dst.layout, dst.element)?.at(misalignment, misalignment).normalize();
    Ok(Some(Part { pair, conversion: None, src: Source::Pattern(pattern), dst: dst.sector() }))
}
