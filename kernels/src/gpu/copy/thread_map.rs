//! The twins of `thread_map.cuh`.

use restride_layout::{Dim, PerDim, ZipDim};

use super::rows::TileDivisor;
use crate::gpu::core::index::carries;
use crate::twin::{padded, twins};

/// The most laps of a walk.
pub const MAX_LAPS: usize = 16;
/// The most words that a thread loads before it stores any, and so the most of a group.
pub const BATCH_WORDS: usize = 8;

/// A tile as groups of words, each of which lies aligned and side by side in the source's shared tile.
/// Strides are those of the tile's two shared tiles.
#[derive(Clone, Debug)]
pub struct Groups {
    /// The box of one group's words, in the source's order.
    pub words: PerDim<Dim>,
    /// The groups that a thread loads together, to store a word of each as one.
    pub pack: Dim,
    /// The box of those sets of groups, with a dimension for each of the pair's.
    pub dims: PerDim<Dim>,
}

/// Single words, and no dimensions yet.
impl Default for Groups {
    #[inline]
    fn default() -> Self {
        Self { words: PerDim::new(), pack: Dim::ONCE, dims: PerDim::new() }
    }
}

impl Groups {
    /// The words of a group.
    #[inline]
    pub fn size(&self) -> usize {
        self.words.iter().map(|dim| dim.extent).product()
    }
}

/// How threads share the groups of a tile on their way out of the source's shared tile.
#[derive(Clone, Debug)]
pub struct ThreadMap {
    /// The dimension along which a thread loops.
    pub along: usize,
    /// The threads that take turns on that dimension.
    pub parts: usize,
    /// The dimensions that a thread takes whole, in a loop of at most [`MAX_LAPS`] around that.
    pub laps: PerDim<usize>,
    /// The box of threads, with the dimension on which neighbours differ first: each extent, which
    /// is over 1, and which of the pair's dimensions it lies on.
    pub starts: PerDim<(usize, usize)>,
}

twins! {
    pub(crate) struct ThreadMapParams<const RANK: usize> {
        walks: u32,
        rank: u32,
        steps: u32,
        longer: u32,
        lap_count: u32,
        pack_step: u32,
        step: Hop,
        batch: Batch,
        laps: [Hop; MAX_LAPS],
        terms: [ThreadMapTerm; RANK],
    }

    pub(crate) struct Batch {
        from: [u32; BATCH_WORDS],
        to: [u32; BATCH_WORDS],
    }

    pub(crate) struct ThreadMapTerm {
        inner_count: TileDivisor,
        place: u32,
        carry: Hop,
    }

    pub(crate) struct Hop {
        from: u32,
        to: u32,
    }
}

impl Hop {
    /// Offsets that are negative wrap, here and in the kernel.
    pub fn new(from: isize, to: isize) -> Self {
        Self { from: from as u32, to: to as u32 }
    }

    /// Each place of a box that has at most `N`, and then zeros.
    fn of_box<const N: usize>(dims: impl Iterator<Item = Dim>) -> ([Self; N], usize) {
        let (mut hops, mut count) = ([Self::new(0, 0); N], 1);
        for Dim { extent, src, dst } in dims {
            for k in count..count * extent {
                let before = hops[k - count];
                hops[k] = Self::new(before.from as isize + src, before.to as isize + dst);
            }
            count *= extent;
        }
        (hops, count)
    }
}

impl<const RANK: usize> ThreadMapParams<RANK> {
    pub fn new(groups: &Groups, walk: &ThreadMap) -> Self {
        let (dims, along, size) = (&groups.dims[..], groups.dims[walk.along], groups.size());
        debug_assert!((1..=along.extent).contains(&walk.parts) && !walk.laps.contains(&walk.along));
        let [src, dst] = [along.src, along.dst].map(|stride| stride * walk.parts as isize);
        let steps = Dim { extent: BATCH_WORDS / size, src, dst };
        let (words, _) = Hop::of_box::<BATCH_WORDS>(groups.words.iter().copied().chain([steps]));
        let (laps, lap_count) = Hop::of_box(walk.laps.iter().map(|&k| dims[k]));

        // Besides its two offsets, a thread needs its place on the dimension of its walk.
        let strides = |k: usize| [dims[k].src, dims[k].dst, (k == walk.along).into()];
        let terms =
            carries(walk.starts.iter().map(|&(extent, k)| ZipDim { extent, strides: strides(k) }));
        let terms = terms.map(|(inner_count, [from, to, place])| ThreadMapTerm {
            inner_count: TileDivisor::new(inner_count),
            place: place as u32,
            carry: Hop::new(from, to),
        });
        Self {
            walks: walk.starts.iter().map(|&(extent, _)| extent as u32).product(),
            rank: walk.starts.len() as u32,
            steps: (along.extent / walk.parts) as u32,
            longer: (along.extent % walk.parts) as u32,
            lap_count: lap_count as u32,
            pack_step: groups.pack.src as u32,
            step: Hop::new(src, dst),
            batch: Batch {
                from: padded(words.iter().step_by(size).map(|hop| hop.from)),
                to: words.map(|hop| hop.to),
            },
            laps,
            terms: padded(terms),
        }
    }
}
