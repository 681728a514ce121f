//! A program written against the release eb05bfa. It is frozen but for the changelog's upgrade
//! steps: mend the library, not this file.

use std::hash::Hash;
use std::sync::Arc;

use restride::cuda::cudarc::driver::{CudaContext, CudaSlice, CudaStream, PinnedHostSlice};
use restride::functions::{
    Compare, Equal, Equality, Max, Min, NonZero, Operator, Predicate, Product, Sum,
};
use restride::layout::{Cut, Dim, MAX_RANK, Overlap, Pair, Pass, PerDim};
use restride::{
    AnyBytes, Buffer, BufferMut, CopyKernel, CopyPlan, Count, Descriptors, Dtype, Error,
    Explanation, Geometry, Host, HostMethod, InOut, Item, Layout, LayoutError, Number, Place,
    Policy, Route, Scaling, Scan, Slice, Step, Stream, Target, Tuned, Unsigned, Untyped, View,
    ViewMut, WithScratch, in_place,
};

fn layout(text: &str) -> Layout {
    text.parse().unwrap()
}

#[test]
fn layouts() -> Result<(), LayoutError> {
    let rows = Layout::row_major([4, 6])?;
    let made = [
        Layout::column_major([4, 6])?,
        Layout::new([4, 6], [8, 1], 2)?,
        Layout::strided([4, 6], [-6, 1])?,
        rows.with_offset(1)?.permute([1, 0])?,
        rows.slice(1, Slice::new(Some(1), None).step(2))?.flip(0)?,
        rows.select(0, 2)?.unsqueeze(0)?.squeeze(0)?.broadcast([2, 6])?,
        rows.split(1, [2, 3])?.reshape([4, 6])?.diagonal(0, 1)?,
    ];
    assert_eq!(
        made.map(|layout| layout.to_string()).join(" "),
        "(4,6):(1,4) (4,6):(8,1)+2 (4,6):(-6,1)+18 (6,4):(1,6)+1 (4,3):(-6,2)+19 (2,6):(0,1)+12 \
         (4):(7)"
    );
    assert_eq!((rows.shape(), rows.strides(), rows.offset()), (&[4, 6][..], &[6, 1][..], 0));
    assert_eq!((rows.rank(), rows.len(), rows.span(), MAX_RANK), (2, 24, 0..24, 64));
    assert!(rows.is_row_major() && rows.is_contiguous());
    assert!(!rows.is_column_major() && !rows.is_empty());
    assert_eq!([rows.overlap(), rows.overlap_with(&rows)], [Overlap::No, Overlap::Yes]);
    assert!(rows.refine(&layout("(2,12)"))?.is_some());
    assert_eq!("1:3".parse(), Ok(Slice::from(1..3)));

    let pair = Pair::new(&layout("(2,4):(1,2)"), &layout("(2,4)"), 4)?.normalize();
    assert_eq!(pair.dims()[0], Dim { extent: 4, src: 8, dst: 4 });
    let order: PerDim<usize> = pair.src_order();
    assert_eq!(pair.tile_extents(&order, 8, [1, 1])[..], [4, 2]);
    assert_eq!((pair.bytes(), Pass::ALL[2].name(), Cut::new(10, 4, 1).count()), (32, "sort", 3));
    Ok(())
}

