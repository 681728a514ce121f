//! Threads of the host, and the order of its tiles.

use std::collections::HashSet;
use std::sync::Mutex;

use itertools::Itertools;
use restride::functions::{Equal, Predicate, Sum};
use restride::{Host, Layout, Policy, Scaling, Scan, Tuned, View, ViewMut, in_place};
use restride_tests::column::Draw;
use restride_tests::custom::{Affine, Then};
use restride_tests::reference;

fn pool(threads: usize) -> rayon::ThreadPool {
    rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .thread_name(|k| format!("mine {k}"))
        .build()
        .unwrap()
}

#[test]
fn floats_round_alike_on_any_number_of_threads() {
    let mut rng = fastrand::Rng::with_seed(0);
    let floats = (0..1_500_001).map(|_| rng.f32() - 0.3).collect_vec();
    for longest in [5, 40_000, usize::MAX] {
        let keys = Draw::new(floats.len(), longest).runs(&mut rng, |rng| rng.u32(..));
        let sums = |host: Host| {
            let mut sums = floats.clone();
            restride::scan_by_key(
                &keys,
                Equal,
                in_place(&mut sums),
                Sum,
                Scan::Exclusive(0.1),
                &host,
            )
            .unwrap();
            bytemuck::cast_vec::<f32, u32>(sums)
        };
        let alone = sums(Host::single_threaded());
        assert!(
            [2, 3, 7].iter().all(|&threads| pool(threads).install(|| sums(Host::new())) == alone)
        );
    }
}

#[test]
fn threads_keep_the_order_of_a_scan() {
    let mut rng = fastrand::Rng::with_seed(0);
    let steps = (0..400_003).map(|_| Affine::random(&mut rng)).collect_vec();
    for (longest, kind) in itertools::iproduct!(
        [3, 30_000, usize::MAX],
        [Scan::Inclusive, Scan::InclusiveFrom(steps[7]), Scan::Exclusive(steps[9])]
    ) {
        let keys = Draw::new(steps.len(), longest).runs(&mut rng, |rng| rng.u8(..));
        let mut folds = steps.clone();
        pool(3)
            .install(|| {
                restride::scan_by_key(&keys, Equal, in_place(&mut folds), Then, kind, &Host::new())
            })
            .unwrap();
        let combine = |a, b| restride::functions::Operator::combine(&Then, a, b);
        assert!(
            folds == reference::scan(&steps, &reference::runs(&keys, |a, b| a == b), kind, combine),
            "{longest} {kind:?}"
        );
    }
}

/// Each thread's tiles follow the source, and leave the ends of their rows to later ones.
#[test]
fn streamed_tiles_finish_one_anothers_lines() {
    let policy: Policy =
        "host_stream_bytes=0,host_staged_bytes=1024,host_thread_bytes=4096,host_small_bytes=0"
            .parse()
            .unwrap();
    let [planes, rows, columns] = [2, 101, 333];
    let input = restride_tests::noise(1, planes * rows * columns);
    let wanted = itertools::iproduct!(0..planes, 0..rows, 0..columns)
        .map(|(plane, row, column)| input[(plane * columns + column) * rows + row])
        .collect_vec();
    let turned = Layout::row_major([planes, columns, rows]).unwrap().permute([0, 2, 1]).unwrap();
    for threads in [1, 3] {
        let mut output = vec![0; input.len()];
        let src = View::new(&input, turned.clone()).unwrap();
        let dst = ViewMut::new(&mut output, Layout::row_major(turned.shape()).unwrap()).unwrap();
        let host = Tuned::new(Host::new(), policy.clone());
        pool(threads).install(|| restride::copy(src, dst, &host)).unwrap();
        assert!(output == wanted, "on {threads} threads");
    }
}

/// Whole cache lines are streamed, and the numbers before and after them are not.
#[test]
fn a_row_is_widened_whole_wherever_its_cache_lines_start() {
    let input = restride_tests::noise(2, 2000);
    let policies = ["", "host_small_bytes=0", "host_small_bytes=0,host_stream_bytes=0"];
    let scalings = [None, Some(Scaling::new(2.0, 1.0))];
    for (policy, scaling) in itertools::iproduct!(policies, scalings) {
        let host = Tuned::new(Host::single_threaded(), policy.parse::<Policy>().unwrap());
        for (start, len) in itertools::iproduct!(0..17, [1, 15, 16, 17, 256, 271, 1999]) {
            let (mut output, mut wanted) = (vec![-1.0_f32; 2020], vec![-1.0; 2020]);
            for (number, &byte) in wanted[start..start + len].iter_mut().zip(&input[1..]) {
                *number = if scaling.is_some() { f32::from(byte) * 2.0 + 1.0 } else { byte.into() };
            }
            let (src, dst) = (&input[1..=len], &mut output[start..start + len]);
            restride::convert(src.into(), dst.into(), scaling, &host).unwrap();
            assert!(output == wanted, "{len} numbers from {start}, {policy:?}, {scaling:?}");
        }
    }
}

/// Notes the threads that ask it.
struct Witness<'a>(&'a Mutex<HashSet<String>>);

// SAFETY: it never runs on a GPU.
unsafe impl Predicate<u32> for Witness<'_> {
    const CUDA: &'static str = "";

    fn passes(&self, item: u32) -> bool {
        if item.is_multiple_of(1000) {
            self.0
                .lock()
                .unwrap()
                .insert(std::thread::current().name().unwrap_or("unnamed").into());
        }
        true
    }
}

#[test]
fn work_runs_in_the_callers_pool_or_on_its_thread() {
    let threads = |len: u32, host: Host| {
        let seen = Mutex::default();
        restride::select_if(in_place(&mut (0..len).collect_vec()), Witness(&seen), &mut [0], &host)
            .unwrap();
        seen.into_inner().unwrap()
    };
    let caller = HashSet::from([std::thread::current().name().unwrap().to_owned()]);
    assert_eq!(threads(1 << 21, Host::single_threaded()), caller);
    assert_eq!(threads(1 << 12, Host::new()), caller);
    assert!(
        pool(3)
            .install(|| threads(1 << 21, Host::new()))
            .iter()
            .all(|name| name.starts_with("mine"))
    );
}

#[test]
fn a_small_stack_is_enough() {
    let work = || {
        for (side, host) in [(30, Host::new()), (2048, Host::single_threaded())] {
            let input = (0..side * side).map(|k| k as u16).collect_vec();
            let (mut same, mut wider) = (vec![0_u16; input.len()], vec![0_u32; input.len()]);
            let src = View::new(&input, Layout::column_major([side; 2])?)?;
            let rows = Layout::row_major([side; 2])?;
            restride::copy(src.reborrow(), ViewMut::new(&mut same, rows.clone())?, &host)?;
            restride::convert(src, ViewMut::new(&mut wider, rows.clone())?, None, &host)?;
            assert_eq!((same[1], wider[1]), (side as u16, side as u32));
            restride::copy_within(&mut same, &rows.permute([1, 0])?, &rows, &host)?;
            assert!(same == input);
            restride::scan(in_place(&mut wider), Sum, Scan::Inclusive, &host)?;
            restride::unique(in_place(&mut same), Equal, &mut [0], &host)?;
        }
        Ok::<_, restride::Error>(())
    };
    let thread = std::thread::Builder::new().stack_size(32 << 10).spawn(work).unwrap();
    assert_eq!(thread.join().unwrap(), Ok(()));
}
