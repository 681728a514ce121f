//! The twins of `scaled.cuh`.

use super::factors::FactorOffsets;
use crate::conversion::{Conversion, Factors, Precision};
use crate::gpu::copy::pieces::{Pieces, ThreadGroups};
use crate::gpu::pieces::lookup::Indices;
use crate::kernel::{Scaler, Varies};
use crate::launch::{Launch, Params};
use crate::twin::{Twin, twins};
use crate::wide::Wide;

twins! {
    pub(crate) struct ScaledParams for Copied, Map {
        copy: Copied,
        scale: Wide,
        offset: Wide,
        divisor: Wide,
        lane: FactorOffsets,
        step: FactorOffsets,
        map: Map,
    }
}

/// How one of the copy kernels finds factors that vary.
pub(crate) struct Mapping<Map> {
    pub map: Map,
    /// From one word of a walk to the next, unless they all have the same factors.
    pub step: Option<FactorOffsets>,
}

impl Pieces<'_> {
    /// [`Pieces::launch`] for a kernel that may scale.
    #[inline]
    pub(crate) fn launch_converting<C: Twin, Map: Twin>(
        &self,
        thread_groups: ThreadGroups,
        copy: &C,
        mapping: impl FnOnce(&Factors) -> Mapping<Map>,
        params: &mut Params,
    ) -> Launch {
        match self.conversion.and_then(|conversion| Some((conversion, conversion.real()?))) {
            None => self.launch(thread_groups, copy, params),
            Some(scaling) => self.launch_scaled(scaling, thread_groups, copy, mapping, params),
        }
    }

    /// The same for a kernel whose factors cannot vary.
    #[inline]
    pub(crate) fn launch_uniform<C: Twin>(
        &self,
        thread_groups: ThreadGroups,
        copy: &C,
        params: &mut Params,
    ) -> Launch {
        let mapping = |_: &Factors| -> Mapping<u64> { unreachable!("its factors do not vary") };
        self.launch_converting(thread_groups, copy, mapping, params)
    }

    #[inline(never)]
    fn launch_scaled<C: Twin, Map: Twin>(
        &self,
        (conversion, real): (&Conversion, Precision),
        mut thread_groups: ThreadGroups,
        copy: &C,
        mapping: impl FnOnce(&Factors) -> Mapping<Map>,
        params: &mut Params,
    ) -> Launch {
        // Only the gather kernel meets several rows in one thread. `Paged` moves the factors itself.
        let vary_by_row = thread_groups.kernel.mover.takes_indices()
            && self.indices.is_some_and(Indices::move_factors);
        let varying = self.factors.filter(|factors| vary_by_row || !factors.is_uniform());
        let lane = varying.map_or([0; 3], |factors| factors.lane);
        let Mapping { map, step } = varying.map_or(Mapping { map: Map::ZERO, step: None }, mapping);
        let varies = match varying {
            None => Varies::Never,
            Some(_) if lane == [0; 3] && step.is_none() => Varies::ByPlace,
            Some(_) => Varies::ByNumber,
        };
        thread_groups.kernel.scaler = Some(Scaler { real, kinds: conversion.kinds, varies });

        let [scale, offset, divisor] = conversion.constants;
        let (lane, step) = (FactorOffsets::of(lane, 1), step.unwrap_or(FactorOffsets::ZERO));
        let scaled = ScaledParams { copy: *copy, scale, offset, divisor, lane, step, map };
        self.launch(thread_groups, &scaled, params)
    }
}
