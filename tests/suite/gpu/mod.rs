//! What only a GPU shows: graphs, streams, threads and memory. Run these one at a time.

mod assertions;
mod lists;
mod neighbours;
mod sequences;

use std::sync::Arc;

use cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use cudarc::driver::{CudaGraph, CudaSlice, CudaStream, result};
use itertools::Itertools;
use restride::functions::{Max, Sum};
use restride::{Count, Error, Host, Layout, Scan, View, ViewMut, in_place};
use restride_tests::check;
use restride_tests::machine::{Machine, gpu};
use restride_tests::recipe::Recipe;

fn transpose(
    from: &CudaSlice<u32>,
    to: &mut CudaSlice<u32>,
    shape: [usize; 2],
    stream: &CudaStream,
) {
    let src = View::new(from, Layout::column_major(shape).unwrap()).unwrap();
    restride::copy(src, ViewMut::new(to, Layout::row_major(shape).unwrap()).unwrap(), stream)
        .unwrap();
}

fn transposed(input: &[u32], [rows, columns]: [usize; 2]) -> Vec<u32> {
    (0..rows * columns).map(|k| input[k / columns + k % columns * rows]).collect()
}

/// Raw buffers have no events, which a capture could not wait for.
fn capture(stream: &Arc<CudaStream>, work: impl FnOnce()) -> CudaGraph {
    stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL).unwrap();
    work();
    let flags = CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
    stream.end_capture(flags).unwrap().unwrap()
}

