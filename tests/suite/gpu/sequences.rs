//! Select, scan and batches where only a GPU shows the fault: in graphs, under load, and past 2^32.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use cudarc::driver::{CudaSlice, CudaStream};
use itertools::Itertools;
use restride::functions::{Equal, Operator, Predicate, Sum};
use restride::{
    Count, Descriptors, Error, Layout, Scan, Stream, View, ViewMut, WithScratch, in_place,
};
use restride_tests::column::Draw;
use restride_tests::custom::{Affine, IsEven};
use restride_tests::machine::{Machine, gpu};
use restride_tests::reference;

use super::capture;

#[test]
#[ignore = "needs a GPU"]
fn graphs_replay_with_automatic_and_lent_scratch() {
    const LEN: usize = 1 << 20;
    let stream = gpu();
    let mut scratch = stream.upload(&vec![0xff; 16 << 20], 0);
    let lent = WithScratch::new(&stream, scratch.buffer_mut());
    for on in [&stream as &dyn Stream, &lent] {
        let [mut items, mut keys, mut lengths, mut offsets, mut decoded, mut copied] =
            [(); 6].map(|()| stream.upload(&vec![0; 4 * LEN], 0));
        let [mut count, mut other] = [(); 2].map(|()| stream.upload(&[0; 8], 0));
        let graph = capture(&stream, || {
            let input = items.buffer::<u32>();
            let lengths_out = lengths.buffer_mut::<u32>();
            restride::run_length_encode(
                input,
                Equal,
                keys.buffer_mut(),
                lengths_out,
                count.buffer_mut(),
                on,
            )
            .unwrap();
            restride::scan(
                (lengths.buffer::<u32>(), offsets.buffer_mut()),
                Sum,
                Scan::Exclusive(0),
                on,
            )
            .unwrap();
            restride::run_length_decode(
                keys.buffer::<u32>(),
                lengths.buffer::<u32>(),
                decoded.buffer_mut(),
                other.buffer_mut(),
                on,
            )
            .unwrap();
            let runs = Descriptors::new(
                offsets.buffer::<u32>(),
                offsets.buffer(),
                lengths.buffer::<u32>(),
            );
            restride::copy_buffers(
                decoded.buffer::<u32>(),
                copied.buffer_mut(),
                runs,
                other.buffer_mut(),
                on,
            )
            .unwrap();
        });
        let mut rng = fastrand::Rng::with_seed(0);
        for longest in [1, 3, 100, 500_000].repeat(5) {
            let input = Draw::new(LEN, longest).runs(&mut rng, |rng| rng.u32(..));
            items.overwrite(bytemuck::cast_slice(&input));
            lengths.overwrite(&vec![0; 4 * LEN]);
            graph.launch().unwrap();
            assert_eq!(
                count.download::<u64>(),
                [reference::runs(&input, |a, b| a == b).len() as u64]
            );
            assert!(copied.download::<u32>() == input && other.download::<u64>() == [0]);
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_graph_scans_the_columns_of_each_new_matrix() {
    let stream = gpu();
    for shape @ [rows, columns] in [[30_000, 3], [30_000, 100]] {
        let (layout, len) = (Layout::row_major(shape).unwrap(), rows * columns);
        let mut items = stream.upload(&vec![0; 4 * len], 0);
        let graph = capture(&stream, || {
            let matrix = ViewMut::new(items.buffer_mut::<u32>(), layout).unwrap();
            restride::scan_along(in_place(matrix), 0, Sum, Scan::Inclusive, &stream).unwrap();
        });
        for item in 1..6 {
            items.overwrite(bytemuck::cast_slice(&vec![item; len]));
            graph.launch().unwrap();
            let wanted = (0..len).map(|k| item * (1 + k / columns) as u32);
            assert!(items.download::<u32>().into_iter().eq(wanted), "{shape:?} of {item}");
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn another_stream_may_fill_the_gpu() {
    let stream = gpu();
    let done = AtomicBool::new(false);
    let mut rng = fastrand::Rng::with_seed(0);
    let structs = (0..1 << 22).map(|_| Affine::random(&mut rng)).collect_vec();
    let even = structs.iter().copied().filter(|&item| IsEven.passes(item)).collect_vec();
    let floats = (0..1 << 23).map(|_| rng.f32()).collect_vec();
    let sum = || {
        let mut block = stream.upload(bytemuck::cast_slice(&floats), 0);
        restride::scan(in_place(block.buffer_mut::<f32>()), Sum, Scan::Inclusive, &stream).unwrap();
        block.download::<u32>()
    };
    let quiet = sum();
    let wrong = std::thread::scope(|scope| {
        scope.spawn(|| {
            let other = gpu();
            let mut load = other.alloc_zeros::<u32>(1 << 27).unwrap();
            while !done.load(Ordering::Relaxed) {
                (0..20).for_each(|_| {
                    restride::scan(in_place(&mut load), Sum, Scan::Inclusive, &other).unwrap()
                });
                other.synchronize().unwrap();
            }
        });
        let wrong = (0..20).filter(|_| {
            let mut block = stream.upload(bytemuck::cast_slice(&structs), 0);
            let mut count = Count::new(&stream).unwrap();
            restride::select_if(
                in_place(block.buffer_mut::<Affine>()),
                IsEven,
                &mut count,
                &stream,
            )
            .unwrap();
            let kept = count.get(&stream).unwrap() as usize;
            block.download::<Affine>()[..kept] != even || sum() != quiet
        });
        let wrong = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| wrong.count()));
        done.store(true, Ordering::Relaxed);
        wrong
    });
    assert_eq!(wrong.ok(), Some(0));
}

fn repeated(stream: &Arc<CudaStream>, pattern: &[u8], times: usize) -> CudaSlice<u8> {
    let from = stream.clone_htod(pattern).unwrap();
    let mut to = stream.alloc_zeros(pattern.len() * times).unwrap();
    let dst = ViewMut::new(&mut to, Layout::row_major([times, pattern.len()]).unwrap()).unwrap();
    restride::copy(View::from(&from), dst, stream).unwrap();
    to
}

#[test]
#[ignore = "needs a GPU"]
fn more_than_four_billion_items() {
    // Pairs lie across every even index, 2^31 and 2^32 among them.
    let stream = gpu();
    let pattern = (0..502).map(|k: u32| (k.div_ceil(2) % 251) as u8).collect_vec();
    let mut items = repeated(&stream, &pattern, 9_000_000);
    let (len, mut count) = (items.len(), Count::new(&stream).unwrap());
    let repeats = |slice: &CudaSlice<u8>, len: usize, pattern: &[u8]| {
        stream
            .clone_dtoh(&slice.slice(..len))
            .unwrap()
            .chunks(pattern.len())
            .all(|c| *c == pattern[..c.len()])
    };

    let [mut offsets, mut lengths] = [(); 2].map(|()| stream.alloc_zeros::<u64>(len / 2).unwrap());
    restride::non_trivial_runs(&items, Equal, &mut offsets, &mut lengths, &mut count, &stream)
        .unwrap();
    assert_eq!(count.get(&stream), Ok(len as u64 / 2 - 1));
    for run in [0, (1 << 30) - 1, (1 << 31) - 1, len / 2 - 2] {
        let found =
            [&offsets, &lengths].map(|list| stream.clone_dtoh(&list.slice(run..=run)).unwrap()[0]);
        assert_eq!(found, [2 * run as u64 + 1, 2]);
    }
    drop((offsets, lengths));

    let mut other = repeated(&stream, &[1], len);
    restride::scan_by_key(&items, Equal, in_place(&mut other), Sum, Scan::Inclusive, &stream)
        .unwrap();
    assert_eq!(
        stream.clone_dtoh(&other.slice((1 << 32) - 1..(1 << 32) + 3)).unwrap(),
        [1, 2, 1, 2]
    );

    let [from, to, whole] = [[0], [0], [len as u64]].map(|list| stream.clone_htod(&list).unwrap());
    restride::copy_buffers(
        &items,
        &mut other,
        Descriptors::new(&from, &to, &whole),
        &mut count,
        &stream,
    )
    .unwrap();
    assert!(repeats(&other, len, &pattern));

    restride::unique(in_place(&mut items), Equal, &mut count, &stream).unwrap();
    assert_eq!(count.get(&stream), Ok(len as u64 / 2 + 1));
    assert!(repeats(&items, len / 2 + 1, &(0..251).collect_vec()));

    // One run of more than 2^32, from a view that takes no memory.
    let mut key = stream.alloc_zeros::<u8>(1).unwrap();
    let mut length = stream.alloc_zeros::<u64>(1).unwrap();
    let same = View::new(&items, Layout::new([len], [0], 7).unwrap()).unwrap();
    restride::run_length_encode(same, Equal, &mut key, &mut length, &mut count, &stream).unwrap();
    assert_eq!(stream.clone_dtoh(&length).unwrap(), [len as u64]);
    restride::run_length_decode(&key, &length, &mut other, &mut count, &stream).unwrap();
    assert_eq!(
        (count.get(&stream), stream.clone_dtoh(&other.slice(len - 1..)).unwrap()),
        (Ok(len as u64), vec![7])
    );
}

#[test]
#[ignore = "needs a GPU"]
fn a_mistake_in_a_function_gives_the_compilers_message() {
    struct Broken<const WHICH: usize>;
    // SAFETY: neither source compiles.
    unsafe impl<const WHICH: usize> Operator<u32> for Broken<WHICH> {
        const CUDA: &str = [
            "struct Function { u32 operator()(u32 a, u32) const { return a + c; } };",
            "using Function = Sum<u64>;",
        ][WHICH];

        fn combine(&self, a: u32, _: u32) -> u32 {
            a
        }
    }
    let stream = gpu();
    let mut items = stream.clone_htod(&[1_u32, 2]).unwrap();
    let results = [
        (
            restride::scan(in_place(&mut items), Broken::<0>, Scan::Inclusive, &stream),
            "\"c\" is undefined",
        ),
        (
            restride::scan(in_place(&mut items), Broken::<1>, Scan::Inclusive, &stream),
            "items of another size",
        ),
    ];
    for (result, wanted) in results {
        assert!(
            matches!(&result, Err(Error::Compile { log, .. }) if log.contains(wanted)),
            "{result:?}"
        );
    }
    assert_eq!(stream.clone_dtoh(&items).unwrap(), [1, 2]);
}
