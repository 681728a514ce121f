//! What restride asks of the driver, shown on a fake one.

use std::sync::Arc;

use cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use cudarc::driver::{CudaContext, CudaSlice, CudaStream, result};
use restride::cuda::{foreign_stream, open};
use restride::functions::Sum;
use restride::{
    Buffer, BufferMut, Count, Error, Host, Layout, Place, Scan, Stream, View, ViewMut, WithScratch,
    in_place,
};
use restride_tests::driver::{Driver, Work, with_fake_driver};
use restride_tests::machine::Machine;

const USUAL: &[&[(&str, &str)]] = &[&[]];

fn copy<'a>(
    from: impl Into<Buffer<'a, u32>>,
    to: impl Into<BufferMut<'a, u32>>,
    stream: &dyn Stream,
) -> Result<(), Error> {
    restride::copy(View::from(from.into()), ViewMut::from(to.into()), stream)
}

/// A copy that takes a kernel, wherever its sides lie.
fn reverse<'a>(
    from: impl Into<Buffer<'a, u32>>,
    to: impl Into<BufferMut<'a, u32>>,
    stream: &dyn Stream,
) -> Result<(), Error> {
    let src = View::new(from, Layout::row_major([64])?.flip(0)?)?;
    restride::copy(src, ViewMut::from(to.into()), stream)
}

/// A call that needs scratch.
fn shift<'a>(items: impl Into<BufferMut<'a, u32>>, stream: &dyn Stream) -> Result<(), Error> {
    restride::copy_within(items, &"(63)".parse()?, &"(63)+1".parse()?, stream)
}

fn slices<const N: usize>(stream: &Arc<CudaStream>) -> [CudaSlice<u32>; N] {
    [(); N].map(|()| stream.alloc_zeros(64).unwrap())
}

/// A stream that cudarc does not know of.
fn borrowed_stream() -> Arc<CudaStream> {
    let _context = open(0).unwrap();
    let handle = result::stream::create(result::stream::StreamKind::NonBlocking).unwrap();
    // SAFETY: it is of that context, and is never destroyed.
    unsafe { foreign_stream(0, handle.cast()) }.unwrap()
}

fn capturing(stream: &Arc<CudaStream>, work: impl FnOnce()) {
    stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL).unwrap();
    work();
    let flags = CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
    assert_eq!(stream.end_capture(flags).map(drop), Ok(()));
}

fn queued(driver: &Driver, outcome: Result<(), Error>) -> Work {
    outcome.map(|()| driver.last_work()).unwrap()
}

#[test]
fn nothing_that_is_kept_outlives_its_context() {
    with_fake_driver(USUAL, |driver| {
        for round in 0..4 {
            let context = if round < 2 { open(0).unwrap() } else { CudaContext::new(0).unwrap() };
            let (stream, input) = (context.default_stream(), vec![round; 64]);
            let [mut items] = slices(&stream);
            copy(&input, &mut items, &stream).and(copy(&input, &mut items, &stream)).unwrap();
            assert_eq!(stream.clone_dtoh(&items).unwrap(), input);
            assert_eq!(driver.calls("cuMemHostAlloc"), round as i32 + 1);
            shift(&mut items, &stream).unwrap();
        }
        assert_eq!(driver.live_blocks(), 0);
    });
}

#[test]
fn a_buffer_is_ordered_between_any_two_streams() {
    with_fake_driver(USUAL, |driver| {
        let kinds: [fn() -> Arc<CudaStream>; 5] = [
            || open(0).unwrap().default_stream(),
            || open(0).unwrap().new_stream().unwrap(),
            || CudaContext::new(0).unwrap().default_stream(),
            || CudaContext::new(0).unwrap().new_stream().unwrap(),
            borrowed_stream,
        ];
        for (home, first, second) in itertools::iproduct!(0..5, 0..5, 0..5) {
            let name = format!("kinds {home}, {first} and {second}");
            let [home, first, second] = [home, first, second].map(|kind| kinds[kind]());
            let [input, mut shared, mut one, mut other] = slices(&home);
            let made = driver.last_work();
            let write = queued(driver, copy(&input, &mut shared, &first));
            let read = queued(driver, copy(&shared, &mut one, &second));
            let reread = queued(driver, copy(&shared, &mut other, &first));
            home.memset_zeros(&mut shared).unwrap();
            let rewrite = driver.last_work();
            let orders = [(read, write), (reread, made), (rewrite, read), (rewrite, reread)];
            assert!(orders.iter().all(|&(late, early)| driver.follows(late, early)), "{name}");
        }
    });
}

