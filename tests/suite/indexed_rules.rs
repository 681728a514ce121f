//! What indexed copies promise: NumPy's results, their refusals, their launches and their scratch.

use itertools::{Itertools, izip};
use restride::{Buffer, BufferMut, Error, Host, Indexing, Layout, Place, Target, Tuned};
use restride::{View, ViewMut, copy_indexed, copy_indexed_within, explain};
use restride_tests::emulator::Emulator;
use restride_tests::machine::Machine;
use restride_tests::on_every_machine;

#[test]
fn the_layers_of_a_model_share_one_launch_of_few_blocks() {
    let layout = Layout::row_major([1000, 16, 8, 128]).unwrap();
    let on_gpu = || {
        View::new(Buffer::<u16>::placeholder(Place::Gpu(0), layout.len()), layout.clone()).unwrap()
    };
    let pinned = || {
        ViewMut::new(BufferMut::placeholder(Place::Pinned, layout.len()), layout.clone()).unwrap()
    };
    let (srcs, mut dsts): (Vec<_>, Vec<_>) = (0..160).map(|_| (on_gpu(), pinned())).unzip();
    let blocks = || Buffer::<i64>::placeholder(Place::Gpu(0), 256);
    let indexing = Indexing::new().src(blocks(), 1).dst(blocks(), 1).max_sms(4).disjoint(true);
    let plan =
        explain(&Target::h100(), |dry| copy_indexed(&srcs, &mut dsts, indexing, dry)).unwrap();
    assert_eq!(plan.steps().iter().map(|step| step.geometry().unwrap().blocks).collect_vec(), [4]);
}

