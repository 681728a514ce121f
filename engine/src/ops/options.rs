//! What a conversion is asked to do besides changing a type.

use std::fmt;

use restride_kernels::{Cast, Conversion, Dtype, FactorKind, Format, PerFactor, ReadSlot, Wide};
use restride_layout::{Layout, LayoutError};

use crate::base::error::Error;
use crate::base::scaling::Scaling;
use crate::memory::bound::{BoundView, Residence};
use crate::memory::footprint::Footprint;
use crate::memory::lease::Leases;
use crate::memory::view::{Untyped, View};
use crate::plan::copy::bound::FactorViews;

const NAMES: PerFactor<&str> = ["scale", "offset", "divisor"];

/// A view that a call reads, and where it lies.
pub(crate) type Leased<'a> = (BoundView<'a, ReadSlot>, Footprint<'a>);

/// A scale, an offset or a divisor: a float, an integer, or a [`View`] of real numbers.
///
/// A view broadcasts against the destination, or under indices against the source. It is read where
/// the copy runs, when it runs, so a CUDA graph sees its new values at each replay. It must share no
/// memory with the destination.
#[derive(Clone)]
pub struct Factor<'a>(Origin<'a>);

#[derive(Clone)]
#[expect(clippy::large_enum_variant, reason = "a warm call allocates nothing")]
enum Origin<'a> {
    Constant(Wide),
    View(View<'a, Untyped>),
}

/// Makes each number `(number * scale + offset) / divisor` on its way.
///
/// A step without a [`Factor`] is skipped. The others each round as those of [`Scaling`] do, and so
/// does each factor before them. The division has the bits of a true one. Both parts of a complex
/// number are scaled and divided, and its real part alone takes the offset.
#[derive(Clone, Debug, Default)]
pub struct ConvertOptions<'a> {
    factors: PerFactor<Option<Factor<'a>>>,
    overflows: bool,
}

impl<'a> ConvertOptions<'a> {
    /// No factor, and saturation.
    #[inline]
    pub const fn new() -> Self {
        Self { factors: [None, None, None], overflows: false }
    }

    /// First multiplies by this.
    #[must_use]
    pub fn scale(self, scale: impl Into<Factor<'a>>) -> Self {
        self.with(0, scale.into())
    }

    /// Then adds this.
    #[must_use]
    pub fn offset(self, offset: impl Into<Factor<'a>>) -> Self {
        self.with(1, offset.into())
    }

    /// Then divides by this.
    #[must_use]
    pub fn divisor(self, divisor: impl Into<Factor<'a>>) -> Self {
        self.with(2, divisor.into())
    }

    /// Whether a number that is too large for an fp8 destination becomes its largest finite value. If
    /// not, it becomes NaN in e4m3 and infinity in e5m2. An infinity stays one in e5m2, and counts as
    /// too large in e4m3, which has none. Other destinations ignore this.
    #[must_use]
    pub fn saturate(self, saturates: bool) -> Self {
        Self { overflows: !saturates, ..self }
    }

    fn with(mut self, step: usize, factor: Factor<'a>) -> Self {
        self.factors[step] = Some(factor);
        self
    }

    #[inline]
    pub(crate) fn is_scaled(&self) -> bool {
        self.factors.iter().any(Option::is_some)
    }

