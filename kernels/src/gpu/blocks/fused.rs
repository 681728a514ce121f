//! The twins of `fused.cuh` and `scatter.cuh`.

use smallvec::SmallVec;

use super::axes::BlockParams;
use crate::blocks::{Axis, BESIDE, Blocks, DST, MAX_AXES, Packing, SCALES, SRC};
use crate::gpu::core::index::{NarrowDivisor, Offsets};
use crate::gpu::pieces::lookup::{Indices, Lookup, LookupParams, Lookups};
use crate::hardware::WARP;
use crate::kernel::{Kernel, Teams};
use crate::launch::{Launch, Params};
use crate::operand::{ReadSlot, WriteSlot};
use crate::twin::{Operands, Twin, operands, twins};

operands! {
    /// What follows the operands of all kernels of blocks.
    pub(crate) struct ScatterOperands {
        index: ReadSlot,
        skipped: WriteSlot,
    }
}

twins! {
    pub(crate) struct FusedParams {
        team_bits: u32,
        unused: u32,
        rows: RowTeams,
        grid: BlockParams,
        boxes: BoxTeams,
    }

    pub(crate) struct RowTeams {
        count: u32,
        blocks_per_row: u32,
        to_row: NarrowDivisor,
        block: u32,
        extent: u32,
        src_pitch: u32,
        dst_pitch: u32,
        scale_strides: [i64; 2],
    }

    pub(crate) struct BoxTeams {
        extents: [u64; 2],
        strides: [Offsets; 2],
        block: [u32; 2],
        row_bits: u32,
        step: u32,
        word_stride: Offsets,
    }

    pub(crate) struct ScatterParams {
        fused: FusedParams,
        lookups: Lookups,
        scale_rows: LookupParams,
        repeats: u64,
        repeat_stride: i64,
    }
}

/// The threads that hold one block.
#[derive(Clone, Copy, Debug)]
pub struct Team {
    /// A power of two, up to [`Team::MAX_THREADS`].
    pub threads: usize,
    /// Those of them that lie along one row, which is a power of two. If a block has several rows, each
    /// has one word of a row.
    pub row_threads: usize,
    /// The words that each holds.
    pub words: usize,
    /// The numbers of a word. From [`DENSE_LANES`](super::axes::DENSE_LANES) on, words must be dense and
    /// aligned, unless the block has edges.
    pub lanes: usize,
    /// Whether the blocks start anywhere in [plain rows](Blocks::has_plain_rows), as `edges.cuh` explains.
    /// The team then has at least as many threads as a word has numbers.
    pub has_edges: bool,
}

impl Team {
    /// A team is at most a thread block.
    pub const MAX_THREADS: usize = 1024;
    /// The most numbers that the registers of each of its threads hold.
    pub const MAX_HELD: usize = 32;
}

/// Where an index sends the rows of a fused pass. The axes then move the destination and the scales only
/// within a row, and their [`BESIDE`] strides are those of the entries, in bytes.
#[derive(Clone, Copy, Debug)]
pub struct Scattering<'a> {
    /// They lead to the rows of codes.
    pub indices: &'a Indices,
    /// The same entries, which lead to the rows of scales.
    pub scale_rows: &'a Lookup,
    /// A further axis, along which only the entries move.
    pub repeats: Axis,
}