/// The kernels and the scratch of a copy of so many rows of 2 KiB, on an H100.
fn plan_of(rows: usize, indexing: fn(Indexing<'_>, usize) -> Indexing<'_>) -> (Vec<String>, usize) {
    let layout = |rows| Layout::row_major([rows, 1024]).unwrap();
    let src =
        View::<u16>::new(Buffer::placeholder(Place::Gpu(0), rows << 10), layout(rows)).unwrap();
    let dst =
        ViewMut::new(BufferMut::placeholder(Place::Gpu(0), rows << 10), layout(rows)).unwrap();
    let indexing = indexing(Indexing::new(), rows);
    let plan =
        explain(&Target::h100(), |dry| copy_indexed(&[src], &mut [dst], indexing, dry)).unwrap();
    (plan.steps().iter().map(|step| step.kernel().to_string()).collect(), plan.scratch_bytes())
}

#[test]
fn only_a_long_scatter_without_a_promise_takes_a_second_launch() {
    fn index<'a>(len: usize) -> Buffer<'a, i64> {
        Buffer::placeholder(Place::Gpu(0), len)
    }
    let one_launch = (vec!["generic".to_string()], 0);
    assert_eq!(plan_of(8192, |it, rows| it.src(index(rows), 1)), one_launch);
    assert_eq!(plan_of(8192, |it, rows| it.dst(index(rows), 1).disjoint(true)), one_launch);
    assert_eq!(plan_of(16, |it, rows| it.dst(index(rows), 1)), one_launch);
    assert_eq!(plan_of(8192, |it, rows| it.dst(index(rows), 1)).0, ["winners", "generic"]);
}

#[test]
fn rows_move_within_an_array_in_bounded_scratch() {
    for (layers, moved, shape) in
        [(80, 256, [512, 16 << 10]), (80, 4096, [8192, 1024]), (1, 2000, [2000, 16 << 20])]
    {
        let layout = Layout::row_major(shape).unwrap();
        let cache = || BufferMut::<u16>::placeholder(Place::Gpu(0), layout.len());
        let mut caches =
            (0..layers).map(|_| ViewMut::new(cache(), layout.clone()).unwrap()).collect_vec();
        let blocks = || Buffer::<i64>::placeholder(Place::Gpu(0), moved);
        let moves = Indexing::new().src(blocks(), 1).dst(blocks(), 1);
        let plan =
            explain(&Target::h100(), |dry| copy_indexed_within(&mut caches, moves, dry)).unwrap();
        // Few rows stay in shared memory, and only their index is rewritten.
        let bounds = if moved <= 256 { 1..=2 << 10 } else { 1 << 20..=64 << 20 };
        assert!(bounds.contains(&plan.scratch_bytes()), "{}", plan.scratch_bytes());
    }
}

fn numpys_results(machine: &dyn Machine, _: ()) {
    let upload = |items: &[i32]| machine.upload(bytemuck::cast_slice(items), 0);
    let (mut beams, order) = (upload(&[0, 1, 2, 3]), upload(&[1, 0, 0, 2]));
    let reorder = Indexing::new().src(order.buffer::<i32>(), 1);
    copy_indexed_within(&mut [beams.buffer_mut::<i32>().into()], reorder, machine).unwrap();
    assert_eq!(beams.download::<i32>(), [1, 0, 0, 2]);

    let (rows, places, mut dst) =
        (upload(&[11, 12, 13, 14, 15]), upload(&[0, 1, 1, 0, 2]), upload(&[0; 3]));
    let scatter = Indexing::new().dst(places.buffer::<i32>(), 1);
    copy_indexed(&[rows.buffer::<i32>().into()], &mut [dst.buffer_mut().into()], scatter, machine)
        .unwrap();
    assert_eq!(dst.download::<i32>(), [14, 13, 15]);
}
on_every_machine!(numpys_results, host: (), emulator: (), gpu: ());

/// The message of a copy of rows of so many bytes, under an index of 3 rows with these entries.
fn refusal_of(
    machine: &dyn Machine,
    entries: &[i32],
    row: usize,
    is_scatter: bool,
    policy: &str,
) -> String {
    let index = machine.upload(bytemuck::cast_slice(entries), 0);
    let rows = if is_scatter { [entries.len(), 3] } else { [3, entries.len()] };
    let [from, mut to] = rows.map(|rows| machine.upload(&vec![7; rows * row], 0));
    let [read, written] = rows.map(|rows| Layout::row_major([rows, row]).unwrap());
    let (src, dst) = (View::<u8>::new(from.buffer(), read), ViewMut::new(to.buffer_mut(), written));
    let indexing = match is_scatter {
        true => Indexing::new().dst(index.buffer::<i32>(), 1),
        false => Indexing::new().src(index.buffer::<i32>(), 1),
    };
    let stream = Tuned::new(machine, policy.parse().unwrap());
    copy_indexed(&[src.unwrap()], &mut [dst.unwrap()], indexing, &stream).unwrap_err().to_string()
}

#[test]
fn a_bad_entry_is_an_error_on_the_host_and_an_assertion_in_every_kernel() {
    let machines: [&dyn Machine; 2] = [&Host::new(), &Emulator::new()];
    let policies =
        ["", "indexed_lookahead_pairs=0", "indexed_lookahead_pairs=0,indexed_tiled_pairs=0"];
    for (machine, entry, row, is_scatter, policy) in
        itertools::iproduct!(machines, [3, -1, i32::MIN], [0, 16, 201], [false, true], policies)
    {
        let message = refusal_of(machine, &[0, entry, 1], row, is_scatter, policy);
        let side = if is_scatter { "destination" } else { "source" };
        let cause = format!("the {side}'s index has the entry {entry}, but there are 3 rows");
        assert!(
            [&cause, "skip_negative", "skipped"].iter().all(|it| message.contains(it)),
            "{message}"
        );
    }
}

/// Such a gather takes no plan, unless an entry names no row.
#[test]
fn a_small_gather_of_dense_rows_follows_any_pitch_and_any_type_of_entry() {
    const ROWS: usize = 5;
    for (len, is_flipped) in itertools::iproduct!([1, 3, 16, 64, 65, 300], [false, true]) {
        let input = restride_tests::noise(3, ROWS * (len + 2));
        let rows = Layout::row_major([ROWS, len + 2]).unwrap().slice(1, 1..len + 1).unwrap();
        let rows = if is_flipped { rows.flip(0).unwrap() } else { rows };
        let gather = |indexing: Indexing<'_>| {
            let mut output = vec![0; 3 * (len + 1)];
            let places = Layout::row_major([3, len + 1]).unwrap().slice(1, ..len).unwrap();
            let src = View::new(&input, rows.clone()).unwrap();
            let dst = ViewMut::new(&mut output, places).unwrap();
            (copy_indexed(&[src], &mut [dst], indexing, &Host::new()).is_ok(), output)
        };
        let wanted = |entries: [Option<usize>; 3]| {
            let row = |entry: usize| if is_flipped { ROWS - 1 - entry } else { entry };
            let bytes = entries.map(|entry| match entry {
                Some(entry) => [&input[row(entry) * (len + 2) + 1..][..len], &[0]].concat(),
                None => vec![0; len + 1],
            });
            bytes.concat()
        };
        let whole = (true, wanted([Some(4), Some(0), Some(4)]));
        assert_eq!(gather(Indexing::new().src(&[4_i64, 0, 4], 1)), whole);
        assert_eq!(gather(Indexing::new().src(&[4_i32, 0, 4], 1)), whole);
        let padded = Indexing::new().src(&[4_i32, -1, 2], 1).skip_negative(true);
        assert_eq!(gather(padded), (true, wanted([Some(4), None, Some(2)])));
        for bad in [-1, ROWS as i64, 1 << 32] {
            assert_eq!(gather(Indexing::new().src(&[4, 0, bad], 1)), (false, wanted([None; 3])));
        }
    }
}

