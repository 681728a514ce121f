//! The workloads of one rank of a resharding, without its wire.

use half::bf16;
use itertools::iproduct;
use rayon::prelude::*;
use restride::layout::{Placement, Region};
use restride::{Layout, Policy, Reshard, View, ViewMut};

use crate::data::{Array, Number, noise};
use crate::device::Device;
use crate::timing::Bench;
use crate::workload::{Group, Workload};

/// A shard has 256 MiB in rows of so many values, before and after.
const SHARD: usize = 1 << 27;
const ROW: usize = 1 << 17;

pub fn groups() -> Vec<Group> {
    let cases =
        iproduct!([8, 64, 1024], [true, false]).map(|(ranks, packs)| workload(ranks, packs));
    vec![Group::of("reshard", [cases.collect()])]
}

/// Rank 0 packs on the way from rows to columns, and unpacks on the way back. Either way the pieces
/// lie side by side in its rows, and end to end on the wire.
fn workload(ranks: usize, packs: bool) -> Box<dyn Workload> {
    let name = format!("{}_bf16_{ranks}_ranks", if packs { "pack" } else { "unpack" });
    Box::new((name, move |device: &Device, policies: &[Policy]| {
        let (height, width, piece) = (SHARD / ROW, ROW / ranks, SHARD / ranks);
        let boxes =
            |axis| Region::of_mesh(&[ranks * height, ROW], &[ranks], &[Placement::Shard(axis)]);
        let (rows, columns) = (boxes(0)?, boxes(1)?);
        let plan = if packs {
            Reshard::new(&rows, &columns, 0)
        } else {
            Reshard::new(&columns, &rows, 0)
        }?;

        let all = |place: &(dyn Fn(usize) -> usize + Sync)| -> Vec<bf16> {
            (0..SHARD).into_par_iter().map(|k| bf16::from_small(noise(place(k)))).collect()
        };
        let in_rows = all(&|k| k);
        // The rank's own piece comes first, as it does in its columns.
        let in_pieces = all(&|k| k % piece / width * ROW + k / piece * width + k % width);
        let (input, wanted) =
            if packs { (&in_rows, &in_pieces[piece..]) } else { (&in_pieces, &in_rows[..]) };
        let input = Array::from_slice(device, input)?;
        let of_rows = Layout::row_major(rows[0].shape())?;
        let of_columns = Layout::row_major(columns[0].shape())?;

        let bench = Bench::new(device, "list", 2 * size_of_val(wanted))?.always_in_a_graph();
        bench.each(policies, |stream| {
            let mut output = Array::<bf16>::zeroed(device, wanted.len())?;
            let seconds = bench.time(|| {
                if packs {
                    let src = View::new(input.buffer(), of_rows.clone())?;
                    return Ok(plan.pack(src, output.buffer_mut(), stream)?);
                }
                let src = View::new(input.buffer(), of_columns.clone())?;
                let recv = View::from(input.buffer()).slice(0, piece..)?;
                Ok(plan.unpack(
                    src,
                    recv,
                    ViewMut::new(output.buffer_mut(), of_rows.clone())?,
                    stream,
                )?)
            })?;
            Ok((seconds, output.starts_with(wanted.len(), wanted, None)?))
        })
    }))
}
