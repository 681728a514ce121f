//! Each assertion reaches standard error, from a replayed graph and from the middle of a busy warp.

use std::process::Command;

use itertools::{Itertools, iproduct};
use rayon::prelude::*;
use restride::{Error, Groups, Indexing, PadSide, Skipping, Stream, View, ViewMut, untyped};
use restride_tests::emulator::Emulator;
use restride_tests::machine::{Block, Machine, gpu};

use super::capture;

const ROW: usize = 64;
const TEST: &str = "a_replayed_graph_reports_a_bad_entry";

/// Each call, with some words of its message.
const CALLS: [(&str, &str); 8] = [
    ("scatter", "the destination's index has the entry -7, but there are"),
    ("gather", "the source's index has the entry -7, but there are"),
    ("group_by", "the entry -7, but there are 4096 rows"),
    ("gather_sum", "Set skip_negative if"),
    ("to_padded", "is negative, falls, passes the end"),
    ("from_padded", "is negative, falls, passes the end"),
    ("copy_buffers", "reaches outside the source or the destination"),
    ("run_length_decode", "a run has a negative length"),
];

/// The operands of every call, for an index of `count` entries.
struct Operands {
    count: usize,
    /// Under `count`, and rising by at most one, until one is made bad.
    entries: Vec<i32>,
    index: Block,
    /// A one for each entry.
    ones: Block,
    /// The source and the destination, with a row for each entry.
    rows: [Block; 2],
    /// The order, the places and the offsets of `group_by`.
    groups: [Block; 3],
    total: Block,
}

impl Operands {
    fn new(count: usize, machine: &dyn Machine) -> Self {
        let ones = |len: usize| machine.upload(bytemuck::cast_slice(&vec![1_i32; len]), 0);
        let entries = (0..count as i32).map(|k| k.min(4000)).collect_vec();
        Self {
            count,
            index: machine.upload(bytemuck::cast_slice(&entries), 0),
            entries,
            ones: ones(count),
            rows: [count * ROW; 2].map(ones),
            groups: [count, count, 4097].map(ones),
            total: ones(2),
        }
    }

    /// The bytes of the index with one bad entry.
    fn spoiled(&mut self) -> Vec<u8> {
        self.entries[self.count / 2 + 1] = -7;
        bytemuck::pod_collect_to_vec(&self.entries)
    }
}

/// Each call with its words and its count. The scatter's counts take each way of finding duplicates.
fn jobs() -> Vec<((&'static str, &'static str), usize)> {
    let scatters = [16, 40_000].map(|count| (CALLS[0], count));
    iproduct!(CALLS, [4000]).chain(scatters).collect()
}

fn call(name: &str, operands: &mut Operands, stream: &dyn Stream) -> Result<(), Error> {
    let Operands { count, index, ones, rows: [rows, output], groups, total, .. } = operands;
    let (count, index) = (*count, View::from(index.buffer::<i32>()));
    let src = View::<f32>::from_shape(rows.buffer(), [count, ROW])?;
    if name == "group_by" {
        let [order, places, offsets] = groups.each_mut().map(Block::buffer_mut::<i32>);
        let outputs = Groups::new(order, places, offsets);
        return restride::group_by(index, 4096, 1, outputs, Skipping::new(), stream);
    }
    let dst = ViewMut::<f32>::from_shape(output.buffer_mut(), [count, ROW])?;
    match name {
        "scatter" => {
            restride::copy_indexed(&[src], &mut [dst], Indexing::new().dst(index, 1), stream)
        }
        "gather" => {
            restride::copy_indexed(&[src], &mut [dst], Indexing::new().src(index, 1), stream)
        }
        "gather_sum" => {
            restride::gather_sum(src, index.unsqueeze(1)?, None, dst, Skipping::new(), stream)
        }
        "to_padded" => {
            let batch = dst.slice(0, 1..)?.unsqueeze(1)?;
            restride::to_padded(src, index, batch, 0.0, PadSide::Right, stream)
        }
        "from_padded" => {
            let batch = src.slice(0, 1..)?.unsqueeze(1)?;
            restride::from_padded(batch, index, dst, PadSide::Right, stream)
        }
        "copy_buffers" => {
            let ones = View::from(ones.buffer::<i32>()).into_untyped();
            let lists = [index.reborrow().into_untyped(), index.reborrow().into_untyped(), ones];
            let (src, dst) = (src.reshape([count * ROW])?, dst.reshape([count * ROW])?);
            untyped::copy_buffers(src.into_untyped(), dst.into_untyped(), lists, None, stream)
        }
        _ => {
            let (keys, items) = (src.select(1, 0)?, dst.reshape([count * ROW])?);
            let [keys, lengths] = [keys.into_untyped(), index.into_untyped()];
            let total = total.buffer_mut::<u64>().into();
            untyped::run_length_decode(keys, lengths, items.into_untyped(), total, stream)
        }
    }
}

fn replay_with_a_bad_entry(name: &str, count: usize) {
    let stream = gpu();
    let mut operands = Operands::new(count, &stream);
    let graph = capture(&stream, || call(name, &mut operands, &stream).unwrap());
    graph.launch().and_then(|()| stream.synchronize()).unwrap();
    let spoiled = operands.spoiled();
    operands.index.overwrite(&spoiled);
    let error = Error::from(graph.launch().and_then(|()| stream.synchronize()).unwrap_err());
    assert!(error.to_string().contains("such as a bad index"), "{error}");
}

#[test]
fn each_kernel_reports_its_bad_entry_on_the_emulator() {
    for ((name, words), count) in jobs() {
        let emulator = Emulator::new();
        let mut operands = Operands::new(count, &emulator);
        call(name, &mut operands, &emulator).unwrap();
        operands.index = emulator.upload(&operands.spoiled(), 0);
        let message = call(name, &mut operands, &emulator).unwrap_err().to_string();
        assert!(message.contains(words), "{name} of {count}: {message}");
    }
}

/// An assertion ends the context, so this test replays each graph in a process of its own.
#[test]
#[ignore = "needs a GPU"]
fn a_replayed_graph_reports_a_bad_entry() {
    if let Ok(job) = std::env::var("REPLAYED_CALL") {
        let (name, count) = job.split_once(' ').unwrap();
        return replay_with_a_bad_entry(name, count.parse().unwrap());
    }
    jobs().into_par_iter().for_each(|((name, words), count)| {
        let mut child = Command::new(std::env::current_exe().unwrap());
        child.args(["--ignored", TEST]).env("REPLAYED_CALL", format!("{name} {count}"));
        let output = child.output().unwrap();
        let [report, printed] =
            [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
        assert!(output.status.success(), "{name} of {count}: {report}{printed}");
        assert!(printed.contains(words), "{name} of {count}: the driver printed {printed:?}");
    });
}