#[test]
fn the_host_refuses_a_bad_entry_before_it_writes() {
    let (host, mut output) = (Host::new(), [0; 3]);
    let mut gather = |entries: &[i32; 3]| {
        let indexing = Indexing::new().src(entries, 1).skip_negative(true);
        copy_indexed(&[b"abc".into()], &mut [(&mut output).into()], indexing, &host)
    };
    let refusal = gather(&[0, -1, 3]).unwrap_err();
    assert!(matches!(refusal, Error::BadIndex { .. }));
    assert!(
        refusal.to_string().starts_with("the source's index has the entry 3, but there are 3 rows")
    );
    gather(&[-1, 2, -9]).unwrap();
    assert_eq!(&output, b"\0c\0");
}

#[test]
fn only_a_launch_that_its_own_plan_follows_lets_the_next_start_early() {
    let emulator = Emulator::new();
    numpys_results(&emulator, ());
    assert_eq!(emulator.take_early_releases(), [false, false]);
    let mut rows = emulator.upload(&[0; 8], 0);
    let order = emulator.upload(bytemuck::cast_slice(&[1_u32, 0]), 0);
    let (swap, policy) =
        (Indexing::new().dst(order.buffer::<u32>(), 1), "indexed_lookahead_pairs=0");
    let stream = Tuned::new(&emulator, policy.parse().unwrap());
    copy_indexed_within(&mut [rows.buffer_mut::<u32>().into()], swap, &stream).unwrap();
    assert_eq!(emulator.take_early_releases(), [true, false]);
    let releases = |(_, text): &&(&str, &str)| text.contains("release_next_grid()");
    let headers = restride_kernels::HEADERS.iter().filter(releases).map(|(name, _)| *name);
    assert_eq!(headers.collect_vec(), ["core/entry.cuh", "core/intrinsics.cuh"]);
}

#[test]
fn bad_arguments_are_refused_with_nothing_written() {
    let (host, mut output) = (Host::new(), [7_u8; 4]);
    let mut refusal = |indexing: Indexing<'_>| {
        copy_indexed(&[b"abcd".into()], &mut [(&mut output).into()], indexing, &host)
            .unwrap_err()
            .to_string()
    };
    let messages = [
        refusal(Indexing::new().src(&[0_u32; 3], 1)),
        refusal(Indexing::new().src(&[0_u32; 4], 2)),
        refusal(Indexing::new().src(&[0_f32; 4], 1)),
        refusal(Indexing::new().src(&[0_u32; 2], 1).dst(&[0_u32; 3], 1)),
        refusal(Indexing::new().max_sms(0)),
    ];
    let starts = [
        "the destination has shape [4], but without an index it must start with",
        "the source has shape [4], but its index spans 2 axes",
        "an index must hold integers of 32 or 64 bits, not f32",
        "shape [2] does not broadcast to [3]",
        "max_sms must be at least 1",
    ];
    izip!(messages, starts)
        .for_each(|(message, start)| assert!(message.starts_with(start), "{message}"));
    assert_eq!(output, [7; 4]);
}

#[test]
fn rows_within_pinned_memory_go_by_their_indices_and_not_by_the_copy_engine() {
    let emulator = Emulator::new();
    let mut rows = emulator.upload_pinned(&[[1; 4096], [2; 4096]].concat(), 0);
    let order = emulator.upload(bytemuck::cast_slice(&[1_u32, 0]), 0);
    let view = ViewMut::<u8>::new(rows.buffer_mut(), Layout::row_major([2, 4096]).unwrap());
    let swap = Indexing::new().src(order.buffer::<u32>(), 1);
    copy_indexed_within(&mut [view.unwrap()], swap, &emulator).unwrap();
    assert_eq!(rows.download::<u8>(), [[2; 4096], [1; 4096]].concat());
}
