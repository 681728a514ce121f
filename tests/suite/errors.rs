//! Bad input gives a typed error that has the numbers, and writes nothing.

use restride::{Buffer, BufferMut, CopyPlan, Error, Host, Layout, LayoutError, Place, Target};
use restride::{Dtype, Policy, Untyped, View, ViewMut, copy};
use restride_tests::{check, rng_from};

fn layout(text: &str) -> Layout {
    text.parse().unwrap()
}

#[track_caller]
fn assert_says<T: std::fmt::Debug>(result: Result<T, Error>, wanted: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(wanted), "{message}");
}

#[test]
fn shapes_must_broadcast() {
    let (input, mut output) = ([1_u8; 6], [0_u8; 6]);
    let src = View::new(&input, layout("(3,2)")).unwrap();
    let result = copy(src, ViewMut::new(&mut output, layout("(2,3)")).unwrap(), &Host::new());
    assert!(matches!(result, Err(Error::Layout(LayoutError::Shape { .. }))));
    assert_says(result, "[3, 2] does not broadcast to [2, 3]");
    assert_eq!(output, [0; 6]);

    let src = View::new(&[1_u8, 2], layout("(2,1)")).unwrap();
    copy(src, ViewMut::new(&mut output, layout("(1,2,3)")).unwrap(), &Host::new()).unwrap();
    assert_eq!(output, [1, 1, 1, 2, 2, 2]);
}

#[test]
fn views_must_fit_and_destinations_not_overlap() {
    assert_says(View::new(&[0_f32; 6], layout("(2,3)+1")), "7 elements, but this one has 6");
    assert_says(View::untyped(&[0; 11], 3, layout("(4)")), "4 elements, but this one has 3");
    assert_says(ViewMut::new(&mut [0; 6], layout("(2,3):(0,1)")), "two elements at one address");
    assert_says(ViewMut::new(&mut [0; 99], layout("(4,3):(2,3)")), "(4,3):(2,3)");
    assert!(ViewMut::new(&mut [0; 8], layout("(3,2):(2,3)")).is_ok());
    assert_eq!(View::new(&[(); 4], layout("(4)")).unwrap_err(), Error::EmptyElement);
}

#[test]
fn untyped_elements_must_match() {
    let mut output = [0; 12];
    let src = View::untyped(&[1; 12], 3, layout("(3)")).unwrap();
    let dst = ViewMut::untyped(&mut output, 4, layout("(3)")).unwrap();
    assert_says(copy(src, dst, &Host::new()), "3 bytes and the destination of 4");
    assert_eq!(output, [0; 12]);
}

#[test]
fn raw_views_must_lie_apart_and_where_the_stream_runs() {
    let mut memory = [1, 2, 3, 4, 5, 6_u16];
    let start = memory.as_mut_ptr();
    let try_copy = |place, dst| {
        // SAFETY: only `copy` uses the memory. It refuses a place that is not the stream's.
        let (from, to) = unsafe {
            (Buffer::from_raw(place, start, 6), BufferMut::from_raw(Place::Host, start, 6))
        };
        copy(View::new(from, layout("(3)"))?, ViewMut::new(to, layout(dst))?, &Host::new())
    };
    assert_says(
        try_copy(Place::Host, "(3)+1"),
        "(3):(1) and (3):(1)+1 of this call may share memory",
    );
    assert_says(try_copy(Place::Gpu(1), "(3)+3"), "on GPU 1 but the stream runs on the host");
    assert_eq!(try_copy(Place::Host, "(3):(-1)+5"), Ok(()));
    assert_eq!(memory, [1, 2, 3, 3, 2, 1]);
    assert_says(try_copy(Place::Host, "(3)+2"), "use copy_within");
}

#[test]
fn plans_refuse_what_no_machine_holds() {
    let plan =
        |text, element| CopyPlan::new(&layout(text), &layout(text), element, &Target::h100());
    assert_says(plan("(4611686018427387904)", 2), "overflows");
    assert_says(plan("(4611686018427387904)", 1), "over the limit of 2147483647");
}

