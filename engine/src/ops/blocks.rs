//! Work on numbers that have a scale for each block, or only 4 bits each, apart from quantising.

use std::ops::Add;

use restride_kernels::blocks::{Rule, Scales, Stored};
use restride_kernels::{Format, Nibble, ReadSlot, WriteSlot};
use restride_layout::{Layout, Pattern};

use super::copy::{assign, without_spare_axes};
use super::options::{ConvertOptions, Factor};
use crate::base::error::{Error, SIDES};
use crate::exec::call::Call;
use crate::exec::stream::Backend;
use crate::memory::bound::Residence;
use crate::memory::codes::{Codes, CodesMut, Packed};
use crate::memory::lease::{Lease, Leases};
use crate::memory::view::{Untyped, View};
use crate::plan::blocks::{AbsMax, BoundCodes, BoundScales, Dequantize, Grid, Placed, Recast};

/// What [`dequantize`](crate::dequantize) takes besides codes and scales.
#[derive(Clone, Debug, Default)]
pub struct DequantizeOptions<'a> {
    pub(crate) zero_points: Option<Codes<'a>>,
    pub(crate) global_scale: Option<Factor<'a>>,
    pub(crate) are_tiled: bool,
}

pub(super) fn bind_codes<'a, S: Add<isize, Output = S> + Copy>(
    name: &str,
    (lease, packed): (Lease<'a, S>, Option<Packed>),
    leases: &Leases<'_>,
) -> Result<BoundCodes<'a, S>, Error> {
    leases.check_reach(lease.place)?;
    let (stored, axis) = match (packed, lease.format) {
        (Some(Packed { nibble, axis }), _) => (Stored::Nibble(nibble), axis),
        (None, None) => return Err(Error::NoDtype),
        (None, Some(Format { dtype, .. })) if dtype.is_complex() => {
            return Err(Error::dtype(format_args!(
                "{name} holds {dtype}, but must hold real numbers"
            )));
        }
        (None, Some(format)) => (Stored::Number(format), 0),
    };
    Ok(BoundCodes { words: lease.bound(Residence::Own), stored, axis })
}

pub(super) fn read_codes<'a>(
    name: &str,
    codes: &'a Codes<'_>,
    leases: &mut Leases<'a>,
) -> Result<BoundCodes<'a, ReadSlot>, Error> {
    bind_codes(name, (leases.read(&codes.words)?, codes.packed), leases)
}

pub(super) fn write_codes<'a>(
    codes: &'a mut CodesMut<'_>,
    leases: &mut Leases<'a>,
) -> Result<BoundCodes<'a, WriteSlot>, Error> {
    bind_codes(SIDES[1], (leases.write(&mut codes.words)?, codes.packed), leases)
}

/// Refuses scales that the kernels cannot take. Their shape is for the caller to check.
pub(super) fn bind_scales<'a, S: Add<isize, Output = S> + Copy>(
    lease: Lease<'a, S>,
    are_tiled: bool,
    leases: &Leases<'_>,
) -> Result<BoundScales<'a, S>, Error> {
    leases.check_reach(lease.place)?;
    let (Format { dtype, is_swapped, .. }, view) =
        (lease.format.ok_or(Error::NoDtype)?, lease.bound(Residence::Own));
    if !Scales::DTYPES.contains(&dtype) {
        let known = itertools::join(Scales::DTYPES, ", ");
        Err(Error::dtype(format_args!("the scales hold {dtype}, but must hold one of {known}")))
    } else if is_swapped {
        Err(Error::ByteOrder)
    } else if !view.misalignment.is_multiple_of(view.element) {
        Err(Error::invalid(format_args!(
            "scales of {dtype} must lie at multiples of {} bytes",
            view.element
        )))
    } else {
        Ok(BoundScales { view, dtype, are_tiled })
    }
}

pub(super) fn check_shape(name: &str, given: &[usize], wanted: &[usize]) -> Result<(), Error> {
    if given == wanted {
        return Ok(());
    }
    Err(Error::shape(format_args!("the shape of {name} is {given:?}, but must be {wanted:?}")))
}