#[test]
fn the_parts_of_a_buffer_share_its_order() {
    with_fake_driver(USUAL, |driver| {
        let [home, first, second] = [(); 3].map(|()| open(0).unwrap().new_stream().unwrap());
        let [input, mut shared] = slices(&home);
        let half = View::from(&input).slice(0, ..32).unwrap();
        let (front, back) = ViewMut::from(&mut shared).split_at(0, 32).unwrap();
        let one = queued(driver, restride::copy(half.clone(), front, &first));
        let other = queued(driver, restride::copy(half, back, &second));
        home.memset_zeros(&mut shared).unwrap();
        let rewrite = driver.last_work();
        assert!(driver.follows(rewrite, one) && driver.follows(rewrite, other));
    });
}

#[test]
fn a_context_is_one_object_for_as_long_as_it_is_held() {
    with_fake_driver(USUAL, |_| {
        let stream = open(0).unwrap().new_stream().unwrap();
        assert!(borrowed_stream().context().is_in_multi_stream_mode());
        assert!(Arc::ptr_eq(stream.context(), &open(0).unwrap()));
        assert_eq!(open(1).unwrap().ordinal(), 1);
        assert!(matches!(open(2), Err(Error::NoSuchGpu { count: 2, .. })));
    });
}

#[test]
fn pinned_memory_carries_data_from_one_gpu_to_another() {
    with_fake_driver(USUAL, |driver| {
        let [first, second] = [0, 1].map(|gpu| open(gpu).unwrap().default_stream());
        let (from, [mut to]) = (first.clone_htod(&[7; 64]).unwrap(), slices(&second));
        let refusal = copy(&from, &mut to, &second).unwrap_err();
        assert!(refusal.to_string().contains("go through pinned memory"), "{refusal}");

        // SAFETY: it is written before it is read.
        let mut pinned = unsafe { first.context().alloc_pinned_with_flags(64, 0) }.unwrap();
        let down = queued(driver, copy(&from, &mut pinned, &first));
        let up = queued(driver, copy(&pinned, &mut to, &second));
        assert!(driver.follows(up, down) && !driver.host_has_seen(up));
        pinned.as_mut_slice().unwrap();
        assert!(driver.host_has_seen(up));
        assert_eq!(second.clone_dtoh(&to).unwrap(), [7; 64]);
    });
}

#[test]
fn a_kernel_gets_the_gpus_address_of_write_combined_memory() {
    with_fake_driver(USUAL, |_| {
        let stream = open(0).unwrap().default_stream();
        let [mut items] = slices(&stream);
        // SAFETY: it is written before it is read.
        let mut pinned = unsafe { stream.context().alloc_pinned::<u32>(64) }.unwrap();
        assert_eq!(reverse(&items, &mut pinned, &stream), Ok(()));
        // SAFETY: it outlives the call.
        let raw = unsafe { Buffer::from_raw(Place::Pinned, pinned.as_ptr().unwrap(), 64) };
        assert_eq!(reverse(raw, &mut items, &stream), Ok(()));
    });
}

#[test]
fn the_driver_is_not_asked_where_an_empty_buffer_lies() {
    with_fake_driver(USUAL, |driver| {
        let stream = open(0).unwrap().default_stream();
        let [mut items] = slices(&stream);
        // SAFETY: it has no bytes.
        let empty = unsafe { Buffer::from_raw(Place::Pinned, std::ptr::dangling(), 0) };
        assert_eq!(copy(empty, &mut items.slice_mut(..0), &stream), Ok(()));
        assert_eq!(driver.calls("cuMemHostGetDevicePointer_v2"), 0);
    });
}

#[test]
fn no_call_breaks_another_threads_capture() {
    with_fake_driver(&[&[], &[("FAKE_POOLS", "0")]], |_| {
        let [captured, stream] = [(); 2].map(|()| open(0).unwrap().new_stream().unwrap());
        let mut long = stream.alloc_zeros::<u32>(1 << 20).unwrap();
        let ([mut items], mut pageable) = (slices(&stream), vec![1; 64]);
        // SAFETY: it is written before it is read.
        let mut pinned = unsafe { stream.context().alloc_pinned_with_flags(64, 0) }.unwrap();
        let beside = || {
            reverse(&pageable, &mut items, &stream)?;
            shift(&mut items, &stream)?;
            restride::scan(in_place(&mut long), Sum, Scan::Inclusive, &stream)?;
            copy(&items, &mut pinned, &stream)?;
            copy(&pinned, &mut pageable, &Host::new())?;
            Count::new(&stream)?.get(&stream)
        };
        capturing(&captured, || {
            assert_eq!(std::thread::scope(|scope| scope.spawn(beside).join().unwrap()), Ok(0));
        });
    });
}

