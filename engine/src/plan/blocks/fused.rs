//! Which blocks are quantised in one read, and how a GPU's threads share one.

use restride_kernels::blocks::{Blocks, DST};
use restride_kernels::gpu::{DENSE_LANES, Scattering, Team};

use super::passes::{Sides, add_on_host, choice, index_bytes, segment_length};
use crate::base::error::Error;
use crate::base::policy::{BlocksPolicy, Policy};
use crate::base::target::PlanContext;
use crate::plan::steps::Plan;

/// Adds the fused pass, if its blocks can be held. Gives whether it did.
pub fn add_fused(
    work: Blocks,
    sides: Sides<'_>,
    context: PlanContext<'_>,
    plan: &mut Plan,
) -> Result<bool, Error> {
    let policy = context.policy;
    if !context.is_host() {
        let allows_edges = index_bytes(work.count(), policy) == 4;
        let Some(fused) = Fused::of(work, sides, allows_edges, &policy.blocks) else {
            return Ok(false);
        };
        return fused.add(None, policy, plan).map(|()| true);
    }
    let length = work.axes[0].block;
    let is_held =
        length <= policy.blocks.fused_numbers && work.axes[1..].iter().all(|it| it.block == 1);
    if is_held {
        // A segment is whole blocks, and whole bytes of nibbles.
        let unit = length * (1 + length % 2);
        add_on_host(work, (segment_length(policy) / unit).max(1) * unit, policy, plan);
    }
    Ok(is_held)
}

/// The fused pass of a GPU.
pub struct Fused {
    work: Blocks,
    team: Team,
}

impl Fused {
    /// `None` unless a block is one row or a matrix, which a team can hold. Edges need 32-bit indices, and
    /// rows that no index moves.
    pub fn of(
        mut work: Blocks,
        sides: Sides<'_>,
        allows_edges: bool,
        policy: &BlocksPolicy,
    ) -> Option<Self> {
        if let Some(rows) = work.axes[1..].iter().position(|axis| axis.block > 1) {
            work.axes[1..=rows + 1].rotate_right(1);
        }
        let (length, rows) = (work.axes[0].block, work.axes.get(1).map_or(1, |axis| axis.block));
        let is_matrix = work.axes.iter().skip(2).all(|axis| axis.block == 1);
        if !is_matrix || length < DENSE_LANES || length * rows > policy.fused_numbers {
            return None;
        }
        let lanes = lanes_of_a_word(&work, sides)?;
        let has_edges = allows_edges
            && lanes < DENSE_LANES
            && length >= DENSE_LANES * DENSE_LANES
            && work.has_plain_rows()
            && sides.may_have_edges(&work.axes);
        let lanes = if has_edges { DENSE_LANES } else { lanes };
        let row_words = length.div_ceil(lanes);
        let all_words = if rows > 1 { row_words.next_power_of_two() * rows } else { row_words };

        let is_small = work.count() < policy.spread_numbers;
        let wanted = match lanes {
            DENSE_LANES.. if !is_small => policy.thread_numbers / lanes,
            DENSE_LANES.. => policy.thread_numbers / 2 / lanes,
            _ => (policy.thread_numbers / 2 / lanes).min(all_words / policy.least_scalar_team),
        };
        // A thread's words follow each other down the rows, if there are several.
        let most = match rows {
            1 if has_edges => row_words.next_power_of_two() / DENSE_LANES,
            1 => row_words,
            _ => rows,
        };
        let words = wanted.max(all_words.div_ceil(Team::MAX_THREADS)).min(most).next_power_of_two();
        let threads = all_words.div_ceil(words).next_power_of_two();
        let row_threads = if rows > 1 { row_words.next_power_of_two() } else { threads };
        let fits = threads <= Team::MAX_THREADS && words * lanes <= Team::MAX_HELD;
        fits.then_some(Self { work, team: Team { threads, row_threads, words, lanes, has_edges } })
    }

    pub fn add(
        &self,
        scattering: Option<Scattering<'_>>,
        policy: &Policy,
        plan: &mut Plan,
    ) -> Result<(), Error> {
        let sizes = (policy.blocks.threads, index_bytes(self.work.count(), policy));
        let launch = self.work.launch_fused(self.team, scattering, sizes, &mut plan.params);
        plan.launch(choice(self.work.pass), launch)
    }
}

/// The widest words that the rows of a block are made of. The narrowest fills a byte of the destination.
fn lanes_of_a_word(work: &Blocks, sides: Sides<'_>) -> Option<usize> {
    let (row, least) = (work.axes[0], 8 / work.dst.stored.bits());
    let suits = |&lanes: &usize| match lanes {
        DENSE_LANES.. => sides.have_words(lanes, &work.axes),
        1 => true,
        _ => row.strides[DST] == 1 && row.extent.is_multiple_of(lanes),
    };
    let widths = [2 * DENSE_LANES, DENSE_LANES, least].into_iter();
    widths.filter(|&lanes| row.block.is_multiple_of(lanes)).find(suits)
}
