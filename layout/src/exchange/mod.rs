//! Who sends which box to whom, when the ranks that hold a tensor want it in other boxes.

mod cells;
mod mesh;

use std::collections::BTreeMap;

use self::cells::{Cell, cells};
pub use self::mesh::Placement;
use crate::{Layout, LayoutError, Region};

/// The most peers of a rank in a round of long messages.
const PEERS_AT_ONCE: usize = 8;
/// This many indices for each part leave parts that differ by an eighth at most.
const EVEN_ENOUGH: usize = 8;

/// One rank's part of a resharding. Every rank works out its own, and they agree.
///
/// A rank's message to another is its pieces for that one, end to end, each in row-major order.
///
/// Laws: each element that a rank wants is kept or received, once. It is received only if the rank
/// does not hold it. What one rank sends to another is what that one receives from it, piece by
/// piece. Ranks that hold the same box each send an even share of every piece.
///
/// ```
/// use restride_layout::{Exchange, Placement, Region};
///
/// let rows = Region::of_mesh(&[4, 6], &[2], &[Placement::Shard(0)])?;
/// let columns = Region::of_mesh(&[4, 6], &[2], &[Placement::Shard(1)])?;
/// let exchange = Exchange::new(&rows, &columns, 0)?;
/// assert_eq!(exchange.sends()[0].region().ranges(), [0..2, 3..6]);
/// assert_eq!(exchange.recv_counts(), [0, 6]);
/// # Ok::<(), restride_layout::LayoutError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Exchange {
    rank: usize,
    ranks: usize,
    /// The rank's own boxes, before and after.
    boxes: [Region; 2],
    kept: Option<Region>,
    sends: Vec<Transfer>,
    receives: Vec<Transfer>,
}

/// A box that goes to another rank, or comes from one. It is not empty.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Transfer {
    peer: usize,
    region: Region,
}

impl Transfer {
    /// The other rank.
    pub fn peer(&self) -> usize {
        self.peer
    }

    /// Its indices in the whole tensor.
    pub fn region(&self) -> &Region {
        &self.region
    }
}

impl Exchange {
    /// Takes the box that each rank holds, and the one that it wants. They may be empty or overlap.
    ///
    /// All ranks get the same error, such as [`LayoutError::NotHeld`] for an element that nobody holds.
    pub fn new(held: &[Region], wanted: &[Region], rank: usize) -> Result<Self, LayoutError> {
        let ranks = held.len();
        LayoutError::check_ranks(ranks)?;
        if wanted.len() != ranks || rank >= ranks {
            return Err(LayoutError::ranks(format_args!(
                "there are {ranks} boxes before and {} after, and this is rank {rank}; give both for \
                 each rank, and an empty one where it has nothing",
                wanted.len()
            )));
        }
        held.iter().chain(wanted).try_for_each(|it| it.check_rank(held[0].ranges().len()))?;
        let space = bounds(wanted);
        // Then no count overflows.
        Layout::row_major(space.shape())?;

        let (mut sends, mut receives) = (Vec::new(), Vec::new());
        for Cell { region, holders } in
            if space.is_empty() { Vec::new() } else { cells(space, held)? }
        {
            if holders.is_empty() {
                check_unwanted(&region, wanted)?;
                continue;
            }
            // Calls `visit` with each piece of the cell that a rank needs from others.
            let for_each_needed = |receiver: usize, visit: &mut dyn FnMut(Region)| {
                let needed = wanted[receiver].shared_with(&region);
                needed.into_iter().for_each(|it| it.for_each_outside(&held[receiver], &mut *visit));
            };
            for_each_needed(rank, &mut |piece| {
                let of_holder = |(k, &peer)| {
                    Some(Transfer { peer, region: share(&piece, k + rank, holders.len())? })
                };
                receives.extend(holders.iter().enumerate().filter_map(of_holder));
            });
            let Ok(place) = holders.binary_search(&rank) else { continue };
            for peer in 0..ranks {
                for_each_needed(peer, &mut |piece| {
                    sends.extend(
                        share(&piece, place + peer, holders.len())
                            .map(|region| Transfer { peer, region }),
                    );
                });
            }
        }
        sends.sort_by_key(Transfer::peer);
        receives.sort_by_key(Transfer::peer);
        let boxes = [held[rank].clone(), wanted[rank].clone()];
        Ok(Self { rank, ranks, kept: boxes[0].shared_with(&boxes[1]), boxes, sends, receives })
    }

    /// The rank whose part this is.
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// The number of ranks.
    pub fn ranks(&self) -> usize {
        self.ranks
    }

    /// The box that it holds.
    pub fn held(&self) -> &Region {
        &self.boxes[0]
    }

    /// The box that it wants.
    pub fn wanted(&self) -> &Region {
        &self.boxes[1]
    }

    /// What it copies from the one to the other.
    pub fn kept(&self) -> Option<&Region> {
        self.kept.as_ref()
    }

    /// In the order of their peers.
    pub fn sends(&self) -> &[Transfer] {
        &self.sends
    }

    /// In the order of their peers.
    pub fn receives(&self) -> &[Transfer] {
        &self.receives
    }

