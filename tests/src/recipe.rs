//! Random copies, made as users make theirs: by permuting, slicing, padding, flipping and
//! broadcasting dense tensors. A failure shrinks by undoing those steps.

use std::fmt;

use fastrand::Rng;
use itertools::Itertools;
use quickcheck::{Arbitrary, Gen};
use restride::Policy;

use crate::case::Case;
use crate::machine::Machine;
use crate::rng_from;

/// What was done to one axis of one side.
#[derive(Clone, Copy, Default, PartialEq)]
struct Steps {
    /// Axes of lower depth are inner in memory.
    depth: u8,
    /// The indices skipped after each that is kept.
    skip: usize,
    pad: usize,
    flip: bool,
    broadcast: bool,
    /// The next axis out starts at half of this one, as sliding windows do.
    overlap: bool,
}

/// A random copy, and a policy to plan it under.
#[derive(Clone, PartialEq)]
pub struct Recipe {
    elem: usize,
    axes: Vec<(usize, [Steps; 2])>,
    offsets: [usize; 2],
    skews: [usize; 2],
    settings: Vec<String>,
}

impl Recipe {
    /// The copy.
    pub fn case(&self) -> Case {
        let [(src_strides, src_offset), (dst_strides, dst_offset)] =
            [0, 1].map(|side| self.side(side));
        let shape = self.axes.iter().map(|axis| axis.0).collect();
        let [src_skew, dst_skew] = self.skews;
        let (name, elem) = ("random".into(), self.elem);
        Case {
            name,
            elem,
            shape,
            src_strides,
            dst_strides,
            src_offset,
            dst_offset,
            src_skew,
            dst_skew,
        }
    }

    /// The same, with one more setting.
    #[must_use]
    pub fn with_setting(&self, setting: &str) -> Self {
        Self { settings: [&self.settings[..], &[setting.into()]].concat(), ..self.clone() }
    }

    /// The policy.
    pub fn policy(&self) -> Policy {
        self.settings.join(",").parse().expect("a policy")
    }

    /// Runs the copy, and compares it with the reference.
    pub fn check(&self, machine: &dyn Machine) -> Result<(), String> {
        self.case().check(machine, &self.policy())
    }

