//! Whether any of many views shares a byte with one that is written.
//!
//! Views lie apart if their addresses do, as ranges or modulo some number. Two boxes of one array
//! always do so modulo one of its strides, or as ranges. So the views are split into ever smaller
//! sets by such projections, and only those of the last sets are compared in pairs.

use std::ops::Range;

use crate::overlap::BUDGET;
use crate::rank::PerAxis;
use crate::{Layout, Overlap};

/// A set with up to this many pairs is not split further.
const FEW_PAIRS: usize = 16;
/// What each view adds to the budget, for each bit of their number.
const WORK_PER_LEVEL: usize = 32;

/// The bytes of a view in memory, and who uses them.
#[derive(Clone, Copy, Debug)]
pub struct Claim<'a> {
    layout: &'a Layout,
    element: usize,
    base: u64,
    owner: usize,
    is_written: bool,
}

/// Two claims that may share a byte, by their places in the list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Clash {
    /// The earlier comes first.
    pub places: [usize; 2],
    /// Whether they do, or else the search gave up.
    pub is_certain: bool,
}

impl<'a> Claim<'a> {
    /// A claim to read the elements of `element` bytes that `layout` counts from the address `base`.
    pub fn new(layout: &'a Layout, element: usize, base: u64) -> Self {
        Self { layout, element, base, owner: 0, is_written: false }
    }

    /// The same bytes for `owner`, whose claims do not clash with one another.
    #[must_use]
    pub fn of(self, owner: usize, is_written: bool) -> Self {
        Self { owner, is_written, ..self }
    }

    /// Who uses the bytes.
    pub fn owner(&self) -> usize {
        self.owner
    }

    /// Whether the owner writes them.
    pub fn is_written(&self) -> bool {
        self.is_written
    }

    /// The smallest range of addresses that holds its bytes.
    pub fn span(&self) -> Range<u64> {
        let address = |index: usize| {
            self.base.saturating_add((index as u64).saturating_mul(self.element as u64))
        };
        let span = self.layout.span();
        address(span.start)..address(span.end)
    }

    /// Whether a byte is in both.
    ///
    /// Law: `Yes` and `No` agree with listing all bytes.
    pub fn overlap_with(&self, other: &Self) -> Overlap {
        self.overlap_on_budget(other, &mut { BUDGET })
    }

    /// Finds two claims of different owners, one of them written, that may share a byte.
    ///
    /// Law: if there are two that do, some clash is found, and a certain one is such a pair. `n`
    /// claims that lie apart as ranges, or are boxes of one array, are decided in about `n log n`
    /// steps. No search takes many more.
    pub fn find_clash(claims: &[Self]) -> Option<Clash> {
        let levels = claims.len().max(2).ilog2() as usize;
        let budget = claims.len().saturating_mul(levels * WORK_PER_LEVEL);
        let mut search =
            Search { claims, budget: BUDGET.saturating_add(budget.try_into().unwrap_or(u32::MAX)) };
        let used = (0..claims.len()).filter(|&k| !claims[k].span().is_empty());
        let mut sets = vec![used.collect::<Vec<_>>()];
        while let Some(set) = sets.pop() {
            match search.split(&set) {
                Some(parts) => sets.extend(parts.into_iter().rev()),
                None => {
                    if let Some(clash) = search.compare_in_pairs(&set) {
                        return Some(clash);
                    }
                }
            }
        }
        None
    }

    fn overlap_on_budget(&self, other: &Self, budget: &mut u32) -> Overlap {
        let (mine, theirs) = (self.span(), other.span());
        if mine.end.min(theirs.end) <= mine.start.max(theirs.start) {
            return Overlap::No;
        }
        let first = mine.start.min(theirs.start);
        match self.bytes_from(first).zip(other.bytes_from(first)) {
            Some((mine, theirs)) => mine.overlap_on_budget(&theirs, budget),
            None => Overlap::Unknown,
        }
    }

    /// The extent and the stride in bytes, upwards, of each axis that moves.
    fn axes(&self) -> impl Iterator<Item = (usize, u64)> {
        let moving = self.layout.axes().filter(|&(extent, stride)| extent > 1 && stride != 0);
        let element = self.element as u64;
        moving.map(move |(n, stride)| (n, (stride.unsigned_abs() as u64).saturating_mul(element)))
    }

    /// The layout of its bytes, counted from `first`.
    fn bytes_from(&self, first: u64) -> Option<Layout> {
        let axes = self.axes().map(|(n, stride)| (n, stride.try_into().unwrap_or(isize::MAX)));
        let offset = (self.span().start - first).try_into().ok()?;
        Layout::from_axes(axes.chain([(self.element, 1)]), offset).ok()
    }

