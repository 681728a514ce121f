//! The twins of `scaled.cuh`.

use super::indices::Indices;
use super::pieces::{Pieces, ThreadGroups};
use crate::conversion::{Conversion, Factors, Precision};
use crate::gpu::element::factors::FactorOffsets;
use crate::kernel::{Kernel, Scaler, Varies};
use crate::launch::{Launch, Params};
use crate::operand::ReadSlot;
use crate::twin::{Operands, Twin, operands, twins};
use crate::wide::Wide;

operands! {
    /// What follows the operands of the kernel that is scaled.
    pub(crate) struct FactorOperands {
        scale: ReadSlot,
        offset: ReadSlot,
        divisor: ReadSlot,
    }
}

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

    #[inline(never)]
    fn launch_scaled<C: Twin, Map: Twin>(
        &self,
        (conversion, real): (&Conversion, Precision),
        thread_groups: ThreadGroups,
        copy: &C,
        mapping: impl FnOnce(&Factors) -> Mapping<Map>,
        params: &mut Params,
    ) -> Launch {
        assert!(
            self.indices.is_none() || thread_groups.copier.takes_indices(),
            "no other scales rows"
        );
        let vary_by_row = self.indices.is_some_and(Indices::move_factors);
        let varying = self.factors.filter(|factors| vary_by_row || !factors.is_uniform());
        let lane = varying.map_or([0; 3], |factors| factors.lane);
        let Mapping { map, step } = varying.map_or(Mapping { map: Map::ZERO, step: None }, mapping);
        let varies = match varying {
            None => Varies::Never,
            Some(_) if lane == [0; 3] && step.is_none() => Varies::ByPlace,
            Some(_) => Varies::ByNumber,
        };
        let scaler = Scaler { real, kinds: conversion.kinds, varies };

        let [scale, offset, divisor] = self.factors.map_or(Default::default(), |all| all.origins);
        let mut operands = self.ends();
        operands.extend(FactorOperands { scale, offset, divisor }.list());
        let [scale, offset, divisor] = conversion.constants;
        let (lane, step) = (FactorOffsets::of(lane, 1), step.unwrap_or(FactorOffsets::ZERO));
        Launch {
            kernel: Kernel::Scaled { copier: thread_groups.copier, scaler },
            blocks: thread_groups.count,
            threads: thread_groups.size,
            shared_bytes: thread_groups.shared_bytes,
            operands,
            params: params.push(&ScaledParams {
                copy: *copy,
                scale,
                offset,
                divisor,
                lane,
                step,
                map,
            }),
        }
    }
}
