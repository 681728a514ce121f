//! One workload of each operation on the GPU, timed in batches that the host waits for. Needs a GPU.

use std::error::Error;
use std::iter::repeat_n;
use std::sync::Arc;
use std::time::{Duration, Instant};

use criterion::{Criterion, Throughput};
use cudarc::driver::CudaStream;
use restride::functions::{Compare, Equal, Sum};
use restride::{Descriptors, Layout, Scan, View, ViewMut};

const SIDE: usize = 8192;
const ITEMS: usize = SIDE * SIDE;
const PAGE: usize = 16 * 8 * 64;

type Outcome<T> = Result<T, Box<dyn Error>>;

fn elapsed(
    stream: &CudaStream,
    mut work: impl FnMut() -> Result<(), restride::Error>,
    calls: u64,
) -> Outcome<Duration> {
    let start = Instant::now();
    (0..calls).try_for_each(|_| work())?;
    stream.synchronize()?;
    Ok(start.elapsed())
}

fn operations(criterion: &mut Criterion, stream: &Arc<CudaStream>) -> Outcome<()> {
    let mut rng = fastrand::Rng::with_seed(1);
    let runs = (0_u32..).flat_map(|key| repeat_n(key, rng.usize(1..=16)));
    let input = stream.clone_htod(&runs.take(ITEMS).collect::<Vec<_>>())?;
    let mut output = stream.alloc_zeros::<u32>(ITEMS)?;
    let mut lengths = stream.alloc_zeros::<u32>(ITEMS)?;
    let mut floats = stream.alloc_zeros::<f32>(ITEMS)?;
    let mut count = stream.alloc_zeros::<u64>(1)?;
    let mut shuffled = |len: usize, step: usize| {
        let mut numbers: Vec<_> = (0..len).map(|k| (k * step) as u32).collect();
        rng.shuffle(&mut numbers);
        stream.clone_htod(&numbers)
    };
    let pages = [shuffled(ITEMS / PAGE, 1)?, shuffled(ITEMS / PAGE, 1)?];
    let starts = [shuffled(ITEMS / 100, 100)?, shuffled(ITEMS / 100, 100)?];
    let hundreds = stream.clone_htod(&vec![100_u32; ITEMS / 100])?;

    let mut group = criterion.benchmark_group("gpu");
    group.throughput(Throughput::Elements(ITEMS as u64));
    let mut time = |name: &str, work: &mut dyn FnMut() -> Result<(), restride::Error>| {
        group.bench_function(name, |bencher| {
            bencher.iter_custom(|calls| elapsed(stream, &mut *work, calls).expect("it runs"));
        });
    };

    time("memcpy", &mut || Ok(stream.memcpy_dtod(&input, &mut output)?));
    for (name, shape) in [("transpose", [SIDE; 2]), ("transpose_odd", [SIDE - 1, SIDE + 1])] {
        time(name, &mut || {
            let src = View::new(&input, Layout::column_major(shape)?)?;
            restride::copy(src, ViewMut::new(&mut output, Layout::row_major(shape)?)?, stream)
        });
    }
    time("unique", &mut || restride::unique((&input, &mut output), Equal, &mut count, stream));
    time("select", &mut || {
        restride::select_if((&input, &mut output), Compare::less(1 << 22), &mut count, stream)
    });
    time("scan", &mut || restride::scan((&input, &mut output), Sum, Scan::Inclusive, stream));
    time("encode", &mut || {
        restride::run_length_encode(&input, Equal, &mut output, &mut lengths, &mut count, stream)
    });
    time("decode", &mut || {
        restride::run_length_decode(&starts[0], &hundreds, &mut output, &mut count, stream)
    });
    time("convert", &mut || {
        let src = View::new(&input, Layout::column_major([SIDE; 2])?)?;
        restride::convert(
            src,
            ViewMut::new(&mut floats, Layout::row_major([SIDE; 2])?)?,
            None,
            stream,
        )
    });
    time("buffers", &mut || {
        let descriptors = Descriptors::new(&starts[0], &starts[1], &hundreds);
        restride::copy_buffers(&input, &mut output, descriptors, &mut count, stream)
    });
    time("indexed", &mut || {
        let src = View::new(&input, Layout::row_major([ITEMS / PAGE, 16, 8, 64])?)?;
        let heads_first = Layout::row_major([ITEMS / PAGE, 8, 16, 64])?.permute([0, 2, 1, 3])?;
        let dst = ViewMut::new(&mut output, heads_first)?;
        let indexing = restride::Indexing::new().src(&pages[0], 1).dst(&pages[1], 1);
        restride::copy_indexed(&[src], &mut [dst], indexing, stream)
    });
    Ok(())
}

fn main() -> Outcome<()> {
    let mut criterion = Criterion::default().configure_from_args();
    match restride::cuda::open(0) {
        Ok(context) => operations(&mut criterion, &context.default_stream())?,
        Err(error) => println!("skipped: {error}"),
    }
    Ok(())
}
