//! A whole resharding over a wire, in rounds that each fit a bounded scratch.

use itertools::Itertools;
use restride_kernels::{LINE, ReadSlot, Slot, WriteSlot};
use restride_layout::{Exchange, Layout, Region, Transfer};

use super::copy::bind_converting;
use super::lists::as_piece;
use super::options::ConvertOptions;
use super::reshard::{end_to_end, kept, pieces};
use crate::base::error::{Error, SIDES};
use crate::device::wire::{Message, Wire};
use crate::exec::call::Call;
use crate::exec::stream::Backend;
use crate::memory::bound::BoundView;
use crate::memory::footprint::Footprint;
use crate::memory::view::{AnyView, Untyped, View, ViewMut};
use crate::plan::copy::bound::BoundCopy;
use crate::plan::list::Piece;
use crate::plan::rounds::{Round, Rounds};

/// A plan has steps for each round. By default so many move a TiB.
const MAX_ROUNDS: usize = 1 << 16;

/// Without a wire, the call can only be explained.
pub fn run<'a>(
    exchange: &Exchange,
    (src, dst): (&'a View<'_, Untyped>, &'a mut ViewMut<'_, Untyped>),
    wire: Option<&'a dyn Wire>,
    backend: Backend<'a>,
) -> Result<(), Error> {
    wire.map_or(Ok(()), |wire| check_rank(exchange, wire))?;
    let places = [src.0.memory.place, dst.0.memory.place];
    if let Some(&place) = places.iter().find(|&&place| place != backend.place()) {
        return Err(Error::out_of_reach(place, backend.place()));
    }
    let (kept, carried) = (kept(exchange, &src.0, &dst.0)?, Carried::new(&src.0, &dst.0)?);
    let most = backend.context()?.policy.transfer.round_bytes / carried.element;
    let moved = exchange.sends().iter().chain(exchange.receives()).map(|it| it.region().len());
    Error::check_limit("rounds", moved.fold(0, usize::saturating_add) / most.max(1), MAX_ROUNDS)?;
    let both_sides = |round: &Exchange| -> Result<_, Error> {
        let sent = Side::new(&src.0, round.held(), round.sends(), carried.converts[0])?;
        Ok([sent, Side::new(&dst.0, round.wanted(), round.receives(), carried.converts[1])?])
    };
    let sides: Vec<_> = exchange.rounds(most).iter().map(both_sides).try_collect()?;

    let mut call = Call::new(backend);
    let (src, dst) = (call.leases.read(src)?, call.leases.write_last(dst)?);
    let whole = bind_converting(src, dst, &ConvertOptions::new(), backend)?;
    let own = kept.as_ref().and_then(|[from, to]| {
        let footprints = [src.through(from).footprint, dst.through(to).footprint];
        Some((as_piece(whole.through(from, to), footprints)?, to))
    });
    let received = sides.iter().flat_map(|[_, received]| received.in_view());
    check_apart([src.footprint, dst.footprint], received.chain(own.map(|(_, to)| to)))?;

    // Even and odd rounds each have a block for what they send, and one for what they receive.
    let rooms = [(0, 0), (0, 1), (1, 0), (1, 1)].map(|(turn, side)| {
        let lens = sides.iter().skip(turn).step_by(2).map(|round| round[side].packed_len);
        (lens.max().unwrap_or(0) * carried.element).next_multiple_of(LINE)
    });
    let block =
        |k: usize| WriteSlot::from(Slot::Scratch) + rooms[..k].iter().sum::<usize>() as isize;
    let round = |(k, sides)| carried.round(whole, sides, [block(k % 2 * 2), block(k % 2 * 2 + 1)]);
    let mut rounds = sides.iter().enumerate().map(round).collect_vec();
    rounds[0].meanwhile.extend(own.map(|(piece, _)| piece));
    call.wire = wire;
    call.finish(&Rounds { rounds: &rounds, scratch_bytes: rooms.iter().sum() })
}

pub fn check_rank(exchange: &Exchange, wire: &dyn Wire) -> Result<(), Error> {
    let name = |(rank, ranks)| format!("rank {rank} of {ranks}");
    match ((exchange.rank(), exchange.ranks()), wire.rank()) {
        (own, given) if own == given => Ok(()),
        (own, given) => Err(Error::PlanMismatch { planned: name(own), given: name(given) }),
    }
}

/// Later rounds read the source after earlier ones have written these parts of the destination.
fn check_apart<'a>(
    [src, dst]: [Footprint<'a>; 2],
    mut written: impl Iterator<Item = &'a Layout>,
) -> Result<(), Error> {
    let Some(part) = written.find(|&layout| !src.lies_apart(&Footprint { layout, ..dst })) else {
        return Ok(());
    };
    let (first, second) = (src.layout.to_string(), part.to_string());
    Err(Error::Aliased { first, second, remedy: "reshard into a separate buffer" })
}

/// What the wire carries: the narrower type, so that each element converts once.
#[derive(Clone, Copy)]
struct Carried {
    element: usize,
    /// Whether that is before the wire, and whether after.
    converts: [bool; 2],
}

impl Carried {
    fn new(src: &AnyView<'_>, dst: &AnyView<'_>) -> Result<Self, Error> {
        let converts = src.format().zip(dst.format()).is_some_and(|(from, to)| from != to);
        if !converts {
            src.check_same_items(dst, SIDES)?;
        }
        let (element, narrows) = (src.element.min(dst.element), dst.element < src.element);
        if element == 0 {
            return Err(Error::EmptyElement);
        }
        Ok(Self { element, converts: [converts && narrows, converts && !narrows] })
    }

    fn round<'a>(
        self,
        whole: BoundCopy<'a>,
        [sent, received]: &'a [Side; 2],
        [out, back]: [WriteSlot; 2],
    ) -> Round<'a> {
        let in_scratch = |block, layout| BoundView::at(block, layout, self.element);
        let piece = |side: usize, src, dst| {
            let conversion = whole.conversion.filter(|_| self.converts[side]);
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
            Message { peer, origin, bytes: elements.len() * self.element, is_sent }
        };
        let sends = sent.runs.iter().map(|run| message(run, true, whole.src, out));
        let receives = received.runs.iter().map(|run| message(run, false, whole.dst.into(), back));
        let messages = sends.chain(receives).collect();
        Round { pack: pack.collect(), messages, meanwhile: Vec::new(), unpack: unpack.collect() }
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
        view: &AnyView<'_>,
        own: &Region,
        transfers: &[Transfer],
        converts: bool,
    ) -> Result<Self, Error> {
        let mut side = Self::default();
        for message in transfers.chunk_by(|a, b| a.peer() == b.peer()) {
            let pieces = pieces(view, own, message)?;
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

    /// All its elements, as parts of the view.
    fn in_view(&self) -> impl Iterator<Item = &Layout> {
        let direct = self.runs.iter().filter(|run| run.is_in_view).map(|run| &run.elements);
        direct.chain(self.packed.iter().map(|[own, _]| own))
    }
}