#[test]
fn copies() -> Result<(), Error> {
    let (host, input, mut output) = (Host::new(), vec![1_u8, 2, 3, 4, 5, 6], [0_u8; 6]);
    let (columns, rows) = (layout("(2,3):(1,2)"), layout("(2,3)"));
    let src = View::new(&input, columns.clone())?;
    let mut dst = ViewMut::new(&mut output[..], rows.clone())?;
    assert_eq!((src.layout(), dst.layout()), (&columns, &rows));
    restride::copy(src.reborrow(), dst.reborrow(), &host)?;
    let measured = CopyPlan::measured(src.reborrow(), dst.reborrow(), &Host::single_threaded())?;
    measured.compile(&host)?;
    measured.run(src.reborrow(), dst, &Tuned::new(Host::default(), Policy::default()))?;
    assert_eq!(output, [1, 3, 5, 2, 4, 6]);

    let mut within = |on: &dyn Stream| restride::copy_within(&mut output, &columns, &rows, on);
    let mut scratch = vec![0; restride::scratch_bytes(&host, &mut within)?];
    within(&WithScratch::new(&host, &mut scratch))?;
    assert_eq!(output, [1, 5, 4, 3, 2, 6]);
    restride::copy_reshaped(src.reborrow(), ViewMut::from(&mut output), &host)?;
    assert_eq!(output, [1, 3, 5, 2, 4, 6]);

    let mut floats = [0_f32; 6];
    let scaling = Some(Scaling::new(2.0, 0.5));
    restride::convert(src, ViewMut::new(&mut floats, rows.clone())?, scaling, &host)?;
    assert_eq!(floats, [2.5, 6.5, 10.5, 4.5, 8.5, 12.5]);

    // SAFETY: both outlive the call.
    let (from, to) = unsafe {
        (
            Buffer::from_raw(Place::Host, input.as_ptr(), 6),
            BufferMut::from_raw(Place::Host, output.as_mut_ptr(), 6),
        )
    };
    let src: View<'_, Untyped> = View::untyped(from, 3, layout("(2):(-1)+1"))?;
    restride::assign(src, ViewMut::untyped(to, 3, layout("(2)"))?, &host)?;
    assert_eq!(output, [4, 5, 6, 1, 2, 3]);
    Ok(())
}

#[test]
fn every_dtype_converts_to_every_other() -> Result<(), Error> {
    use Dtype::*;
    let released = [U8, U16, U32, U64, I8, I16, I32, I64, F16, Bf16, F32, F64];
    let names = released.map(|dtype| format!("{dtype}/{}", dtype.size())).join(" ");
    assert_eq!(names, "u8/1 u16/2 u32/4 u64/8 i8/1 i16/2 i32/4 i64/8 f16/2 bf16/2 f32/4 f64/8");
    for dtype in released {
        assert!(Dtype::ALL.contains(&dtype));
        let (mut between, mut back) = ([0_u64], [0_i32]);
        let dst = ViewMut::of_dtype(bytemuck::bytes_of_mut(&mut between), dtype, layout("(1)"))?;
        restride::convert(View::from(&[77_i32]), dst, None, &Host::new())?;
        let src = View::of_dtype(bytemuck::bytes_of(&between), dtype, layout("(1)"))?;
        restride::convert(src, ViewMut::from(&mut back), None, &Host::new())?;
        assert_eq!(back, [77]);
    }
    Ok(())
}

#[test]
fn batches() -> Result<(), Error> {
    let (host, mut text, mut skipped) = (&Host::new(), *b"____", [0]);
    let buffers = Descriptors::new(&[2_u32, 9], &[0, 2], &[2_u64, 1]);
    restride::copy_buffers(b"abcd", &mut text, buffers, &mut skipped, host)?;
    assert_eq!((&text, skipped), (b"cd__", [1]));
    let src = View::new(b"abcd", layout("(2,2)"))?;
    let dst = ViewMut::new(&mut text, layout("(2,2):(1,2)"))?;
    let pages = restride::Indexing::new().src(&[1_u32, 0], 1).skipped(&mut skipped);
    restride::copy_indexed(&[src], &mut [dst], pages, host)?;
    assert_eq!((&text, skipped), (b"cadb", [0]));

    let [from, to] = [b"wxyz".as_ptr() as u64, text.as_mut_ptr() as u64].map(|start| [start]);
    // SAFETY: both addresses lead to four bytes.
    unsafe {
        restride::copy_buffers_raw(Descriptors::new(&from, &to, &[4_u32]), host)?;
        let pages = [layout("(2):(-1)+1"), layout("(2)")];
        let src =
            View::new(Buffer::from_raw(Place::Host, from[0] as *const u8, 2), pages[0].clone())?;
        let dst = BufferMut::from_raw(Place::Host, to[0] as *mut u8, 2);
        restride::copy_many(&[src], &mut [ViewMut::new(dst, pages[1].clone())?], host)?;
    }
    assert_eq!(&text, b"xwyz");
    Ok(())
}