    fn view(&self, step: usize) -> Option<&View<'a, Untyped>> {
        match &self.factors[step] {
            Some(Factor(Origin::View(view))) => Some(view),
            _ => None,
        }
    }

    /// The same for a part of a copy of this shape, which `view` makes of each factor's layout.
    pub(crate) fn viewed(
        &self,
        shape: &[usize],
        view: impl Fn(Layout) -> Result<Layout, LayoutError>,
    ) -> Result<Self, Error> {
        let mut options = self.clone();
        for (name, factor) in NAMES.into_iter().zip(&mut options.factors) {
            if let Some(Factor(Origin::View(factor))) = factor {
                factor.0.layout = view(broadcast(name, factor.layout(), shape)?)?;
            }
        }
        Ok(options)
    }

    /// What becomes of numbers of these formats, unless their bytes stay as they are.
    pub(crate) fn conversion(&self, [from, to]: [Format; 2]) -> Result<Option<Conversion>, Error> {
        if from.dtype.is_complex() && !to.dtype.is_complex() && to.dtype != Dtype::Bool {
            return Err(Error::dtype(format_args!(
                "{src} does not convert to {dst}, which would lose a part; view the real parts alone",
                src = from.dtype,
                dst = to.dtype
            )));
        }
        let overflows = self.overflows && matches!(to.dtype, Dtype::F8E4M3 | Dtype::F8E5M2);
        let (mut kinds, mut constants) = ([FactorKind::Absent; 3], [Wide::default(); 3]);
        for (k, factor) in self.factors.iter().enumerate() {
            match factor {
                None => {}
                Some(Factor(Origin::Constant(value))) => {
                    (kinds[k], constants[k]) = (FactorKind::Constant, *value);
                }
                Some(Factor(Origin::View(view))) => match view.0.format().ok_or(Error::NoDtype)? {
                    Format { dtype, .. } if dtype.is_complex() => {
                        return Err(Error::dtype(format_args!(
                            "the {name} is {dtype}, but must be a real number",
                            name = NAMES[k]
                        )));
                    }
                    format => kinds[k] = FactorKind::View(format),
                },
            }
        }
        let conversion = Conversion { cast: Cast { from, to, overflows }, kinds, constants };
        Ok((!conversion.keeps_bits() || from.is_swapped != to.is_swapped).then_some(conversion))
    }

    /// Leases the factors that are views, if there are any, for a copy to `dst`.
    #[inline(never)]
    pub(crate) fn lease<'b>(
        &'b self,
        leases: &mut Leases<'b>,
        dst: Footprint<'_>,
    ) -> Result<Option<FactorViews<'b>>, Error> {
        if (0..3).all(|k| self.view(k).is_none()) {
            return Ok(None);
        }
        let factors = self.lease_for(leases, dst.layout.shape())?;
        check_apart_from(&factors, dst)?;
        Ok(Some(factors.map(|factor| Some(factor?.0))))
    }

    /// The same for factors that broadcast to `shape`. The caller must keep them apart from what it
    /// writes.
    pub(crate) fn lease_for<'b>(
        &'b self,
        leases: &mut Leases<'b>,
        shape: &[usize],
    ) -> Result<PerFactor<Option<Leased<'b>>>, Error> {
        let mut views = [None; 3];
        for (k, view) in (0..3).filter_map(|k| Some((k, self.view(k)?))) {
            views[k] = Some(lease(NAMES[k], view, leases, shape)?);
        }
        Ok(views)
    }
}

pub(crate) fn check_apart_from(
    factors: &PerFactor<Option<Leased<'_>>>,
    dst: Footprint<'_>,
) -> Result<(), Error> {
    match factors.iter().position(|factor| factor.is_some_and(|it| !it.1.lies_apart(&dst))) {
        Some(k) => Err(meets_destination(NAMES[k])),
        None => Ok(()),
    }
}

fn meets_destination(name: &str) -> Error {
    Error::overlap(format_args!(
        "the {name} may share memory with the destination; copy it to a separate buffer first"
    ))
}

fn broadcast(name: &'static str, factor: &Layout, shape: &[usize]) -> Result<Layout, Error> {
    let refusal = |_| {
        Error::shape(format_args!(
            "the {name} has shape {:?}, which does not broadcast to {shape:?}",
            factor.shape()
        ))
    };
    factor.broadcast(shape).map_err(refusal)
}

#[inline(never)]
fn lease<'a>(
    name: &'static str,
    view: &'a View<'_, Untyped>,
    leases: &mut Leases<'a>,
    shape: &[usize],
) -> Result<Leased<'a>, Error> {
    let (buffer, stream) = (view.0.memory.place, leases.place());
    let residence = Residence::of(buffer, stream).filter(|_| stream.reaches(buffer));
    let residence = residence.ok_or_else(|| {
        Error::wrong_place(format_args!(
            "the {name} is on {buffer}, but is read where the copy runs, on {stream}; move it there"
        ))
    })?;
    broadcast(name, view.layout(), shape)?;
    match leases.read(view) {
        Ok(lease) => Ok((lease.bound(residence), lease.footprint)),
        Err(Error::Overlap { .. }) => Err(meets_destination(name)),
        Err(other) => Err(other),
    }
}

impl<'a> Factor<'a> {
    pub(crate) fn of_view(view: View<'a, Untyped>) -> Self {
        Self(Origin::View(view))
    }

    /// Its number, or else its view.
    pub(crate) fn constant(&self) -> Result<f64, &View<'a, Untyped>> {
        match &self.0 {
            Origin::Constant(value) => Ok(value.high),
            Origin::View(view) => Err(view),
        }
    }
}

impl From<f64> for Factor<'_> {
    fn from(value: f64) -> Self {
        Self(Origin::Constant(value.into()))
    }
}

impl From<f32> for Factor<'_> {
    fn from(value: f32) -> Self {
        f64::from(value).into()
    }
}

macro_rules! integer_factors {
    ($($type:ty),*) => {$(
        impl From<$type> for Factor<'_> {
            fn from(value: $type) -> Self {
                Self(Origin::Constant(Wide::of_integer(value.into())))
            }
        }
    )*};
}

integer_factors!(i32, i64, u64, i128);

impl From<Scaling> for ConvertOptions<'_> {
    fn from(Scaling { scale, offset }: Scaling) -> Self {
        Self::new().scale(scale).offset(offset)
    }
}

impl fmt::Debug for Factor<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Origin::Constant(value) => fmt::Display::fmt(value, f),
            Origin::View(view) => view.fmt(f),
        }
    }
}