    /// The elements that it sends to each rank.
    pub fn send_counts(&self) -> Vec<usize> {
        self.counts(&self.sends)
    }

    /// The elements that it receives from each rank.
    pub fn recv_counts(&self) -> Vec<usize> {
        self.counts(&self.receives)
    }

    /// The same exchange in rounds, of which each sends up to `most` elements and receives as many.
    ///
    /// Law: the ranks' rounds fit into one order, in which both ends of a message have it in the
    /// same round. So none waits for ever, though each has only the rounds that concern it.
    pub fn rounds(&self, most: usize) -> Vec<Self> {
        let at_once = PEERS_AT_ONCE.min(self.ranks - 1).min(most).max(1);
        let (chunk, short) = ((most / at_once).max(1), most / self.ranks);
        let empty = || Self {
            kept: None,
            sends: vec![],
            receives: vec![],
            boxes: self.boxes.clone(),
            ..*self
        };
        // Short messages all go first. The others go by chunks, and by how far their peers are.
        let mut rounds = BTreeMap::<Option<(usize, usize)>, Self>::new();
        for (transfers, is_sent) in [(&self.sends, true), (&self.receives, false)] {
            for message in transfers.chunk_by(|a, b| a.peer == b.peer) {
                let peer = message[0].peer;
                let [from, to] = if is_sent { [self.rank, peer] } else { [peer, self.rank] };
                let group = ((to + self.ranks - from) % self.ranks - 1) / at_once;
                let is_long = message.iter().map(|it| it.region.len()).sum::<usize>() > short;
                for_each_chunk(message, chunk, |number, region| {
                    let round =
                        rounds.entry(is_long.then_some((number, group))).or_insert_with(empty);
                    let list = if is_sent { &mut round.sends } else { &mut round.receives };
                    list.push(Transfer { peer, region });
                });
            }
        }
        let mut rounds: Vec<_> = rounds.into_values().collect();
        rounds.resize_with(rounds.len().max(1), empty);
        rounds[0].kept.clone_from(&self.kept);
        rounds
    }

    fn counts(&self, transfers: &[Transfer]) -> Vec<usize> {
        let mut counts = vec![0; self.ranks];
        transfers.iter().for_each(|Transfer { peer, region }| counts[*peer] += region.len());
        counts
    }
}

impl Layout {
    /// Takes this for the layout of the box `whole`, and gives that of a box inside it.
    ///
    /// Law: `result(i) == self(part's first index + i - whole's first index)`.
    pub fn of_part(&self, whole: &Region, part: &Region) -> Result<Self, LayoutError> {
        self.check_shape(&whole.shape())?;
        self.crop(&part.intersect(whole)?.relative_to(whole))
    }
}

/// The least box that contains some, of which there is at least one.
fn bounds(boxes: &[Region]) -> Region {
    let filled = boxes.iter().filter(|region| !region.is_empty());
    let bounds = filled.cloned().reduce(|a, b| {
        let both = a.ranges().iter().zip(b.ranges());
        Region::new(both.map(|(a, b)| a.start.min(b.start)..a.end.max(b.end)))
    });
    bounds.unwrap_or_else(|| boxes[0].clone())
}

fn check_unwanted(hole: &Region, wanted: &[Region]) -> Result<(), LayoutError> {
    let missed =
        wanted.iter().enumerate().find_map(|(rank, it)| Some((rank, it.shared_with(hole)?)));
    missed
        .map_or(Ok(()), |(rank, it)| Err(LayoutError::NotHeld { rank, region: it.ranges().into() }))
}

/// One of `parts` nearly equal parts of a piece, unless that is empty. `number` wraps around. The cut
/// is on the outermost axis that gives even parts, so that they stay contiguous.
fn share(piece: &Region, number: usize, parts: usize) -> Option<Region> {
    let extents = piece.ranges().iter().map(ExactSizeIterator::len).enumerate();
    let is_even = |&(_, extent): &(_, usize)| extent % parts == 0 || extent >= EVEN_ENOUGH * parts;
    let Some((axis, extent)) = extents.clone().find(is_even).or(extents.max_by_key(|it| it.1))
    else {
        return number.is_multiple_of(parts).then(|| piece.clone());
    };
    let seam = |k: usize| piece.ranges()[axis].start + extent / parts * k + (extent % parts).min(k);
    let range = seam(number % parts)..seam(number % parts + 1);
    (!range.is_empty()).then(|| piece.with(axis, range))
}

/// Cuts a message into chunks of `chunk` elements. Calls `visit` with each box, and its chunk's number.
fn for_each_chunk(message: &[Transfer], chunk: usize, mut visit: impl FnMut(usize, Region)) {
    let mut start = 0;
    for Transfer { region, .. } in message {
        let end = start + region.len();
        for number in start / chunk..end.div_ceil(chunk) {
            let seam = |number: usize| number.saturating_mul(chunk).clamp(start, end) - start;
            region.for_each_stretch(0, seam(number)..seam(number + 1), &mut |it| visit(number, it));
        }
        start = end;
    }
}
