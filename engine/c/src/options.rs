//! Structs of options, which carry their size so that they can grow.

use std::mem::MaybeUninit;

use dlpark::ffi::DLTensor;
use restride::untyped::{LazyList, check_pieces};
use restride::{ConvertOptions, Error, Factor};

use crate::call::Call;
use crate::status::Failure;
use crate::tensor::Tensor;

/// A `#[repr(C)]` struct that starts with its size. A new field must lie past the size that the last
/// release had, since its callers may have left anything in the padding.
///
/// # Safety
///
/// Zeros must be a value of it, and so must whatever C puts in its fields.
pub unsafe trait Options: Sized {
    /// What the caller's version of the struct lacks is zero. What ours lacks must be.
    fn read(call: &Call, options: *const Self) -> Result<Self, Failure> {
        let mut own = MaybeUninit::<Self>::zeroed();
        if !options.is_null() {
            let size = call.items("the options", options.cast::<usize>(), 1)?[0];
            if !(size_of::<usize>()..=MOST_BYTES).contains(&size)
                || !size.is_multiple_of(size_of::<usize>())
            {
                return Err(Failure::invalid(format!(
                    "the options' size is {size}; set it to their sizeof"
                )));
            }
            let known = size.min(size_of::<Self>());
            let newer =
                call.items("the options", options.cast::<u8>().wrapping_add(known), size - known)?;
            if newer.iter().any(|&byte| byte != 0) {
                return Err(Failure::invalid("an option is set that only a later restride has"));
            }
            // SAFETY: both have that many bytes.
            unsafe { own.as_mut_ptr().cast::<u8>().copy_from(options.cast(), known) };
        }
        // SAFETY: see the trait.
        Ok(unsafe { own.assume_init() })
    }
}

/// A larger size is more likely to be one that was never set.
const MOST_BYTES: usize = 4096;

/// What each of some constants stands for.
pub fn named<T: Copy>(what: &str, choices: &[(u32, T)], number: u32) -> Result<T, Failure> {
    let found = choices.iter().find(|choice| choice.0 == number).map(|choice| choice.1);
    found.ok_or_else(|| Failure::invalid(format!("{number} is no {what}")))
}

/// A step of a conversion. It is left out if both are NULL.
#[repr(C)]
pub struct RestrideFactor<'a> {
    /// Numbers that broadcast, and are read where and when the copy runs.
    tensor: Option<&'a DLTensor>,
    /// Or else one number.
    number: Option<&'a f64>,
}

/// A [`RestrideFactor`] that has at most one of the two.
pub struct CheckedFactor(Option<Tensor>, Option<f64>);

impl RestrideFactor<'_> {
    pub(crate) fn checked(&self, call: &mut Call, name: &str) -> Result<CheckedFactor, Failure> {
        match (self.tensor, self.number) {
            (Some(_), Some(_)) => {
                Err(Failure::invalid(format!("{name} has both a tensor and a number")))
            }
            (tensor, number) => Ok(CheckedFactor(call.optional(name, tensor)?, number.copied())),
        }
    }
}

impl CheckedFactor {
    pub fn get(&self) -> Result<Option<Factor<'_>>, Error> {
        let view = self.0.as_ref().map(Tensor::view).transpose()?;
        Ok(view.map(Factor::from).or(self.1.map(Factor::from)))
    }
}

/// A conversion computes `(x * scale + offset) / divisor`.
#[repr(C)]
pub struct RestrideConvertOptions<'a> {
    size: usize,
    scale: RestrideFactor<'a>,
    offset: RestrideFactor<'a>,
    divisor: RestrideFactor<'a>,
    /// Makes NaN or infinity of what is too large for fp8, and not its largest finite value.
    overflow: bool,
}

// SAFETY: it has numbers, bools and pointers that may be null.
unsafe impl Options for RestrideConvertOptions<'_> {}

/// The options of a conversion, with their tensors checked.
pub struct Conversion {
    factors: [CheckedFactor; 3],
    overflows: bool,
}

impl Conversion {
    pub fn new(
        call: &mut Call,
        options: *const RestrideConvertOptions<'_>,
    ) -> Result<Self, Failure> {
        let RestrideConvertOptions { scale, offset, divisor, overflow, .. } =
            Options::read(call, options)?;
        let factors = [
            scale.checked(call, "the scale")?,
            offset.checked(call, "the offset")?,
            divisor.checked(call, "the divisor")?,
        ];
        Ok(Self { factors, overflows: overflow })
    }

    pub fn options(&self) -> Result<ConvertOptions<'_>, Error> {
        let setters = [ConvertOptions::scale, ConvertOptions::offset, ConvertOptions::divisor];
        let mut options = ConvertOptions::new().saturate(!self.overflows);
        for (set, factor) in setters.into_iter().zip(&self.factors) {
            options = factor.get()?.into_iter().fold(options, set);
        }
        Ok(options)
    }
}

/// Those of a list: none, one for all pieces, or one for each.
pub struct Conversions(Vec<Conversion>);

impl Conversions {
    pub fn new(
        call: &mut Call,
        options: *const *const RestrideConvertOptions<'_>,
        count: usize,
    ) -> Result<Self, Failure> {
        check_pieces(count)?;
        let mut all = Vec::new();
        all.try_reserve_exact(count).map_err(|_| Error::OutOfMemory)?;
        for position in 0..count {
            let own = call.items("the options", options, count)?[position];
            all.push(Conversion::new(call, own).map_err(|failure| failure.of_piece(position))?);
        }
        Ok(Self(all))
    }

    pub fn options(&self) -> LazyList<'_, ConvertOptions<'_>> {
        LazyList::new(self.0.len(), |position| self.0[position].options())
    }
}