#[test]
#[ignore = "needs a GPU"]
fn a_graph_replays_with_new_data() {
    let (stream, shape) = (gpu(), [701, 300]);
    let mut blocks = [(); 4].map(|()| stream.upload(&vec![0; 701 * 300 * 4], 0));
    let row = Layout::row_major(shape).unwrap();
    let column = Layout::column_major(shape).unwrap();
    // One step for each kernel, and none of them warm.
    let graph = capture(&stream, || {
        for (k, src) in [column, row.clone(), row.flip(1).unwrap()].into_iter().enumerate() {
            let [from, to] = blocks.get_disjoint_mut([k, k + 1]).unwrap();
            let src = View::<u32>::new(from.buffer(), src).unwrap();
            restride::copy(src, ViewMut::new(to.buffer_mut(), row.clone()).unwrap(), &stream)
                .unwrap();
        }
    });
    for round in 0..100 {
        let input = (0..701 * 300).map(|k| k * 100 + round).collect_vec();
        blocks[0].overwrite(bytemuck::cast_slice(&input));
        graph.launch().unwrap();
        let mut wanted = transposed(&input, shape);
        wanted.chunks_mut(300).for_each(<[u32]>::reverse);
        assert!(blocks[3].download::<u32>() == wanted, "round {round}");
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_graph_reads_its_index_at_each_replay() {
    let (stream, rows) = (gpu(), Layout::row_major([50, 64]).unwrap());
    let items = |layer: u32| (0..50 * 64).map(move |k| k / 64 + 100 * layer);
    let srcs = [0, 1, 2].map(|k| stream.upload(bytemuck::cast_slice(&items(k).collect_vec()), 0));
    let mut dsts = [(); 3].map(|()| stream.upload(&[0; 50 * 64 * 4], 0));
    let mut index = stream.upload(&[0; 50 * 4], 0);
    let graph = capture(&stream, || {
        let srcs = srcs.each_ref().map(|src| View::<u32>::new(src.buffer(), rows.clone()).unwrap());
        let mut dsts =
            dsts.each_mut().map(|dst| ViewMut::new(dst.buffer_mut(), rows.clone()).unwrap());
        let indexing = restride::Indexing::new().src(index.buffer::<u32>(), 1);
        restride::copy_indexed(&srcs, &mut dsts, indexing, &stream).unwrap();
    });
    for round in 0..20 {
        let entries = (0..50_u32).map(|k| (7 * k + round) % 50).collect_vec();
        index.overwrite(bytemuck::cast_slice(&entries));
        graph.launch().unwrap();
        for (layer, dst) in (0..).zip(&dsts) {
            let wanted = entries.iter().flat_map(|entry| [entry + 100 * layer; 64]);
            assert!(dst.download::<u32>() == wanted.collect_vec(), "round {round}");
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn sixteen_threads_copy_on_their_own_streams() {
    let start = std::sync::Barrier::new(16);
    std::thread::scope(|scope| {
        for _ in 0..16 {
            scope.spawn(|| {
                let stream = gpu();
                start.wait();
                check(40, |recipe: &Recipe| recipe.check(&stream));
            });
        }
    });
}

#[test]
#[ignore = "needs a GPU"]
fn a_copy_waits_for_the_stream_that_made_its_source() {
    let (producer, consumer, n) = (gpu(), gpu(), 4096);
    let input = (0..(n * n) as u32).collect_vec();
    let seed = producer.clone_htod(&input).unwrap();
    let [mut busy, mut made, mut copied] =
        [(); 3].map(|()| producer.alloc_zeros::<u32>(n * n).unwrap());
    for round in 0..10 {
        // The producer is milliseconds behind when the consumer is called.
        (0..100).for_each(|_| transpose(&seed, &mut busy, [n, n], &producer));
        transpose(&seed, &mut made, [n, n], &producer);
        transpose(&made, &mut copied, [n, n], &consumer);
        // And this must wait until the consumer has read.
        producer.memset_zeros(&mut made).unwrap();
        assert!(producer.clone_dtoh(&copied).unwrap() == input, "round {round}");
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_million_calls_take_no_more_memory() {
    let stream = gpu();
    let [from, mut to] = [(); 2].map(|()| stream.alloc_zeros::<u32>(1 << 20).unwrap());
    let mut run = |calls: usize| {
        (0..calls).for_each(|k| transpose(&from, &mut to, [1 + k % 1009, 1 + k % 997], &stream));
        stream.synchronize().unwrap();
        let pages = std::fs::read_to_string("/proc/self/statm").unwrap();
        let resident = 4096 * pages.split(' ').nth(1).unwrap().parse::<usize>().unwrap();
        (resident, stream.context().mem_get_info().unwrap().0)
    };
    let (host_before, free_before) = run(50_000);
    let (host_after, free_after) = run(1_000_000);
    println!("on the host: {host_before}, then {host_after} bytes");
    println!("free on the GPU: {free_before}, then {free_after} bytes");
    assert!(host_after < host_before + (1 << 20) && free_after >= free_before);
}

#[test]
#[ignore = "needs a GPU"]
fn running_out_of_memory_is_an_error_and_passes() {
    let stream = gpu();
    let (input, shape) = ((0..1 << 20).collect_vec(), [1 << 10; 2]);
    let from = stream.clone_htod(&input).unwrap();
    let mut to = stream.alloc_zeros(1 << 20).unwrap();
    let mut hoard = Vec::new();
    for bytes in [1 << 30, 1 << 24, 1 << 16] {
        let error = loop {
            match stream.alloc_zeros::<u8>(bytes) {
                Ok(slice) => hoard.push(slice),
                Err(error) => break Error::from(error),
            }
        };
        assert_eq!(error, Error::OutOfMemory);
    }
    // A cold kernel may or may not find room for its code.
    let src = View::new(&from, Layout::column_major(shape).unwrap()).unwrap();
    let starved = restride::copy(
        src,
        ViewMut::new(&mut to, Layout::row_major(shape).unwrap()).unwrap(),
        &stream,
    );
    assert!(matches!(starved, Ok(()) | Err(Error::OutOfMemory)), "{starved:?}");
    drop(hoard);
    stream.synchronize().unwrap();
    transpose(&from, &mut to, shape, &stream);
    assert!(stream.clone_dtoh(&to).unwrap() == transposed(&input, shape));
}

#[test]
#[ignore = "needs a GPU"]
fn cudarc_views_and_foreign_streams_work_and_places_are_checked() {
    let stream = gpu();
    // SAFETY: the stream is of the first GPU's primary context, and outlives the borrow.
    let foreign = unsafe { restride::cuda::foreign_stream(0, stream.cu_stream().cast()) }.unwrap();
    let mut memory = stream.clone_htod(&[1, 2, 3, 0, 0, 0, 0_i16]).unwrap();
    let (from, mut to) = memory.split_at_mut(3);
    let three = Layout::row_major([3]).unwrap();
    let src = View::new(&from, three.flip(0).unwrap()).unwrap();
    let mut dst = ViewMut::new(&mut to, three).unwrap();

    let on_host = restride::copy(src.reborrow(), dst.reborrow(), &Host::new());
    assert!(matches!(on_host, Err(Error::WrongPlace { .. })));
    restride::copy(src, dst, &foreign).unwrap();
    assert_eq!(stream.clone_dtoh(&memory).unwrap(), [1, 2, 3, 3, 2, 1, 0]);
}

#[test]
#[ignore = "needs a GPU"]
fn the_host_waits_for_its_memory() {
    // With one stream cudarc records no events of its own.
    let (stream, n) = (restride::cuda::open(0).unwrap().default_stream(), 4096);
    let input = (0..(n * n) as u32).collect_vec();
    let rows = || Layout::row_major([n, n]).unwrap();
    let columns = || Layout::column_major([n, n]).unwrap();
    let [mut on_gpu, mut busy] = [(); 2].map(|()| stream.alloc_zeros::<u32>(n * n).unwrap());
    // SAFETY: it is written before it is read.
    let mut pinned = unsafe { stream.context().alloc_pinned_with_flags::<u32>(n * n, 0) }.unwrap();

    let mut pageable = input.clone();
    restride::copy(
        View::new(&pageable, columns()).unwrap(),
        ViewMut::new(&mut on_gpu, rows()).unwrap(),
        &stream,
    )
    .unwrap();
    pageable.fill(0);
    (0..100).for_each(|_| transpose(&on_gpu, &mut busy, [n, n], &stream));
    restride::copy(
        View::new(&on_gpu, columns()).unwrap(),
        ViewMut::new(&mut pinned, rows()).unwrap(),
        &stream,
    )
    .unwrap();
    restride::copy(View::from(&pinned), ViewMut::from(&mut pageable), &Host::new()).unwrap();
    assert!(pageable == input && pinned.as_slice().unwrap() == input);
}

#[test]
#[ignore = "needs a GPU"]
fn a_graph_takes_pinned_memory_and_scratch_and_refuses_pageable_memory() {
    let (stream, input) = (gpu(), (0..300 * 300).collect_vec());
    let rows = Layout::row_major([300, 300]).unwrap();
    let columns = Layout::column_major([300, 300]).unwrap();
    let mut pinned = stream.upload_pinned(bytemuck::cast_slice(&input), 0);
    let mut block = stream.upload(&vec![0; 360_000], 0);
    let graph = capture(&stream, || {
        let refused = restride::copy(View::from(&input), block.buffer_mut().into(), &stream);
        assert!(matches!(refused, Err(Error::Capture { .. })));
        restride::copy(pinned.buffer::<u32>().into(), block.buffer_mut().into(), &stream).unwrap();
        restride::copy_within(block.buffer_mut::<u32>(), &columns, &rows, &stream).unwrap();
        restride::copy(block.buffer::<u32>().into(), pinned.buffer_mut().into(), &stream).unwrap();
    });
    for wanted in [transposed(&input, [300, 300]), input.clone()] {
        graph.launch().unwrap();
        assert!(pinned.download::<u32>() == wanted);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_gpu_can_be_closed_and_opened_again() {
    let (n, input) = (2048, (0..2048 * 2048).collect_vec());
    let (rows, columns) =
        (Layout::row_major([n, n]).unwrap(), Layout::column_major([n, n]).unwrap());
    let free = [(); 4].map(|()| {
        let stream = restride::cuda::open(0).unwrap().default_stream();
        let mut items = stream.alloc_zeros::<u32>(n * n).unwrap();
        let src = View::new(&input, columns.clone()).unwrap();
        restride::copy(src, ViewMut::new(&mut items, rows.clone()).unwrap(), &stream).unwrap();
        restride::copy_within(&mut items, &columns, &rows, &stream).unwrap();
        restride::scan(in_place(&mut items), Max, Scan::Inclusive, &stream).unwrap();
        assert!(stream.clone_dtoh(&items).unwrap() == input);
        stream.context().mem_get_info().unwrap().0
    });
    assert!(free[3] >= free[1], "{free:?}");
}

#[test]
#[ignore = "needs a GPU"]
fn a_buffer_is_ordered_between_its_stream_and_a_borrowed_one() {
    let (home, n) = (restride::cuda::open(0).unwrap().default_stream(), 4096);
    let handle = result::stream::create(result::stream::StreamKind::NonBlocking).unwrap();
    // SAFETY: the stream is of the first GPU's primary context, and is never destroyed.
    let borrowed = unsafe { restride::cuda::foreign_stream(0, handle.cast()) }.unwrap();
    let input = (0..(n * n) as u32).collect_vec();
    let seed = home.clone_htod(&input).unwrap();
    let [mut made, mut copied] = [(); 2].map(|()| home.alloc_zeros::<u32>(n * n).unwrap());
    for (first, second) in [(&home, &borrowed), (&borrowed, &home)].repeat(3) {
        home.memset_zeros(&mut made).and(home.memset_zeros(&mut copied)).unwrap();
        (0..100).for_each(|_| transpose(&made, &mut copied, [n, n], first));
        transpose(&seed, &mut made, [n, n], first);
        transpose(&made, &mut copied, [n, n], second);
        assert!(home.clone_dtoh(&copied).unwrap() == input);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn no_call_breaks_another_threads_capture() {
    let (captured, stream, input) = (gpu(), gpu(), (0..1 << 20).collect_vec());
    let [rows, columns] =
        ["(1024,1024)", "(1024,1024):(1,1024)"].map(|text| text.parse::<Layout>().unwrap());
    let mut items = stream.alloc_zeros::<u32>(1 << 20).unwrap();
    // SAFETY: it is written before it is read.
    let mut pinned = unsafe { stream.context().alloc_pinned::<u32>(1 << 20) }.unwrap();
    let (mut own, mut output) = (captured.upload(&[1; 64], 0), vec![0; 1 << 20]);
    let beside = || {
        let src = View::new(&input, columns.clone())?;
        restride::copy(src, ViewMut::new(&mut items, rows.clone())?, &stream)?;
        restride::copy_within(&mut items, &columns, &rows, &stream)?;
        restride::scan(in_place(&mut items), Max, Scan::Inclusive, &stream)?;
        let flipped = Layout::row_major([1 << 20])?.flip(0)?;
        restride::copy(View::new(&items, flipped.clone())?, ViewMut::from(&mut pinned), &stream)?;
        restride::copy(View::new(&pinned, flipped)?, ViewMut::from(&mut output), &Host::new())?;
        Count::new(&stream)?.get(&stream)
    };
    let graph = capture(&captured, || {
        restride::scan(in_place(own.buffer_mut::<u8>()), Sum, Scan::Inclusive, &captured).unwrap();
        assert_eq!(std::thread::scope(|scope| scope.spawn(beside).join().unwrap()), Ok(0));
    });
    graph.launch().unwrap();
    assert!(output == input && own.download::<u8>() == (1..=64).collect_vec());
}