struct Mine([u8; 1]);

// SAFETY: the source only computes.
unsafe impl Operator<u8> for Mine {
    const CUDA: &'static str =
        "struct Function { u8 m; u8 operator()(u8 a, u8 b) const { return a ^ b; } };";

    fn combine(&self, earlier: u8, later: u8) -> u8 {
        earlier ^ later
    }

    fn captures(&self) -> &[u8] {
        &self.0
    }
}

#[test]
fn sequences() -> Result<(), Error> {
    let host = &Host::new();
    let (items, mut kept, mut count) = ([3_u8, 3, 1, 4, 4], [0_u8; 5], Count::new(host)?);
    let (mut offsets, mut lengths) = ([0_u32; 3], [0_u32; 3]);
    restride::unique((&items, &mut kept), Equal, &mut count, host)?;
    assert_eq!((kept, count.get(host)?), ([3, 1, 4, 0, 0], 3));
    let (mut keys, mut values) = (items, *b"abcde");
    restride::unique_by_key(in_place(&mut keys), Equal, in_place(&mut values), &mut count, host)?;
    assert_eq!(&values[..3], b"acd");
    let both: InOut<'_, u8> = (&items, &mut kept).into();
    restride::select_if(both, Compare::greater(3), &mut count, host)?;
    assert_eq!(kept[..2], [4, 4]);
    restride::select_flagged((&items, &mut kept), &[0_i64, 0, 1, 1, 0], &mut count, host)?;
    assert_eq!(kept[..2], [1, 4]);
    restride::select_masked((&items, &mut kept), &[0b1010], 1, &mut count, host)?;
    assert_eq!(kept[..2], [3, 1]);

    restride::scan((&items, &mut kept), Mine([0]), Scan::Inclusive, host)?;
    assert_eq!(kept, [3, 0, 1, 5, 1]);
    restride::scan((&items, &mut kept), Sum, Scan::Exclusive(1), host)?;
    assert_eq!(kept, [1, 4, 7, 8, 12]);
    let doubled = Scan::InclusiveFrom(2);
    restride::scan_by_key(&items, Equal, (&items, &mut kept), Product, doubled, host)?;
    assert_eq!(kept, [6, 18, 2, 8, 32]);
    assert_eq!((Min.combine(1_i8, -1), Max.combine(1.0_f32, 2.0)), (-1, 2.0));
    assert!(NonZero.passes(true) && Equal.equal(0.0_f64, -0.0));

    restride::non_trivial_runs(&items, Equal, &mut offsets, &mut lengths, &mut count, host)?;
    assert_eq!((offsets, lengths), ([0, 3, 0], [2, 2, 0]));
    restride::run_length_encode(&items, Equal, &mut keys[..3], &mut lengths, &mut count, host)?;
    restride::run_length_decode(&keys[..3], &lengths, &mut kept, &mut count, host)?;
    assert_eq!((kept, count.get(host)?), (items, 5));
    Ok(())
}

