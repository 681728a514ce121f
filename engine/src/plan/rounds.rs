//! A resharding in rounds, each of which is packed, exchanged and unpacked in a bounded scratch.

use itertools::Itertools;
use restride_kernels::{Operand, ReadSlot, WriteSlot};
use restride_layout::{Exchange, Layout, Region, Transfer};

use super::copy::bound::BoundCopy;
use super::list::{List, Piece};
use super::steps::{Plan, Request, Step};
use crate::base::error::Error;
use crate::base::names::Route;
use crate::base::target::PlanContext;
use crate::device::wire::Message;
use crate::memory::bound::BoundView;

/// A plan has steps for each round. By default this many move a TiB.
const MAX_ROUNDS: usize = 1 << 16;

/// One rank's part. The wire carries the narrower of two types, so that each element converts once.
#[derive(Hash)]
pub struct Resharding<'a> {
    pub exchange: &'a Exchange,
    /// From the box that the rank holds to the one that it wants.
    pub whole: BoundCopy<'a>,
    /// The copy of what it keeps, which touches no byte of any message.
    pub own: Option<Piece<'a>>,
    /// Whether the two sides have different types.
    pub converts: bool,
}

struct Round<'a> {
    pack: Vec<Piece<'a>>,
    messages: Vec<Message<Operand>>,
    unpack: Vec<Piece<'a>>,
}

impl Request for Resharding<'_> {
    const NAME: &'static str = "resharding";

    /// Even and odd rounds use different scratch, so one is on the wire while the next is packed and the
    /// last unpacked.
    fn plan(&self, context: PlanContext<'_>, plan: &mut Plan) -> Result<(), Error> {
        let rounds = self.rounds(context.policy.transfer.round_bytes / self.element())?;
        let blocks = [0, 1].map(|turn| {
            [0, 1].map(|side| {
                let lens = rounds.iter().skip(turn).step_by(2).map(|round| round[side].packed_len);
                plan.alloc(lens.max().unwrap_or(0) * self.element())
            })
        });
        if plan.scratch.bytes() > 0 {
            plan.takes(Route::Scratch);
        }

        let mut on_the_wire = Vec::new();
        for (k, sides) in rounds.iter().enumerate() {
            let Round { pack, messages, unpack } = self.round(sides, blocks[k % 2]);
            List(&pack).plan(context, plan)?;
            plan.steps.extend((k > 0).then_some(Step::Finish));
            plan.steps.extend((!messages.is_empty()).then_some(Step::Start(messages)));
            let arrived = std::mem::replace(&mut on_the_wire, unpack);
            List(if k == 0 { self.own.as_slice() } else { &arrived }).plan(context, plan)?;
        }
        plan.steps.push(Step::Finish);
        List(&on_the_wire).plan(context, plan)
    }
}

impl<'a> Resharding<'a> {
    /// The bytes of an element on the wire.
    fn element(&self) -> usize {
        self.whole.src.element.min(self.whole.dst.element)
    }

    /// Whether elements convert before the wire (side 0) or after it (side 1).
    fn converts_on(&self, side: usize) -> bool {
        let narrows = self.whole.dst.element < self.whole.src.element;
        self.converts && narrows == (side == 0)
    }

    /// What each round sends and receives, which is at most `most` elements.
    fn rounds(&self, most: usize) -> Result<Vec<[Side; 2]>, Error> {
        let (exchange, BoundCopy { src, dst, .. }) = (self.exchange, self.whole);
        let moved = exchange.sends().iter().chain(exchange.receives()).map(|it| it.region().len());
        Error::check_limit(
            "rounds",
            moved.fold(0, usize::saturating_add) / most.max(1),
            MAX_ROUNDS,
        )?;
        let both_sides = |round: &Exchange| {
            let sent = Side::new(src.layout, round.held(), round.sends(), self.converts_on(0))?;
            Ok([
                sent,
                Side::new(dst.layout, round.wanted(), round.receives(), self.converts_on(1))?,
            ])
        };
        exchange.rounds(most).iter().map(both_sides).collect()
    }