    fn side(&self, side: usize) -> (Vec<isize>, usize) {
        let mut strides = vec![0; self.axes.len()];
        let mut offset = self.offsets[side];
        let mut pitch = 1;
        let axes = self.axes.iter().map(|&(extent, steps)| (extent, steps[side])).enumerate();
        for (k, (extent, steps)) in axes.rev().sorted_by_key(|(_, (_, steps))| steps.depth) {
            let stride = if steps.broadcast { continue } else { pitch * (steps.skip + 1) };
            strides[k] = if steps.flip { -(stride as isize) } else { stride as isize };
            offset += if steps.flip { extent.saturating_sub(1) * stride } else { 0 };
            pitch = stride * if steps.overlap { extent / 2 } else { extent } + pitch * steps.pad;
            pitch = pitch.max(1);
        }
        (strides, offset)
    }
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

/// An extent of at most `room`: a tile's edge or next to one, a prime, or anything.
fn extent(rng: &mut Rng, room: usize, round: bool) -> usize {
    let power = 1 << rng.u32(..=room.ilog2());
    let extent = match rng.u8(..8) {
        _ if round => power,
        0..3 => power + rng.usize(..3) - 1,
        3..5 => pick(rng, &[1, 2, 3, 3, 5, 7, 11, 13, 17, 29, 37, 101, 131, 257]),
        _ => rng.usize(1..=room),
    };
    if extent == 0 && rng.u8(..8) > 0 { 1 } else { extent.min(room) }
}

fn steps(rng: &mut Rng, is_source: bool, permuted: bool, rarity: usize) -> Steps {
    let mut sometimes = |factor: usize| rng.usize(..rarity * factor) == 0;
    let (skips, pads, flip) = (sometimes(2), sometimes(1), sometimes(1));
    let (broadcast, overlap) = (is_source && sometimes(2), is_source && sometimes(4));
    Steps {
        depth: if permuted { rng.u8(..16) } else { 0 },
        skip: if skips { pick(rng, &[1, 1, 2, 8]) } else { 0 },
        pad: if pads { pick(rng, &[1, 1, 2, 3, 16]) } else { 0 },
        flip,
        broadcast,
        overlap,
    }
}

/// Settings under which small inputs take the paths that large ones do.
fn settings(rng: &mut Rng) -> Vec<String> {
    let tile = 1 << rng.u32(6..=15);
    let all = [
        format!("copy_kernel={}", pick(rng, &["memcpy", "transpose", "transpose", "generic"])),
        "tiny_bytes=0".into(),
        "search_bytes=0,ragged_bytes=0,abreast_tiles=0".into(),
        "narrow_items=0".into(),
        ["", "direct_", "least_", "host_"].map(|of| format!("{of}tile_bytes={tile}")).join(","),
        format!(
            "host_stream_bytes=0,host_staged_bytes={tile},host_lean={}",
            pick(rng, &[1, 4, 64])
        ),
        format!(
            "host_thread_bytes={},host_prefetch_bytes=0,host_small_bytes=0",
            1 << rng.u32(8..=16)
        ),
        format!("staging_bytes={},dma_row={}", 8 * tile, pick(rng, &[1, 64])),
        format!("relay_bytes=0,relay_chunk_bytes={}", tile << rng.u32(2..5)),
        format!("fanout_bytes=0,fanout_run={}", pick(rng, &[0, 64])),
        format!("cached_bytes=0,direct_run={}", pick(rng, &[0, 0, 100])),
        format!("tile_group={}", pick(rng, &[1, 8])),
        "tile_pack_bytes=0".into(),
        pick(rng, &["simple_bytes=0", "simple_tile_bytes=256", "simple_thread_vectors=2"])
            .to_string(),
        format!("crowded_bytes=0,kept_bytes={tile}"),
        "convert_once_bytes=0".into(),
        format!("halo_percent={}", pick(rng, &[0, 100])),
        format!("tile_thread_bytes={0},flat_threads={0}", pick(rng, &[32, 64, 512])),
    ];
    all.into_iter().filter(|_| rng.u8(..3) > 0).collect()
}

impl Arbitrary for Recipe {
    fn arbitrary(random: &mut Gen) -> Self {
        let rng = &mut rng_from(random);
        let round = rng.u8(..4) == 0;
        let elem =
            if round || rng.bool() { pick(rng, &[1, 1, 2, 4, 8, 16]) } else { rng.usize(1..=32) };
        let rank = if rng.u8(..6) == 0 {
            rng.usize(11..=13)
        } else {
            pick(rng, &[0, 1, 2, 2, 2, 3, 3, 3, 4, 4, 5, 6, 8])
        };
        let permuted = [rng.u8(..5) > 0, rng.u8(..3) == 0];
        let rarity = pick(rng, &[1, 3, 1000]) * (rank + 2);
        let mut room = (pick(rng, &[1 << 10, 1 << 13, 1 << 15, 1 << 17]) / elem).max(1);
        let mut axes = Vec::new();
        for left in (1..=rank).rev() {
            let share = (room as f64).powf((1.6 / left as f64).min(1.0)) as usize;
            let extent = if rank > 10 {
                2 + usize::from(rng.u8(..12) == 0)
            } else {
                extent(rng, share.max(2), round)
            };
            room = (room / extent.max(1)).max(1);
            axes.push((extent, [0, 1].map(|side| steps(rng, side == 0, permuted[side], rarity))));
        }
        rng.shuffle(&mut axes);
        let mut misaligned = |odds| {
            [(); 2].map(|()| if !round && rng.u8(..odds) == 0 { rng.usize(..32) } else { 0 })
        };
        let recipe = Self {
            elem,
            axes,
            offsets: misaligned(2),
            skews: misaligned(5),
            settings: settings(rng),
        };
        let fits = recipe.case().layouts().iter().all(|layout| layout.span().end * elem < 4 << 20);
        if fits { recipe } else { Self::arbitrary(random) }
    }

    fn shrink(&self) -> Box<dyn Iterator<Item = Self>> {
        let mut smaller = Vec::new();
        let mut try_with = |change: &dyn Fn(&mut Self)| {
            let mut recipe = self.clone();
            change(&mut recipe);
            smaller.extend((recipe != *self).then_some(recipe));
        };
        for k in 0..self.axes.len() {
            try_with(&|r| _ = r.axes.remove(k));
            try_with(&|r| r.axes[k].0 = r.axes[k].0.div_ceil(2));
            try_with(&|r| r.axes[k].0 = r.axes[k].0.saturating_sub(1));
            for side in 0..2 {
                let plain = Steps { depth: self.axes[k].1[side].depth, ..Steps::default() };
                try_with(&|r| r.axes[k].1[side] = plain);
            }
        }
        for side in 0..2 {
            try_with(&|r| r.offsets[side] = 0);
            try_with(&|r| r.skews[side] = 0);
        }
        (0..self.settings.len()).for_each(|k| try_with(&|r| _ = r.settings.remove(k)));
        try_with(&|r| r.elem = r.elem.div_ceil(2));
        Box::new(smaller.into_iter())
    }
}

impl fmt::Debug for Recipe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = serde_json::to_string(&self.case()).map_err(|_| fmt::Error)?;
        write!(
            f,
            "{line}\nfor `layout-planner bench --policy '{}' --cases FILE`",
            self.settings.join(",")
        )
    }
}