#[test]
fn policies_name_their_mistakes() {
    assert_says("tile_size=4".parse::<Policy>(), "the settings are copy_kernel=auto,");
    assert_says("flat_threads=48".parse::<Policy>(), "a power of two from 32 to 512");
    assert_says("copy_kernel".parse::<Policy>(), "one of auto, memcpy, transpose, generic");
}

#[test]
fn a_missing_gpu_is_an_error() {
    let error = restride::cuda::open(4096).unwrap_err();
    assert!(matches!(error, Error::NoDriver { .. } | Error::NoSuchGpu { .. }), "{error}");
}

/// Any integers at all, as the parts of two layouts.
#[derive(Clone, Debug)]
struct Wild(Vec<usize>, [Vec<isize>; 2], [usize; 2], usize);

impl quickcheck::Arbitrary for Wild {
    fn arbitrary(random: &mut quickcheck::Gen) -> Self {
        let mut rng = rng_from(random);
        let (rank, odds) = (rng.usize(..4), rng.u8(2..12));
        let mut any = || match rng.u8(..odds) {
            0 => (1_isize << rng.u32(..64))
                .wrapping_mul(rng.isize(-1..3))
                .wrapping_add(rng.isize(-1..2)),
            _ => rng.isize(0..12),
        };
        let shape = (0..rank).map(|_| any() as usize).collect();
        let strides = [(); 2].map(|()| (0..rank).map(|_| any()).collect());
        Self(shape, strides, [any() as usize, any() as usize], any() as usize)
    }
}

#[test]
fn no_integers_panic_or_leave_a_buffer() {
    check(200_000, |Wild(shape, strides, offsets, element): &Wild| {
        let [Ok(src), Ok(dst)] = [0, 1].map(|k| Layout::new(shape, &strides[k], offsets[k])) else {
            return Ok(());
        };
        for kernel in ["auto", "memcpy", "transpose", "generic"] {
            let policy = format!("copy_kernel={kernel}").parse().unwrap();
            CopyPlan::new(&src, &dst, *element, &Target::h100().with_policy(policy)).ok();
        }
        let (input, mut output) = ([1; 500], [0; 1500]);
        let (Ok(src), Ok(dst)) = (
            View::untyped(&input, *element, src),
            ViewMut::untyped(&mut output[500..1000], *element, dst),
        ) else {
            return Ok(());
        };
        let bytes = dst.layout().len() * element;
        copy(src, dst, &Host::new()).unwrap();
        let ones = |bytes: &[u8]| bytes.iter().filter(|&&byte| byte == 1).count();
        (ones(&output) == bytes && ones(&output[500..1000]) == bytes)
            .then_some(())
            .ok_or("a stray byte".into())
    });
}

#[test]
fn rows_of_empty_elements_are_refused_as_copies_are() {
    let mut output = [(); 4];
    let (src, dst) = (View::from(&[(); 4]), ViewMut::from(&mut output));
    let result =
        restride::copy_indexed(&[src], &mut [dst], restride::Indexing::new(), &Host::new());
    assert_eq!(result, Err(Error::EmptyElement));
}

#[test]
fn calls_that_do_not_convert_refuse_two_dtypes() {
    type Call = fn(View<'_, Untyped>, ViewMut<'_, Untyped>) -> Result<(), Error>;
    let calls: [Call; 4] = [
        |src, dst| copy(src, dst, &Host::new()),
        |src, dst| restride::copy_reshaped(src, dst, &Host::new()),
        |src, dst| CopyPlan::measured(src, dst, &Host::new()).map(drop),
        |src, dst| {
            CopyPlan::new(src.layout(), dst.layout(), 2, &Target::host())?.run(
                src,
                dst,
                &Host::new(),
            )
        },
    ];
    for call in calls {
        let mut output = [0; 2];
        let mut copy_to = |dtype| {
            let src = View::of_dtype(&[0, 0x3e], Dtype::F16, layout("(1)"))?;
            call(src, ViewMut::of_dtype(&mut output, dtype, layout("(1)"))?).map(|()| output)
        };
        assert_says(copy_to(Dtype::Bf16), "holds f16 and the destination bf16");
        assert_eq!(copy_to(Dtype::F16), Ok([0, 0x3e]));
    }
}