    /// `out` and `back` are the scratch for what it sends and for what it receives.
    fn round(&self, [sent, received]: &'a [Side; 2], [out, back]: [WriteSlot; 2]) -> Round<'a> {
        let whole = self.whole;
        let in_scratch = |block, layout| BoundView::at(block, layout, self.element());
        let piece = |side: usize, src, dst| {
            let conversion = whole.conversion.filter(|_| self.converts_on(side));
            Piece::Copy(BoundCopy { conversion, ..BoundCopy::new(src, dst) })
        };
        let pack = sent
            .packed
            .iter()
            .map(|[own, packed]| piece(0, whole.src.through(own), in_scratch(out, packed)));
        let unpack = received
            .packed
            .iter()
            .map(|[own, packed]| piece(1, in_scratch(back, packed).into(), whole.dst.through(own)));

        let message = |run: &'a Run, is_sent, view: BoundView<'_, ReadSlot>, block| {
            let Run { peer, ref elements, is_in_view } = *run;
            let memory = if is_in_view { view } else { in_scratch(block, elements).into() };
            let origin = memory.through(elements).origin.into();
            Message { peer, origin, bytes: elements.len() * self.element(), is_sent }
        };
        let sends = sent.runs.iter().map(|run| message(run, true, whole.src, out));
        let receives = received.runs.iter().map(|run| message(run, false, whole.dst.into(), back));
        let messages = sends.chain(receives).collect();
        Round { pack: pack.collect(), messages, unpack: unpack.collect() }
    }
}

/// What a rank sends in one round, or what it receives.
#[derive(Default)]
struct Side {
    runs: Vec<Run>,
    /// The pieces of those that are in scratch: their layouts in the view, and there.
    packed: Vec<[Layout; 2]>,
    packed_len: usize,
}

/// A message's contiguous elements.
struct Run {
    peer: usize,
    elements: Layout,
    /// If not, they are in scratch.
    is_in_view: bool,
}

impl Side {
    fn new(
        view: &Layout,
        own: &Region,
        transfers: &[Transfer],
        converts: bool,
    ) -> Result<Self, Error> {
        let mut side = Self::default();
        for message in transfers.chunk_by(|a, b| a.peer() == b.peer()) {
            let pieces = parts_of(view, own, message)?;
            let is_in_view = !converts
                && pieces.iter().all(Layout::is_row_major)
                && pieces.iter().tuple_windows().all(|(a, b)| a.span().end == b.offset());
            let first = if is_in_view { pieces[0].offset() } else { side.packed_len };
            let elements = Layout::new([pieces.iter().map(Layout::len).sum()], [1], first)?;
            if !is_in_view {
                let in_scratch = end_to_end(&elements, "scratch", message)?;
                side.packed.extend(pieces.into_iter().zip(in_scratch).map(<[_; 2]>::from));
                side.packed_len += elements.len();
            }
            side.runs.push(Run { peer: message[0].peer(), elements, is_in_view });
        }
        Ok(side)
    }
}

/// The layout of each transfer, in a view of the box `own`.
pub fn parts_of(view: &Layout, own: &Region, transfers: &[Transfer]) -> Result<Vec<Layout>, Error> {
    Ok(transfers.iter().map(|it| view.of_part(own, it.region())).try_collect()?)
}

/// The layout of each transfer in a buffer of one dimension, which may be longer than they are.
pub fn end_to_end(
    buffer: &Layout,
    name: &'static str,
    transfers: &[Transfer],
) -> Result<Vec<Layout>, Error> {
    let (len, _) = Error::only_axis(name, buffer)?;
    let needed = transfers.iter().fold(0_usize, |sum, it| sum.saturating_add(it.region().len()));
    if needed > len {
        return Err(Error::OutOfBounds { layout: name.into(), needed, len });
    }
    let mut end = 0;
    let of_transfer = |transfer: &Transfer| {
        let start = end;
        end += transfer.region().len();
        buffer.slice(0, start..end)?.reshape(transfer.region().shape())
    };
    Ok(transfers.iter().map(of_transfer).try_collect()?)
}