#[test]
fn plans() -> Result<(), Error> {
    let (src, dst) = (layout("(4096,4096):(1,4096)"), layout("(4096,4096)"));
    let plan = CopyPlan::new(&src, &dst, 4, &Target::h100().with_policy(Policy::default()))?;
    let explanation: Explanation = plan.explain();
    assert_eq!((plan.kernel(), explanation.route()), (CopyKernel::Transpose, Route::Direct));
    assert_eq!((explanation.chunks(), explanation.scratch_bytes()), (1, 0));
    let step: &Step = &explanation.steps()[0];
    let reason: &'static str = step.reason();
    assert!(explanation.to_string().contains(reason) && step.kernel() == plan.kernel());
    assert!(step.passes().count() >= 5 && step.tile().is_some());
    let Geometry { instance, blocks, threads, shared_bytes, load_bytes, store_bytes, .. } =
        step.geometry().unwrap();
    assert!(instance.len() * blocks * threads * shared_bytes * load_bytes * store_bytes > 0);

    assert_eq!(Target::of(&Host::new())?, Target::host());
    let mut output = [0_u8; 4];
    let explained = restride::explain(&Target::host(), |dry| {
        restride::copy(View::from(&[1; 4]), ViewMut::from(&mut output), dry)
    })?;
    let HostMethod { simd, mover, streams, .. } = explained.steps()[0].host_method().unwrap();
    assert_eq!((simd.is_empty(), mover, streams, output), (false, "runs", false, [0; 4]));
    Ok(())
}

#[test]
fn stored_policies_keep_every_setting() {
    let stored = include_str!("policy.txt");
    let printed = stored.parse::<Policy>().unwrap().to_string();
    for setting in stored.trim().split(',') {
        assert!(printed.split(',').any(|each| each == setting), "{setting}");
    }
}

#[test]
fn errors() {
    let refused = View::new(&[0_u8], layout("(2)")).unwrap_err();
    assert!(matches!(refused, Error::OutOfBounds { needed: 2, len: 1, .. }));
    let refused = Error::from(layout("(2)").flip(1).unwrap_err());
    assert!(matches!(refused, Error::Layout(LayoutError::NoSuchAxis { axis: 1, rank: 1, .. })));
}

/// These need only compile.
#[expect(dead_code)]
mod signatures {
    use super::*;

    fn traits() {
        fn shared<T: Send + Sync + Unpin>() {}
        fn value<T: Send + Sync + Clone + std::fmt::Debug + std::panic::UnwindSafe + 'static>() {}
        fn key<T: Copy + Eq + Hash + std::fmt::Display>() {}
        fn elements<N: Number, I: Item, U: Unsigned, A: AnyBytes>() {}
        shared::<(View<'_, u8>, ViewMut<'_, u8>, Buffer<'_, u8>, BufferMut<'_, u8>, Count)>();
        value::<(CopyPlan, Explanation, Step, Error, Policy, Target, Host, Scaling, Layout)>();
        key::<Dtype>();
        key::<Place>();
        key::<Route>();
        key::<CopyKernel>();
        elements::<half::bf16, [u8; 3], u64, Untyped>();
    }

    fn views_are_covariant<'short, 'long: 'short>(
        views: (View<'long, u8>, ViewMut<'long, u8>),
    ) -> (View<'short, u8>, ViewMut<'short, u8>) {
        views
    }

    fn on_a_gpu(pinned: &mut PinnedHostSlice<f32>) -> Result<Vec<u8>, Error> {
        restride::cuda::load_nvrtc("folder")?;
        let context: Arc<CudaContext> = restride::cuda::open(0)?;
        // SAFETY: the null stream lives as long as its context.
        let stream: Arc<CudaStream> =
            unsafe { restride::cuda::foreign_stream(0, std::ptr::null_mut()) }?;
        let mut items: CudaSlice<f32> = context.default_stream().alloc_zeros(8)?;
        restride::copy(View::from(&*pinned), ViewMut::from(&mut items), &stream)?;
        restride::copy(View::from(&items.as_view()), ViewMut::from(pinned), &*stream)?;
        restride::scan(in_place(&mut items.slice_mut(..4)), Sum, Scan::Inclusive, &stream)?;
        restride::cuda::compile("", (9, 0))
    }

    fn with_ndarray(from: &ndarray::Array2<u8>, to: &mut ndarray::Array2<u8>) -> Result<(), Error> {
        restride::copy(from.t().try_into()?, to.view_mut().try_into()?, &Host::new())
    }
}
