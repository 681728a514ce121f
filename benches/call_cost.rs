//! The host's time for one warm `copy` of a shape that it has not seen, beside the launch of an
//! empty kernel. A call includes making both layouts and views. Needs a GPU.

use std::error::Error;
use std::ptr::null_mut;
use std::time::Instant;

use cudarc::driver::{CudaStream, result};
use cudarc::nvrtc::Ptx;
use restride::{CopyPlan, Layout, LayoutError, Target, View, ViewMut};

/// Few enough calls that the driver's queue never fills.
const BATCH: usize = 100;
const BATCHES: usize = 41;

/// The source of a family of copies to row-major, for a sequence of this length.
type Family = fn(usize) -> Result<Layout, LayoutError>;

const FAMILIES: [(&str, Family); 5] = [
    ("contiguous", |s| Layout::row_major([s, 128])),
    ("split heads", |s| Layout::row_major([1, s, 8, 64])?.permute([0, 2, 1, 3])),
    ("transpose keys", |s| Layout::row_major([1, s, 4, 64])?.permute([0, 2, 3, 1])),
    ("transpose keys, to 80 MB", |s| Layout::row_major([8, s, 20, 64])?.permute([0, 2, 3, 1])),
    ("rank 8", |s| Layout::row_major([2, 3, s, 2, 3, 2, 2, 3])?.permute([7, 2, 5, 0, 3, 6, 1, 4])),
];

/// Microseconds for a call: the median over batches, each of which starts on an idle stream.
fn microseconds(
    stream: &CudaStream,
    mut call: impl FnMut(usize) -> Result<(), Box<dyn Error>>,
) -> Result<f64, Box<dyn Error>> {
    let mut times = Vec::new();
    for batch in 0..BATCHES {
        stream.synchronize()?;
        let start = Instant::now();
        (0..BATCH).try_for_each(|k| call(1 + batch + k * BATCHES))?;
        times.push(start.elapsed().as_secs_f64() * 1e6 / BATCH as f64);
    }
    times.sort_by(f64::total_cmp);
    Ok(times[BATCHES / 2])
}

fn main() -> Result<(), Box<dyn Error>> {
    let context = match restride::cuda::open(0) {
        Ok(context) => context,
        Err(error) => return Ok(println!("skipped: {error}")),
    };
    let stream = context.default_stream();
    let (major, minor) = context.compute_capability()?;
    let source = r#"extern "C" __global__ void empty() {}"#;
    let cubin = restride::cuda::compile(source, (major as u32, minor as u32))?;
    let empty = context.load_module(Ptx::from_binary(cubin))?.load_function("empty")?;
    let input = stream.alloc_zeros::<u16>(64 << 20)?;
    let mut output = stream.alloc_zeros::<u16>(64 << 20)?;

    for (name, family) in FAMILIES {
        let copy = microseconds(&stream, |length| {
            let src = family(length)?;
            let dst = ViewMut::new(&mut output, Layout::row_major(src.shape())?)?;
            Ok(restride::copy(View::new(&input, src)?, dst, &stream)?)
        })?;
        let (src, dst) = (family(2048)?, Layout::row_major(family(2048)?.shape())?);
        let plan = CopyPlan::new(&src, &dst, size_of::<u16>(), &Target::of(&stream)?)?;
        let planned = microseconds(&stream, |_| {
            Ok(plan.run(
                View::new(&input, src.clone())?,
                ViewMut::new(&mut output, dst.clone())?,
                &stream,
            )?)
        })?;
        let launch = microseconds(&stream, |_| {
            let (function, one, stream) = (empty.cu_function(), (1, 1, 1), stream.cu_stream());
            // SAFETY: the kernel takes no arguments and does nothing.
            Ok(unsafe {
                result::launch_kernel(function, one, one, 0, stream, &mut [null_mut(); 0])
            }?)
        })?;
        println!(
            "{name:<26}empty kernel {launch:.2} us, new shape {:+.2}, kept plan {:+.2}",
            copy - launch,
            planned - launch
        );
    }
    Ok(())
}
