//! Each error's advice is followed once. That which needs a driver is in `driver.rs`.

use restride::functions::{Equal, Sum};
use restride::{
    Buffer, BufferMut, CopyPlan, Dtype, Error, Host, Indexing, Layout, Place, Scan, Stream, Target,
    View, ViewMut, WithScratch, convert, copy, copy_indexed,
};
use restride_tests::emulator::Emulator;
use restride_tests::machine::Machine;

fn layout(text: &str) -> Layout {
    text.parse().unwrap()
}

#[track_caller]
fn advises<T: std::fmt::Debug>(outcome: Result<T, impl Into<Error>>, advice: &str) {
    let message = outcome.map_err(Into::into).unwrap_err().to_string();
    assert!(message.contains(advice), "{message}");
}

#[test]
fn about_layouts() {
    advises(Layout::new([2, 3], [1], 0), "give one per axis");
    advises(Layout::new([2, 3], [-3, 1], 0), "add 3 to its offset");
    let flipped = Layout::new([2, 3], [-3, 1], 3).unwrap();

    advises(flipped.reshape([6]), "copy it to a row-major layout first");
    let (host, mut rows, mut sums) = (&Host::new(), [0_u8; 6], [0_u8; 6]);
    let src = View::new(&[1, 2, 3, 4, 5, 6], flipped).unwrap();
    advises(restride::scan((src.reborrow(), &mut sums), Sum, Scan::Inclusive, host), "or copy it");
    advises(ViewMut::new(&mut rows, layout("(2,3):(2,1)")), "give each its own");
    copy(src, ViewMut::new(&mut rows, layout("(2,3)")).unwrap(), host).unwrap();
    let flat = View::new(&rows, layout("(2,3)").reshape([6]).unwrap()).unwrap();
    restride::scan((flat, &mut sums), Sum, Scan::Inclusive, host).unwrap();
    assert_eq!(sums, [4, 9, 15, 16, 18, 21]);
}

#[test]
fn about_strides_that_interleave() {
    let mut rng = fastrand::Rng::with_seed(0);
    let strides: Vec<_> = (0..22).map(|_| rng.isize(1 << 54..1 << 55)).collect();
    let whole = Layout::new([2; 22], strides, 0).unwrap();
    let plan = |dst: &Layout| CopyPlan::new(&layout("()"), dst, 1, &Target::host());
    advises(plan(&whole), "copy it in parts");
    let part = (0..12).fold(whole, |part, _| part.select(0, 1).unwrap());
    assert!(plan(&part).is_ok());
}

#[test]
fn about_types() {
    let (host, mut output) = (&Host::new(), [0_u16]);
    let halves = [0x3e00_u16; 2];
    let bytes = bytemuck::bytes_of(&halves);
    let mut change = |src: Result<View<'_, _>, _>, converts| {
        let dst =
            ViewMut::of_dtype(bytemuck::bytes_of_mut(&mut output), Dtype::Bf16, layout("(1)"))?;
        if converts { convert(src?, dst, None, host) } else { copy(src?, dst, host) }
    };
    advises(change(View::untyped(bytes, 2, layout("(1)")), true), "make it with of_dtype");
    advises(change(View::of_dtype(bytes, Dtype::F16, layout("(1)")), false), "use convert");
    change(View::of_dtype(bytes, Dtype::F16, layout("(1)")), true).unwrap();
    assert_eq!(half::bf16::from_bits(output[0]).to_f32(), 1.5);
}

#[test]
fn about_lengths_scratch_and_plans() {
    let (host, mut keys, mut count) = (&Host::new(), [1_u8, 2, 3], [0]);
    let endless = || View::new(&[1_u8], layout("(4294967296):(0)")).unwrap();
    let narrow =
        restride::run_length_encode(endless(), Equal, &mut keys, &mut [0_u32], &mut count, host);
    advises(narrow, "use 64 bits for lengths");
    let wide = restride::explain(&Target::host(), |dry| {
        restride::run_length_encode(endless(), Equal, &mut keys, &mut [0_u64], &mut count, dry)
    });
    assert!(wide.is_ok());

    let (flipped, row) = (layout("(3):(-1)+2"), layout("(3)"));
    let mut flip = |on: &dyn Stream| restride::copy_within(&mut keys, &flipped, &row, on);
    advises(flip(&WithScratch::new(host, &mut [0; 3])), "see scratch_bytes");
    let mut scratch = vec![0; restride::scratch_bytes(host, &mut flip).unwrap()];
    flip(&WithScratch::new(host, &mut scratch)).unwrap();

    let mut output = [0; 3];
    let mut run = |target: Target| {
        let plan = CopyPlan::new(&row, &row, 1, &target)?;
        plan.run(View::from(&keys), ViewMut::from(&mut output), host)
    };
    advises(run(Target::h100()), "given the host; make a plan for that");
    assert_eq!((run(Target::host()), output), (Ok(()), [3, 2, 1]));
}