#[test]
fn a_graph_takes_the_pinned_memory_that_its_error_asks_for() {
    with_fake_driver(USUAL, |_| {
        let home = open(0).unwrap().default_stream();
        let (stream, [mut items]) = (borrowed_stream(), slices(&home));
        // SAFETY: the fake driver's memory starts as zeros.
        let pinned = unsafe { home.context().alloc_pinned_with_flags(64, 0) }.unwrap();
        capturing(&stream, || {
            assert!(matches!(copy(&[1; 64], &mut items, &stream), Err(Error::Capture { .. })));
            assert_eq!(copy(&pinned, &mut items, &stream), Ok(()));
        });
    });
}

#[test]
fn a_graph_holds_the_scratch_of_its_scans_until_it_is_gone() {
    with_fake_driver(USUAL, |driver| {
        let stream = open(0).unwrap().new_stream().unwrap();
        let mut items = stream.upload(&vec![0; 1 << 20], 0);
        let blocks = driver.live_blocks();
        for _ in 0..3 {
            capturing(&stream, || {
                for held in 1..=2 {
                    let items = in_place(items.buffer_mut::<u32>());
                    let waits = driver.calls("cuStreamSynchronize");
                    restride::scan(items, Sum, Scan::Inclusive, &stream).unwrap();
                    assert_eq!(
                        driver.calls("cuStreamSynchronize"),
                        waits + 1,
                        "it is cleared beside"
                    );
                    assert_eq!(driver.live_blocks(), blocks + held);
                }
            });
        }
    });
}

#[test]
fn scratch_needs_no_pools() {
    with_fake_driver(&[&[("FAKE_POOLS", "0")]], |driver| {
        let stream = open(0).unwrap().new_stream().unwrap();
        let [mut items, mut scratch] = [256, 1024].map(|bytes| stream.upload(&vec![0; bytes], 0));
        let blocks = driver.live_blocks();
        let last = queued(driver, shift(items.buffer_mut(), &stream));
        assert!(driver.host_has_seen(last) && driver.live_blocks() == blocks);
        capturing(&stream, || {
            let refusal = shift(items.buffer_mut(), &stream).unwrap_err();
            assert!(refusal.to_string().contains("lend the call 380 bytes"), "{refusal}");
            let lent = WithScratch::new(&stream, scratch.buffer_mut());
            assert_eq!(shift(items.buffer_mut(), &lent), Ok(()));
        });
    });
}

#[test]
fn in_a_graph_a_large_launch_starts_early_only_after_one_of_its_own_call() {
    with_fake_driver(&[&[("FAKE_CAPABILITY", "90"), ("FAKE_VERSION", "13000")]], |driver| {
        let stream = open(0).unwrap().new_stream().unwrap();
        // SAFETY: all work is on this one stream.
        unsafe { stream.context().disable_event_tracking() };
        let [from, mut to] = [(); 2].map(|()| stream.alloc_zeros::<u32>(1 << 22).unwrap());
        let mut starts_early = |len: usize| {
            let layout = Layout::row_major([len]).unwrap();
            let src = View::new(&from, layout.clone().flip(0).unwrap()).unwrap();
            restride::copy(src, ViewMut::new(&mut to, layout).unwrap(), &stream).unwrap();
            driver.started_early()
        };
        assert_eq!([64, 1 << 22].map(&mut starts_early), [true, true]);
        capturing(&stream, || assert_eq!([64, 1 << 22].map(&mut starts_early), [true, false]));

        let square = Layout::row_major([1 << 11, 1 << 11]).unwrap();
        let turned = square.clone().permute([1, 0]).unwrap();
        capturing(&stream, || {
            restride::copy_within(&mut to, &turned, &square, &stream).unwrap();
            assert!(driver.started_early(), "the second launch follows the one into scratch");
        });
    });
}

#[test]
fn a_gpu_may_be_newer_than_nvrtc() {
    let gpus = ["86", "103", "121", "130"]
        .map(|gpu| [("FAKE_CAPABILITY", gpu), ("FAKE_VERSION", "13000")]);
    with_fake_driver(&gpus.each_ref().map(|gpu| &gpu[..]), |driver| {
        let stream = open(0).unwrap().default_stream();
        let [from, mut to] = slices(&stream);
        assert_eq!(reverse(&from, &mut to, &stream), Ok(()));
        // Only code for sm_90 or later waits for the kernel before it by itself.
        let major = stream.context().compute_capability().unwrap().0;
        assert_eq!(driver.started_early(), (9..=12).contains(&major));
    });
}

#[test]
fn a_view_is_made_dense_on_either_side() {
    with_fake_driver(USUAL, |_| {
        let stream = open(0).unwrap().default_stream();
        for items in [&[7_u32, 8, 9][..], &[]] {
            let uploaded = View::from(items).to_device(&stream).unwrap();
            assert_eq!(View::from(&uploaded).to_vec(&stream).unwrap(), items);
        }
        let vast = View::from(&[0_u64]).broadcast([1 << 62]).unwrap();
        assert_eq!(vast.to_device(&stream).unwrap_err(), Error::OutOfMemory);
    });
}