/// A constant goes into the rule.
pub(super) fn read_global_scale<'a>(
    global_scale: Option<&'a Factor<'_>>,
    rule: &mut Rule,
    leases: &mut Leases<'a>,
) -> Result<Option<Placed<ReadSlot>>, Error> {
    const NAME: &str = "the global scale";
    match global_scale.map(Factor::constant) {
        None => Ok(None),
        Some(Ok(number)) if (number as f32).is_finite() && number as f32 > 0.0 => {
            rule.global_scale = number as f32;
            Ok(None)
        }
        Some(Ok(number)) => {
            Err(Error::invalid(format_args!("{NAME} must be a positive f32, not {number}")))
        }
        Some(Err(view)) if view.layout().len() == 1 => {
            bind_codes(NAME, (leases.read(view)?, None), leases)?.placed().map(Some)
        }
        Some(Err(view)) => Err(Error::shape(format_args!(
            "{NAME} has shape {:?}, but must be one number",
            view.layout().shape()
        ))),
    }
}

/// The source broadcasts to the destination, or else the pattern leads from one to the other.
pub fn convert_packed(
    mut src: Codes<'_>,
    pattern: Option<&Pattern>,
    mut dst: CodesMut<'_>,
    backend: Backend<'_>,
) -> Result<(), Error> {
    let align = |src: Layout, dst: Layout| match pattern {
        Some(pattern) => Ok(pattern.align(&src, &dst)?),
        None => Ok::<_, Error>([without_spare_axes(src, dst.rank())?.broadcast(dst.shape())?, dst]),
    };
    match (&mut src.packed, &mut dst.packed) {
        (None, None) => {
            [src.words.0.layout, dst.words.0.layout] =
                align(src.words.0.layout, dst.words.0.layout)?;
            return assign(src.words, &mut dst.words, &ConvertOptions::new(), backend);
        }
        // Codes of one type only move.
        (Some(from), Some(to)) if from.nibble == to.nibble => {
            (from.nibble, to.nibble) = (Nibble::U4, Nibble::U4)
        }
        _ => {}
    }
    let mut call = Call::new(backend);
    let mut src = read_codes(SIDES[0], &src, &mut call.leases)?.placed()?;
    let mut dst = write_codes(&mut dst, &mut call.leases)?.placed()?;
    [src.places, dst.places] = align(src.places, dst.places)?;
    call.finish(&Recast { src: &src, dst: &dst })
}

pub fn abs_max(
    src: &Codes<'_>,
    block: &[usize],
    dst: &mut CodesMut<'_>,
    backend: Backend<'_>,
) -> Result<(), Error> {
    let mut call = Call::new(backend);
    let src = read_codes(SIDES[0], src, &mut call.leases)?.placed()?;
    let (dst, grid) =
        (write_codes(dst, &mut call.leases)?.placed()?, Grid::new(src.places.shape(), block)?);
    check_shape(SIDES[1], dst.places.shape(), &grid.blocks)?;
    call.finish(&AbsMax { src, grid, dst })
}

pub fn dequantize(
    (src, scales): (&Codes<'_>, &View<'_, Untyped>),
    block: &[usize],
    dst: &mut CodesMut<'_>,
    options: &DequantizeOptions<'_>,
    backend: Backend<'_>,
) -> Result<(), Error> {
    const ZERO_POINTS: &str = "the array of zero points";
    let mut call = Call::new(backend);
    let (leases, mut rule) = (&mut call.leases, Rule::default());
    let src = read_codes(SIDES[0], src, leases)?;
    let scales = bind_scales(leases.read(scales)?, options.are_tiled, leases)?;
    let zero_points =
        options.zero_points.as_ref().map(|it| read_codes(ZERO_POINTS, it, leases)?.placed());
    let zero_points = zero_points.transpose()?;
    let global_scale = read_global_scale(options.global_scale.as_ref(), &mut rule, leases)?;
    let (dst, grid) = (write_codes(dst, leases)?.placed()?, Grid::new(&src.shape(), block)?);

    check_shape(SIDES[1], dst.places.shape(), &grid.shape)?;
    check_shape("the scales", scales.view.layout.shape(), &grid.scales_shape(scales.are_tiled)?)?;
    if let Some(Placed { places, .. }) = zero_points.as_ref().filter(|it| it.places.rank() > 0) {
        check_shape(ZERO_POINTS, places.shape(), &grid.blocks)?;
    }
    call.finish(&Dequantize { src, grid, scales, zero_points, rule, global_scale, dst })
}
