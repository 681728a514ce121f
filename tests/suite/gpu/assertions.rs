//! Each assertion reaches standard error, from a replayed graph and from the middle of a busy warp.

use std::process::Command;

use cudarc::driver::CudaStream;
use itertools::{Itertools, iproduct};
use rayon::prelude::*;
use restride::{Count, Error, Groups, Indexing, PadSide, Skipping, View, ViewMut, untyped};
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

/// The entries are under `count`, and rise by at most one. Each of `outputs` has room for `count` rows.
fn call(
    name: &str,
    (entries, count): (&Block, usize),
    (rows, outputs): (&Block, &mut [Block; 3]),
    total: &mut Count,
    stream: &CudaStream,
) -> Result<(), Error> {
    let ([first, second, third], index) = (outputs, View::from(entries.buffer::<i32>()));
    let src = View::<f32>::from_shape(rows.buffer(), [count, ROW])?;
    if name == "group_by" {
        let outputs = Groups::new(
            ViewMut::<i32>::from_shape(first.buffer_mut(), [count])?,
            ViewMut::<i32>::from_shape(second.buffer_mut(), [count])?,
            ViewMut::<i32>::from_shape(third.buffer_mut(), [4097])?,
        );
        return restride::group_by(index, 4096, 1, outputs, Skipping::new(), stream);
    }
    let dst = ViewMut::<f32>::from_shape(first.buffer_mut(), [count, ROW])?;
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
            let ones = View::<i32>::from_shape(second.buffer(), [count])?.into_untyped();
            let lists = [index.reborrow().into_untyped(), index.reborrow().into_untyped(), ones];
            let (src, dst) = (src.reshape([count * ROW])?, dst.reshape([count * ROW])?);
            untyped::copy_buffers(src.into_untyped(), dst.into_untyped(), lists, None, stream)
        }
        _ => {
            let (keys, items) = (src.select(1, 0)?, dst.reshape([count * ROW])?);
            let [keys, lengths] = [keys.into_untyped(), index.into_untyped()];
            untyped::run_length_decode(keys, lengths, items.into_untyped(), total.into(), stream)
        }
    }
}

fn replay_with_a_bad_entry(name: &str, count: usize) {
    let stream = gpu();
    let mut entries = (0..count as i32).map(|k| k.min(4000)).collect_vec();
    let ones = || stream.upload(bytemuck::cast_slice(&vec![1; (count * ROW).max(4097)]), 0);
    let (rows, mut outputs) = (ones(), [(); 3].map(|()| ones()));
    let mut index = stream.upload(bytemuck::cast_slice(&entries), 0);
    let mut total = Count::new(&stream).unwrap();
    let graph = capture(&stream, || {
        call(name, (&index, count), (&rows, &mut outputs), &mut total, &stream).unwrap()
    });
    graph.launch().and_then(|()| stream.synchronize()).unwrap();
    entries[count / 2 + 1] = -7;
    index.overwrite(bytemuck::cast_slice(&entries));
    let error = Error::from(graph.launch().and_then(|()| stream.synchronize()).unwrap_err());
    assert!(error.to_string().contains("such as a bad index"), "{error}");
}

/// An assertion ends the context, so this test replays each graph in a process of its own.
#[test]
#[ignore = "needs a GPU"]
fn a_replayed_graph_reports_a_bad_entry() {
    if let Ok(job) = std::env::var("REPLAYED_CALL") {
        let (name, count) = job.split_once(' ').unwrap();
        return replay_with_a_bad_entry(name, count.parse().unwrap());
    }
    // These sizes take each way of finding a scatter's duplicates.
    let scatters = [16, 40_000].map(|count| (CALLS[0], count));
    let jobs = iproduct!(CALLS, [4000]).chain(scatters).collect_vec();
    jobs.into_par_iter().for_each(|((name, words), count)| {
        let mut child = Command::new(std::env::current_exe().unwrap());
        child.args(["--ignored", TEST]).env("REPLAYED_CALL", format!("{name} {count}"));
        let output = child.output().unwrap();
        let [report, printed] =
            [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
        assert!(output.status.success(), "{name} of {count}: {report}{printed}");
        assert!(printed.contains(words), "{name} of {count}: the driver printed {printed:?}");
    });
}