#[test]
fn about_views_that_share_memory() {
    let (host, mut cache) = (&Host::new(), *b"aabbcc");
    let (start, pages) = (cache.as_mut_ptr(), layout("(3,2)"));
    // SAFETY: only the calls use the cache.
    let src = || View::new(unsafe { Buffer::from_raw(Place::Host, start, 6) }, pages.clone());
    // SAFETY: as above.
    let dst = || ViewMut::new(unsafe { BufferMut::from_raw(Place::Host, start, 6) }, pages.clone());
    let fork = || Indexing::new().src(&[0_u32], 1).dst(&[2_u32], 1);
    let within =
        copy_indexed(&[src().unwrap().flip(1).unwrap()], &mut [dst().unwrap()], fork(), host);
    advises(within, "give it whole as both sides");
    copy_indexed(&[src().unwrap()], &mut [dst().unwrap()], fork(), host).unwrap();

    advises(copy(src().unwrap(), dst().unwrap(), host), "use copy_within");
    restride::copy_within(&mut cache, &layout("(2,2)"), &layout("(2,2)+2"), host).unwrap();
    assert_eq!(&cache, b"aaaabb");
}

#[test]
fn about_places() {
    let (gpu, mut vector) = (&Emulator::new(), vec![0_u8; 3]);
    let on_gpu = gpu.upload(&[1, 2, 3], 0);
    let mut download = |on: &dyn Stream| copy(on_gpu.buffer().into(), (&mut vector).into(), on);
    advises(download(&Host::new()), "use a stream of GPU 0");
    download(gpu).unwrap();

    // Only a plain copy reaches both, so no other stream would help.
    let scan = restride::scan((on_gpu.buffer(), &mut vector), Sum, Scan::Inclusive, gpu);
    advises(
        scan,
        "give this call a buffer on GPU 0, and move data between the host and a GPU by copy",
    );
    let mut sums = gpu.upload(&[0; 3], 0);
    restride::scan((on_gpu.buffer::<u8>(), sums.buffer_mut()), Sum, Scan::Inclusive, gpu).unwrap();
    copy(sums.buffer().into(), (&mut vector).into(), gpu).unwrap();
    assert_eq!(vector, [1, 3, 6]);

    let mut upload = |on: &dyn Stream| copy(View::from(&[4; 3]), (&mut vector).into(), on);
    advises(upload(gpu), "use a stream of the host");
    assert_eq!((upload(&Host::new()), vector), (Ok(()), vec![4; 3]));
}

#[test]
fn about_indices_and_counts() {
    let (host, mut output, mut skipped) = (&Host::new(), *b"__", [0]);
    let mut gather = |indexing: Indexing<'_>| {
        copy_indexed(&[b"ab".into()], &mut [(&mut output).into()], indexing, host)
    };
    let padded = || Indexing::new().src(&[1, -1], 1);
    advises(gather(padded()), "set skip_negative");
    advises(gather(padded()), "pass a count as skipped");
    gather(padded().skip_negative(true)).and(gather(padded().skipped(&mut skipped))).unwrap();
    assert_eq!((&output, skipped), (b"b_", [1]));

    let mut count = restride::Count::new(host).unwrap();
    restride::unique((b"abbc", &mut output), Equal, &mut count, host).unwrap();
    advises(count.get(host), "give it 3");
    restride::unique((b"abbc", &mut [0; 3]), Equal, &mut count, host).unwrap();
    assert_eq!(count.get(host), Ok(3));
}
