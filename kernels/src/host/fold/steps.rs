//! The inner loops of a scan along a line.
//!
//! Each takes the running value before some items, and gives the one after them. It calls `visit`
//! with the place of each item, and the running values before and after that.

use std::array::from_fn;
use std::hint::select_unpredictable;
use std::ops::Range;

use super::accumulators::{Accumulator, Grouping};
use crate::host::column::{Items, Of};

/// The items of a pipelined operator that are folded by themselves first.
pub const GROUP: usize = 4;

/// For each set of heads in a group, masks for the three rounds of Sklansky's scan: whether an item
/// takes in the one before it, then the first pair, and then all that came before the group. The
/// last mask has the heads themselves.
const KEEPS: [[[i32; GROUP]; 4]; 1 << GROUP] = {
    const fn none_of(heads: usize, among: usize) -> i32 {
        -((heads & among == 0) as i32)
    }
    let (mut all, mut heads) = ([[[0; GROUP]; 4]; 1 << GROUP], 0);
    while heads < all.len() {
        let [a, b, c, d] =
            [none_of(heads, 1), none_of(heads, 2), none_of(heads, 4), none_of(heads, 8)];
        all[heads] = [
            [0, b, 0, d],
            [0, 0, c, c & d],
            [a, a & b, a & b & c, a & b & c & d],
            [!a, !b, !c, !d],
        ];
        heads += 1;
    }
    all
};

/// An operator, and how a segment starts.
pub struct Rule<'a, A: Accumulator> {
    pub accumulator: &'a A,
    pub initial: Option<A::Running>,
    /// Whether an item's result leaves out the item. It needs an initial value.
    pub is_exclusive: bool,
}

impl<A: Accumulator> Clone for Rule<'_, A> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A: Accumulator> Copy for Rule<'_, A> {}

/// The running values before and after an item.
pub type Ends<A> = [<A as Accumulator>::Running; 2];

impl<A: Accumulator> Rule<'_, A> {
    #[inline(always)]
    pub fn combine(self, earlier: A::Running, later: A::Running) -> A::Running {
        self.accumulator.combine(earlier, later)
    }

    /// `work` is compiled twice, so that the usual rule is a constant in it.
    #[inline(always)]
    pub fn specialized<R>(self, work: impl Fn(Self) -> R) -> R {
        match self.initial {
            None => work(Self { initial: None, is_exclusive: false, ..self }),
            Some(_) => work(self),
        }
    }

    /// Those of an item that starts a segment.
    #[inline(always)]
    pub fn start(self, item: A::Running) -> Ends<A> {
        self.initial.map_or([item; 2], |initial| [initial, self.combine(initial, item)])
    }

    #[inline(always)]
    pub fn result(self, [before, after]: Ends<A>) -> A::Item {
        A::leave(if self.is_exclusive { before } else { after })
    }

    /// For items that start no segment.
    #[inline(always)]
    pub fn stretch(
        self,
        (values, mut range): (Items<Of<A::Item>>, Range<usize>),
        mut running: A::Running,
        visit: impl Fn(usize, Ends<A>),
    ) -> A::Running {
        assert!(range.end <= values.len());
        // SAFETY: the range is in the column.
        let item = |k: usize| A::enter(unsafe { values.read(k) });
        while A::GROUPING == Grouping::Pipelined && range.len() >= GROUP {
            let mut own: [_; GROUP] = from_fn(|k| item(range.start + k));
            (1..GROUP).for_each(|k| own[k] = self.combine(own[k - 1], own[k]));
            let carry = running;
            for own in own {
                let before = std::mem::replace(&mut running, self.combine(carry, own));
                visit(range.start, [before, running]);
                range.start += 1;
            }
        }
        range.fold(running, |before, k| {
            let after = self.combine(before, item(k));
            visit(k, [before, after]);
            after
        })
    }

    /// For items of which `heads` marks those that start a segment. It does not branch on that.
    #[inline(always)]
    pub fn segments(
        self,
        (values, mut range): (Items<Of<A::Item>>, Range<usize>),
        mut heads: u64,
        mut running: A::Running,
        visit: impl Fn(usize, Ends<A>),
    ) -> A::Running {
        assert!(range.end <= values.len());
        // SAFETY: the range is in the column.
        let item = |k: usize| A::enter(unsafe { values.read(k) });
        while A::GROUPING == Grouping::Pipelined && range.len() >= GROUP {
            let own = from_fn(|k| item(range.start + k));
            let [before, after] = self.group(own, heads as usize % KEEPS.len(), running);
            (0..GROUP).for_each(|k| visit(range.start + k, [before[k], after[k]]));
            (running, range.start, heads) = (after[GROUP - 1], range.start + GROUP, heads >> GROUP);
        }
        range.fold(running, |running, k| {
            let (item, is_head) = (item(k), heads & 1 == 1);
            let continued = [running, self.combine(running, item)];
            let [before, after] =
                from_fn(|end| select_unpredictable(is_head, self.start(item)[end], continued[end]));
            heads >>= 1;
            visit(k, [before, after]);
            after
        })
    }

    /// The running values before each item of a group, and those after.
    #[inline(always)]
    fn group(
        self,
        mut own: [A::Running; GROUP],
        heads: usize,
        running: A::Running,
    ) -> [[A::Running; GROUP]; 2] {
        let [in_pairs, in_fours, from_before, is_head] = &KEEPS[heads];
        let take_in = |earlier: [_; GROUP], keep: &[i32; GROUP], own: [_; GROUP]| {
            from_fn(|k| self.combine(A::or_nothing(earlier[k], keep[k]), own[k]))
        };
        if let Some(initial) = self.initial {
            own = take_in([initial; GROUP], is_head, own);
        }
        own = take_in([own[0], own[0], own[2], own[2]], in_pairs, own);
        own = take_in([own[1]; GROUP], in_fours, own);
        let after = take_in([running; GROUP], from_before, own);
        let previous = [running, after[0], after[1], after[2]];
        let continued = from_fn(|k| A::or_nothing(previous[k], !is_head[k]));
        [self.initial.map_or(continued, |it| take_in([it; GROUP], is_head, continued)), after]
    }
}
