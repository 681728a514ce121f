//! The host's time for one warm `copy` whose shape differs from the last, beside the launch of an
//! empty kernel. A call includes making both views. Needs a GPU.

use std::error::Error;
use std::time::Instant;

use cudarc::driver::{CudaStream, result};
use cudarc::nvrtc::Ptx;
use restride::{CopyPlan, Layout, LayoutError, Target, View, ViewMut};

/// Few enough calls that the driver's queue never fills.
const BATCH: usize = 100;
const BATCHES: usize = 41;
const ROUNDS: usize = 3;

/// The source of a family of copies to row-major, for a sequence of this length.
type Family = fn(usize) -> Result<Layout, LayoutError>;

const FAMILIES: [(&str, Family); 5] = [
    ("contiguous", |s| Layout::row_major([s, 128])),
    ("split heads", |s| Layout::row_major([1, s, 8, 64])?.permute([0, 2, 1, 3])),
    ("transpose keys", |s| Layout::row_major([1, s, 4, 64])?.permute([0, 2, 3, 1])),
    ("transpose keys, to 80 MB", |s| Layout::row_major([8, s, 20, 64])?.permute([0, 2, 3, 1])),
    ("rank 8", |s| Layout::row_major([2, 3, s, 2, 3, 2, 2, 3])?.permute([7, 2, 5, 0, 3, 6, 1, 4])),
];

/// Every length up to 4100 comes once in a round, and each batch spans them.
fn length(batch: usize, call: usize) -> usize {
    1 + batch + call * BATCHES
}

/// Microseconds for a call in one batch, which starts on an idle stream.
fn microseconds(
    stream: &CudaStream,
    mut call: impl FnMut(usize) -> Result<(), Box<dyn Error>>,
) -> Result<f64, Box<dyn Error>> {
    stream.synchronize()?;
    let start = Instant::now();
    (0..BATCH).try_for_each(&mut call)?;
    Ok(start.elapsed().as_secs_f64() * 1e6 / BATCH as f64)
}

fn median(numbers: impl Iterator<Item = f64>) -> f64 {
    let mut all: Vec<_> = numbers.collect();
    all.sort_by(f64::total_cmp);
    all[all.len() / 2]
}

fn main() -> Result<(), Box<dyn Error>> {
    let context = match restride::cuda::open(0) {
        Ok(context) => context,
        Err(error) => {
            println!("skipped: {error}");
            return Ok(());
        }
    };
    let stream = context.default_stream();
    let (major, minor) = context.compute_capability()?;
    let source = r#"extern "C" __global__ void empty() {}"#;
    let cubin = restride::cuda::compile(source, (major as u32, minor as u32))?;
    let empty = context.load_module(Ptx::from_binary(cubin))?.load_function("empty")?;
    let input = stream.alloc_zeros::<u16>(64 << 20)?;
    let mut output = stream.alloc_zeros::<u16>(64 << 20)?;

    println!("{:<26}empty kernel  new shape  with layouts  kept plan", "microseconds");
    for (name, family) in FAMILIES {
        let layouts =
            |length| family(length).and_then(|src| Ok((Layout::row_major(src.shape())?, src)));
        let (src, dst) = (family(2048)?, Layout::row_major(family(2048)?.shape())?);
        let plan = CopyPlan::new(&src, &dst, size_of::<u16>(), &Target::of(&stream)?)?;
        let mut turns = Vec::new();
        // A launch's own time drifts by more than the rest takes, so the four go by turns.
        for batch in (0..BATCHES).cycle().take(ROUNDS * BATCHES) {
            let mut copy = |(dst, src)| {
                let (src, dst) = (View::new(&input, src)?, ViewMut::new(&mut output, dst)?);
                Ok(restride::copy(src, dst, &stream)?)
            };
            let made = (0..BATCH).map(|k| layouts(length(batch, k)));
            let mut made = made.collect::<Result<Vec<_>, _>>()?.into_iter();
            let call = microseconds(&stream, |_| copy(made.next().expect("each call has a pair")))?;
            let with_layouts = microseconds(&stream, |k| copy(layouts(length(batch, k))?))?;
            let planned = microseconds(&stream, |_| {
                let src = View::new(&input, src.clone())?;
                Ok(plan.run(src, ViewMut::new(&mut output, dst.clone())?, &stream)?)
            })?;
            let launch = microseconds(&stream, |_| {
                let (function, one, stream) = (empty.cu_function(), (1, 1, 1), stream.cu_stream());
                // SAFETY: the kernel takes no arguments and does nothing.
                Ok(unsafe { result::launch_kernel(function, one, one, 0, stream, &mut []) }?)
            })?;
            turns.push([launch, call - launch, with_layouts - launch, planned - launch]);
        }
        let [launch, call, with_layouts, planned] =
            [0, 1, 2, 3].map(|k| median(turns.iter().map(|turn| turn[k])));
        println!("{name:<26}{launch:12.2}{call:+11.2}{with_layouts:+14.2}{planned:+11.2}");
    }
    Ok(())
}