impl Blocks {
    /// The launch of the fused pass. Only the first two axes may have blocks of several indices, and
    /// the first must be whole words.
    pub fn launch_fused(
        &self,
        team: Team,
        scattering: Option<Scattering<'_>>,
        (threads, index): (usize, u8),
        params: &mut Params,
    ) -> Launch {
        let rows = self.row_teams().filter(|_| index == 4 && scattering.is_none());
        assert!(!team.has_edges || (rows.is_some() && team.threads >= team.lanes));
        let teams = match rows {
            Some(_) if team.has_edges => Teams::UnalignedRows,
            Some(_) => Teams::Rows,
            None => Teams::Boxes { index },
        };
        let grid: SmallVec<[_; MAX_AXES]> =
            self.axes.iter().map(|axis| axis.in_parts_of(axis.block)).collect();
        let fused = FusedParams {
            team_bits: team.threads.ilog2(),
            unused: 0,
            rows: rows.unwrap_or(RowTeams::ZERO),
            grid: self.params(&grid, index),
            boxes: self.box_teams(team),
        };
        let mut operands = self.operands();
        let params = match scattering {
            None => params.push(&fused),
            Some(Scattering { indices, scale_rows, repeats }) => {
                let skipped = indices.bad_pairs.count().unwrap_or_default();
                operands.extend(ScatterOperands { index: scale_rows.entries, skipped }.list());
                params.push(&ScatterParams {
                    fused,
                    lookups: Lookups::new(indices),
                    scale_rows: LookupParams::new(scale_rows),
                    repeats: repeats.extent as u64,
                    repeat_stride: repeats.strides[BESIDE] as i64,
                })
            }
        };
        let (src, dst, threads) = (self.src.stored, self.dst.stored, threads.max(team.threads));
        let (lanes, held, scatters) = (team.lanes as u8, team.words as u8, scattering.is_some());
        Launch {
            kernel: Kernel::FusedQuantize { src, dst, lanes, held, teams, scatters },
            blocks: self.block_count().div_ceil(threads / team.threads),
            threads,
            shared_bytes: threads / WARP * size_of::<u32>(),
            operands,
            params,
        }
    }

    /// The axis along a row, and the one from row to row.
    fn matrix(&self) -> [Axis; 2] {
        [0, 1].map(|k| self.axes.get(k).copied().unwrap_or(Axis::ONCE))
    }

    /// Whether the blocks lie along the dense rows of a matrix, whose places have 31 bits.
    pub fn has_plain_rows(&self) -> bool {
        self.row_teams().is_some()
    }

    fn row_teams(&self) -> Option<RowTeams> {
        let [columns, rows] = self.matrix();
        let pitch = |side: usize| {
            let pitch = usize::try_from(rows.strides[side]).ok()?;
            (pitch.checked_mul(rows.extent)? < 1 << 30).then_some(pitch as u32)
        };
        let suits = self.axes.len() <= 2
            && rows.block == 1
            && [columns.strides[SRC], columns.strides[DST]] == [1; 2]
            && [self.src.packing, self.dst.packing] == [Packing::default(); 2];
        let (src_pitch, dst_pitch) = (pitch(SRC)?, pitch(DST)?);
        suits.then(|| RowTeams {
            count: self.block_count() as u32,
            blocks_per_row: columns.blocks() as u32,
            to_row: NarrowDivisor::new(columns.blocks()),
            block: columns.block as u32,
            extent: columns.extent as u32,
            src_pitch,
            dst_pitch,
            scale_strides: [columns, rows].map(|axis| axis.strides[SCALES] as i64),
        })
    }

    fn box_teams(&self, team: Team) -> BoxTeams {
        let box_axes @ [columns, rows] = self.matrix();
        let (row_length, team_rows) =
            (team.row_threads * team.lanes, team.threads / team.row_threads);
        let (stepped, step) =
            if rows.block > 1 { (rows, team_rows) } else { (columns, row_length) };
        assert!(if rows.block > 1 { columns.block <= row_length } else { team_rows == 1 });
        assert!(stepped.block <= step * team.words && team.words * team.lanes <= Team::MAX_HELD);

        let sides = |axis: Axis, times: usize| {
            Offsets::new([SRC, DST].map(|side| axis.strides[side].wrapping_mul(times as isize)))
        };
        BoxTeams {
            extents: box_axes.map(|axis| axis.extent as u64),
            strides: box_axes.map(|axis| sides(axis, 1)),
            block: box_axes.map(|axis| axis.block as u32),
            row_bits: team.row_threads.ilog2(),
            step: step as u32,
            word_stride: sides(stepped, step),
        }
    }
}