#[test]
fn a_precompiled_kernel_needs_no_nvrtc_unless_it_is_damaged_or_for_another_gpu() {
    // The test's own process has no NVRTC, so each folder is filled by one that has the fake.
    if let Some(folder) = std::env::var_os("FILL") {
        let (from, to) =
            (Buffer::placeholder(Place::Gpu(0), 64), BufferMut::placeholder(Place::Gpu(0), 64));
        let plan =
            restride::explain(&restride::Target::h100(), |on| reverse(from, to, on)).unwrap();
        let source = plan.steps()[0].geometry().unwrap().source;
        let precompile =
            |capability| restride::cuda::precompile(&source, capability, folder.as_ref());
        assert!(precompile((13, 0)).unwrap_err().to_string().contains("only for sm_75, sm_80"));
        return [(8, 0), (10, 0)]
            .into_iter()
            .for_each(|capability| _ = precompile(capability).unwrap());
    }
    let run = |environments: &[&[(&str, &str)]]| {
        with_fake_driver(environments, |_| {
            let stream = open(0).unwrap().default_stream();
            let [from, mut to] = slices(&stream);
            let lacks_nvrtc =
                matches!(reverse(&from, &mut to, &stream), Err(Error::NoNvrtc { .. }));
            assert_eq!(lacks_nvrtc, std::env::var("IS_FOUND").unwrap() == "no");
        })
    };
    if std::env::var_os("IS_FOUND").is_some() {
        return run(&[]);
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().to_str().unwrap();
    let on = |gpu, driver, is_found| {
        let folders = [("RESTRIDE_KERNELS", path), ("RESTRIDE_NVRTC", path)];
        run(&[&[
            folders[0],
            folders[1],
            ("FAKE_CAPABILITY", gpu),
            ("FAKE_VERSION", driver),
            ("IS_FOUND", is_found),
        ]])
    };
    run(&[&[("FILL", path)]]);
    for (gpu, driver, is_found) in [
        ("80", "12000", "yes"),
        ("89", "13000", "yes"),
        ("103", "13000", "yes"),
        ("87", "13000", "no"),
        ("90", "13000", "no"),
    ] {
        on(gpu, driver, is_found);
    }
    for entry in std::fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()) {
        std::fs::write(&entry, [std::fs::read(&entry).unwrap(), vec![0]].concat()).unwrap();
    }
    on("80", "12000", "no");
}

#[test]
fn an_old_driver_is_an_error_however_the_context_was_made() {
    with_fake_driver(&[&[("FAKE_VERSION", "11080")]], |_| {
        let stream = CudaContext::new(0).unwrap().default_stream();
        let mut items = stream.alloc_zeros::<u32>(1 << 20).unwrap();
        for outcome in [
            open(0).map(drop),
            copy(&vec![0; 1 << 20], &mut items, &stream),
            restride::scan(in_place(&mut items), Sum, Scan::Inclusive, &stream),
        ] {
            assert!(matches!(outcome, Err(Error::NoDriver { .. })), "{outcome:?}");
        }
    });
}

#[test]
fn a_failure_of_the_driver_is_returned_and_passes() {
    let functions = [
        "cuLibraryLoadData",
        "cuKernelGetFunction",
        "cuMemHostAlloc",
        "cuMemPoolCreate",
        "cuMemAllocFromPoolAsync",
        "cuLaunchKernelEx",
        "cuMemcpyAsync",
    ];
    let environments = functions.map(|function| [("FAILING", function)]);
    with_fake_driver(&environments.each_ref().map(|each| &each[..]), |driver| {
        let stream = open(0).unwrap().new_stream().unwrap();
        let [mut items] = slices(&stream);
        let mut calls =
            || copy(&[3; 64], &mut items, &stream).and_then(|()| shift(&mut items, &stream));
        driver.fail_once(&std::env::var("FAILING").unwrap(), 2);
        assert_eq!([calls(), calls()], [Err(Error::OutOfMemory), Ok(())]);
        // The items, and the block that stages them.
        assert_eq!(driver.live_blocks(), 2);
    });
}

#[test]
fn both_codes_of_a_failed_assertion_point_to_its_message() {
    const ASSERT: i32 = 710;
    const LAUNCH_FAILED: i32 = 719;
    with_fake_driver(USUAL, |driver| {
        let stream = open(0).unwrap().new_stream().unwrap();
        let [mut items] = slices(&stream);
        for code in [ASSERT, LAUNCH_FAILED] {
            driver.fail_once("cuLaunchKernelEx", code);
            let message = shift(&mut items, &stream).unwrap_err().to_string();
            assert!(message.contains("standard error, such as a bad index"), "{message}");
        }
    });
}