    /// A range that holds its addresses less `origin`, modulo `modulus`, or as they are if that is 0.
    fn project(&self, origin: u64, modulus: u64) -> Range<u64> {
        let span = self.span();
        if modulus == 0 {
            return span;
        }
        let start = (i128::from(span.start) - i128::from(origin)).rem_euclid(modulus.into()) as u64;
        let reaches =
            self.axes().map(|(n, stride)| (stride % modulus).saturating_mul(n as u64 - 1));
        match reaches.fold(start.saturating_add(self.element as u64), u64::saturating_add) {
            end if end <= modulus => start..end,
            _ => 0..modulus,
        }
    }
}

struct Search<'a> {
    claims: &'a [Claim<'a>],
    budget: u32,
}

/// Places in the list of claims.
type Set = Vec<usize>;

impl Search<'_> {
    /// Gives whether the budget had so much.
    fn spend(&mut self, work: usize) -> bool {
        self.budget = self.budget.saturating_sub(work.try_into().unwrap_or(u32::MAX));
        self.budget > 0
    }

    fn writers<'s>(&'s self, set: &'s [usize]) -> impl Iterator<Item = usize> + 's {
        set.iter().copied().filter(|&k| self.claims[k].is_written)
    }

    /// Smaller sets, such that any two claims that clash are together in one.
    fn split(&mut self, set: &[usize]) -> Option<Vec<Set>> {
        if self.writers(set).count() * set.len() <= FEW_PAIRS {
            return None;
        }
        let (mut best, mut least) = (None, set.len());
        for modulus in self.moduli(set) {
            if is_balanced(least, set.len()) || !self.spend(set.len()) {
                break;
            }
            let parts = self.split_by(set, modulus);
            let largest = parts.iter().map(Vec::len).max().unwrap_or(0);
            if largest < least {
                (best, least) = (Some(parts), largest);
            }
        }
        best
    }

    /// 0, and then the strides of a few of the claims, from the largest.
    fn moduli(&self, set: &[usize]) -> PerAxis<u64> {
        let deepest = set.iter().max_by_key(|&&k| self.claims[k].axes().count());
        let samples =
            [&set[0], &set[set.len() / 2], &set[set.len() - 1]].into_iter().chain(deepest);
        let strides = samples.flat_map(|&k| self.claims[k].axes()).map(|(_, stride)| stride);
        let mut moduli: PerAxis<_> = strides.collect();
        moduli.sort_unstable_by(|a, b| b.cmp(a));
        moduli.dedup();
        moduli.insert(0, 0);
        moduli
    }

    /// Cuts at each gap between the projections. What is then still too large is cut in the middle,
    /// and the claims that lie across that cut go to both sides.
    fn split_by(&self, set: &[usize], modulus: u64) -> Vec<Set> {
        let origin = self.claims[set[0]].span().start;
        let mut ranges: Vec<_> =
            set.iter().map(|&k| (self.claims[k].project(origin, modulus), k)).collect();
        ranges.sort_unstable_by_key(|(range, k)| (range.start, *k));

        let mut parts = Vec::new();
        let mut keep = |part: &mut dyn Iterator<Item = &(Range<u64>, usize)>| {
            let part: Set = part.map(|&(_, k)| k).collect();
            if part.len() > 1 && self.writers(&part).next().is_some() {
                parts.push(part);
            }
        };
        let mut reach = 0;
        let touching = ranges.chunk_by(|(before, _), (next, _)| {
            reach = before.end.max(reach);
            next.start < reach
        });
        for chain in touching.filter(|chain| chain.len() > 1) {
            let cut = chain[chain.len() / 2].0.start;
            if is_balanced(chain.len(), set.len()) || cut == chain[0].0.start {
                keep(&mut chain.iter());
            } else {
                keep(&mut chain.iter().filter(|(range, _)| range.start < cut));
                keep(&mut chain.iter().filter(|(range, _)| range.end > cut));
            }
        }
        parts
    }

    fn compare_in_pairs(&mut self, set: &[usize]) -> Option<Clash> {
        let claims = self.claims;
        for &writer in set.iter().filter(|&&k| claims[k].is_written) {
            for &other in set.iter().filter(|&&k| claims[k].owner != claims[writer].owner) {
                let overlap = match self.spend(1) {
                    true => claims[writer].overlap_on_budget(&claims[other], &mut self.budget),
                    false => Overlap::Unknown,
                };
                if overlap != Overlap::No {
                    let places = [writer.min(other), writer.max(other)];
                    return Some(Clash { places, is_certain: overlap == Overlap::Yes });
                }
            }
        }
        None
    }
}

fn is_balanced(part: usize, whole: usize) -> bool {
    4 * part <= 3 * whole
}
