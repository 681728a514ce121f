//! `reshard`: what the ranks of a resharding do, for people or as JSON.

use std::io::Write;

use anyhow::{Result, ensure};
use itertools::Itertools;
use restride::layout::{Placement, Region};
use restride::{
    Buffer, BufferMut, CopyKernel, Dtype, Layout, Policy, Reshard, Target, View, ViewMut,
};
use serde_json::{Value, json};

use crate::dtype::parse_number;

/// The ranks that are shown unless some are asked for, and the peers of each that people see.
const FEW: usize = 8;

#[derive(clap::Args)]
pub struct Arguments {
    /// The shape of the whole tensor, such as '(4096,1024)'.
    shape: Layout,
    /// The mesh that holds it. Each of its axes is a number of ranks, and then S and the axis of the
    /// tensor that they shard, or R if they replicate: '2R,4S0'.
    #[arg(value_parser = parse_mesh)]
    before: Mesh,
    /// The mesh that wants it. The ranks that only one mesh has get an empty box in the other.
    #[arg(value_parser = parse_mesh)]
    after: Mesh,
    /// Each rank also wants this many indices on every side of its box.
    #[arg(long, value_name = "WIDTH", default_value_t = 0)]
    halo: usize,
    /// The type of the numbers.
    #[arg(long, default_value = "f32", value_parser = parse_number)]
    dtype: Dtype,
    /// Converts to this type.
    #[arg(long, value_name = "DTYPE", value_parser = parse_number)]
    to: Option<Dtype>,
    /// The ranks to show, if not the first eight.
    #[arg(long, value_delimiter = ',')]
    ranks: Vec<usize>,
    /// Settings that replace the default policy's, such as 'reshard_round_bytes=4194304'.
    #[arg(long)]
    policy: Option<Policy>,
    /// Prints one JSON object for each rank.
    #[arg(long)]
    json: bool,
}

#[derive(Clone)]
struct Mesh {
    extents: Vec<usize>,
    placements: Vec<Placement>,
}

fn parse_mesh(text: &str) -> Result<Mesh, String> {
    let of_axis = |axis: &str| match axis.split_once(['R', 'S'])? {
        (extent, "") if axis.ends_with('R') => Some((extent.parse().ok()?, Placement::Replicate)),
        (_, _) if !axis.contains('S') => None,
        (extent, cut) => Some((extent.parse().ok()?, Placement::Shard(cut.parse().ok()?))),
    };
    let text = text.split_whitespace().join("").to_uppercase();
    let axes = text.split_terminator(',').map(of_axis).collect::<Option<Vec<(usize, _)>>>();
    let problem = "give axes such as 4S0 or 2R, with commas between them";
    let (extents, placements) =
        axes.filter(|axes| !axes.is_empty()).ok_or(problem)?.into_iter().unzip();
    Ok(Mesh { extents, placements })
}

/// What one rank does. Sizes are in bytes.
struct Report {
    rank: usize,
    /// On the wire, for each rank.
    sends: Vec<usize>,
    receives: Vec<usize>,
    kept: usize,
    pieces: [usize; 2],
    rounds: usize,
    scratch: usize,
}

pub fn run(arguments: &Arguments, out: &mut impl Write) -> Result<()> {
    let boxes = arguments.boxes()?;
    let ranks = match &arguments.ranks[..] {
        [] => (0..FEW.min(boxes[0].len())).collect(),
        asked => asked.to_vec(),
    };
    let reports: Vec<_> =
        ranks.into_iter().map(|rank| arguments.report(&boxes, rank)).try_collect()?;
    for report in reports {
        if arguments.json { writeln!(out, "{}", report.as_json())? } else { report.print(out)? }
    }
    Ok(())
}

impl Arguments {
    /// Those before, and those after.
    fn boxes(&self) -> Result<[Vec<Region>; 2]> {
        ensure!(
            self.shape.is_row_major() && self.shape.offset() == 0,
            "give a shape without strides"
        );
        let shape = self.shape.shape();
        let of_mesh = |mesh: &Mesh| Region::of_mesh(shape, &mesh.extents, &mesh.placements);
        let mut boxes = [of_mesh(&self.before)?, of_mesh(&self.after)?];
        for wanted in boxes[1].iter_mut().filter(|wanted| !wanted.is_empty()) {
            *wanted = Region::new(wanted.ranges().iter().zip(shape).map(|(range, &extent)| {
                range.start.saturating_sub(self.halo)
                    ..range.end.saturating_add(self.halo).min(extent)
            }));
        }
        let ranks = boxes[0].len().max(boxes[1].len());
        boxes
            .iter_mut()
            .for_each(|side| side.resize(ranks, Region::new(shape.iter().map(|_| 0..0))));
        Ok(boxes)
    }

    /// For shards that are row-major.
    fn report(&self, [before, after]: &[Vec<Region>; 2], rank: usize) -> Result<Report> {
        let (plan, to) = (Reshard::new(before, after, rank)?, self.to.unwrap_or(self.dtype));
        let target = Target::h100().with_policy(self.policy.clone().unwrap_or_default());
        let (held, wanted) =
            (Layout::row_major(before[rank].shape())?, Layout::row_major(after[rank].shape())?);
        let src =
            View::of_dtype(Buffer::placeholder(target.place(), usize::MAX), self.dtype, held)?;
        let dst =
            ViewMut::of_dtype(BufferMut::placeholder(target.place(), usize::MAX), to, wanted)?;
        let (explanation, exchange) = (plan.explain(src, dst, &target)?, plan.exchange());
        let on_the_wire = |counts: Vec<usize>| {
            counts.iter().map(|n| n * self.dtype.size().min(to.size())).collect()
        };
        Ok(Report {
            rank,
            sends: on_the_wire(plan.send_counts()),
            receives: on_the_wire(plan.recv_counts()),
            kept: exchange.kept().map_or(0, Region::len) * to.size(),
            pieces: [exchange.sends().len(), exchange.receives().len()],
            rounds: explanation
                .steps()
                .iter()
                .filter(|step| step.kernel() == CopyKernel::Wire)
                .count(),
            scratch: explanation.scratch_bytes(),
        })
    }
}

impl Report {
    fn as_json(&self) -> Value {
        json!({
            "rank": self.rank,
            "send_bytes": self.sends,
            "recv_bytes": self.receives,
            "kept_bytes": self.kept,
            "send_pieces": self.pieces[0],
            "recv_pieces": self.pieces[1],
            "rounds": self.rounds,
            "scratch_bytes": self.scratch,
        })
    }

    fn print(&self, out: &mut impl Write) -> Result<()> {
        writeln!(out, "rank {}\n  keeps     {} bytes", self.rank, self.kept)?;
        let sides = [("sends", "to", &self.sends), ("receives", "from", &self.receives)];
        for ((verb, way, bytes), pieces) in sides.into_iter().zip(self.pieces) {
            write!(out, "  {verb:<10}{} bytes in {pieces} pieces", bytes.iter().sum::<usize>())?;
            let mut peers = bytes.iter().enumerate().filter(|&(_, &bytes)| bytes > 0);
            for (k, (peer, bytes)) in peers.by_ref().take(FEW).enumerate() {
                write!(out, "{} {bytes} {way} {peer}", if k == 0 { ":" } else { "," })?;
            }
            match peers.count() {
                0 => writeln!(out)?,
                more => writeln!(out, ", and {more} more ranks")?,
            }
        }
        Ok(writeln!(out, "  rounds    {}, with {} bytes of scratch", self.rounds, self.scratch)?)
    }
}
