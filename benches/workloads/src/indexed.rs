//! The workloads of copies under indices: the moves of a KV cache, and gathers and scatters of rows.

use anyhow::{Result, bail};
use cudarc::driver::{PinnedHostSlice, sys};
use fastrand::Rng;
use half::bf16;
use itertools::{Itertools, iproduct};
use restride::Dtype::{self, Bf16, F8E4M3, F32};
use restride::{
    Buffer, BufferMut, ConvertOptions, Indexing, Layout, Place, Policy, Target, View, ViewMut,
};

use crate::data::{Array, address, noise};
use crate::device::Device;
use crate::timing::{Bench, median_seconds};
use crate::workload::{Group, Measurement, Workload};

/// The slots of a cache that tokens are appended to.
const SLOTS: usize = 1 << 16;
const DIVISOR: f32 = 0.3;
/// The elements that are compared. They are drawn at random.
const SAMPLES: usize = 2000;
/// The source's numbers repeat after so many bf16.
const PERIOD: usize = 100_003;

/// One side: some arrays of one layout, at these offsets of one allocation.
#[derive(Clone)]
struct Side {
    dtype: Dtype,
    layout: Layout,
    offsets: Vec<usize>,
    /// The axes that its index spans, or 0 without one.
    axes: usize,
    is_pinned: bool,
}

#[derive(Clone)]
struct Job {
    name: String,
    src: Side,
    /// `None` within the source's caches.
    dst: Option<Side>,
    pairs: usize,
    /// Whether the call promises that no row is named twice.
    is_disjoint: bool,
}

impl Side {
    /// So many arrays, one after the other.
    fn new(dtype: Dtype, layout: Layout, arrays: usize, axes: usize) -> Self {
        let offsets = (0..arrays).map(|k| k * layout.span().end).collect();
        Self { dtype, layout, offsets, axes, is_pinned: false }
    }

    fn rows(&self) -> usize {
        self.layout.shape()[..self.axes.max(1)].iter().product()
    }

    fn bytes(&self) -> usize {
        (self.offsets[self.offsets.len() - 1] + self.layout.span().end) * self.dtype.size()
    }

    fn layouts(&self) -> impl Iterator<Item = Layout> {
        self.offsets.iter().map(|&offset| self.layout.with_offset(offset).expect("it is small"))
    }
}

fn dense(shape: impl AsRef<[usize]>) -> Layout {
    Layout::row_major(shape).expect("a small shape")
}

pub fn groups() -> Vec<Group> {
    group("indexed", false)
}

/// Those between a GPU and pinned memory.
pub fn transfer_groups() -> Vec<Group> {
    group("transfer, indexed", true)
}

fn group(name: &str, are_pinned: bool) -> Vec<Group> {
    let jobs = jobs().expect("the shapes agree").into_iter();
    let jobs = jobs.filter(|job| (job.src.is_pinned || job.dst().is_pinned) == are_pinned);
    let jobs = jobs.collect_vec();
    let promised = jobs.iter().filter(|job| job.dst().axes > 0).map(|job| Job {
        name: format!("{}_disjoint", job.name),
        is_disjoint: true,
        ..job.clone()
    });
    let promised = promised.collect_vec();
    let boxed = |jobs: Vec<Job>| jobs.into_iter().map(|job| Box::new(job) as _).collect();
    vec![Group::of(name, [boxed(jobs)]), Group::of(&format!("{name}, disjoint"), [boxed(promised)])]
}

fn jobs() -> Result<Vec<Job>> {
    let mut jobs = Vec::new();
    let mut add = |name: String, src, dst, pairs| {
        jobs.push(Job { name: format!("indexed_{name}"), src, dst, pairs, is_disjoint: false })
    };
    let appends = iproduct!([8192], [16, 64], ["nhd", "hnd"])
        .chain([16, 256, 1024].map(|tokens| (tokens, 16, "nhd")));
    for ((tokens, places, order), dtype) in iproduct!(appends, [Bf16, F8E4M3]) {
        let fused = Side::new(Bf16, dense([tokens, 48, 128]).slice(1, ..8)?, 1, 0);
        let cache = match order {
            "nhd" => dense([SLOTS / places, places, 8, 128]),
            _ => dense([SLOTS / places, 8, places, 128]).permute([0, 2, 1, 3])?,
        };
        let (src, dst) =
            (Side { offsets: vec![32 * 128, 40 * 128], ..fused }, Side::new(dtype, cache, 2, 2));
        add(format!("append_{tokens}_{places}_{order}_{dtype}"), src, Some(dst), tokens);
    }
    for dtype in [Bf16, F8E4M3] {
        let (src, dst) = (
            Side::new(Bf16, dense([8192, 576]), 1, 0),
            Side::new(dtype, dense([SLOTS / 64, 64, 576]), 1, 2),
        );
        add(format!("append_8192_64_latent_{dtype}"), src, Some(dst), 8192);
    }

    let large =
        [4, 16, 64, 200, 256, 1152, 8192].map(|row_bytes| ((256 << 20) / row_bytes, row_bytes));
    for (rows, row_bytes) in large.into_iter().chain([(128, 2048)]) {
        let side = |axes| Side::new(F32, dense([rows, row_bytes / 4]), 1, axes);
        add(format!("gather_{rows}_{row_bytes}"), side(1), Some(side(0)), rows);
        add(format!("scatter_{rows}_{row_bytes}"), side(0), Some(side(1)), rows);
    }
    let columns =
        |axes| Side::new(F32, Layout::column_major([8192, 8192]).expect("it is small"), 1, axes);
    add("columns".into(), columns(1), Some(columns(0)), 8192);

    let layers = |blocks| Side::new(Bf16, dense([blocks, 16, 8, 128]), 80, 1);
    let pinned = Side { is_pinned: true, ..layers(256) };
    add("layers_within".into(), layers(512), None, 256);
    add("layers_down".into(), layers(512), Some(pinned.clone()), 256);
    add("layers_up".into(), pinned, Some(layers(512)), 256);
    Ok(jobs)
}

/// The allocation of a side. All bf16 that it holds at first are small integers.
enum Memory {
    Own(Array<bf16>),
    Pinned(PinnedHostSlice<u8>),
}

fn number_at(address: usize) -> bf16 {
    noise(address % PERIOD).into()
}

impl Memory {
    fn new(side: &Side, is_read: bool, device: &Device) -> Result<Self> {
        let (period, len) = ((0..PERIOD).map(number_at).collect_vec(), side.bytes().div_ceil(2));
        let period = if is_read { &period[..] } else { &[bf16::NAN; 64] };
        let cuda = match device {
            _ if !side.is_pinned => return Ok(Self::Own(Array::cycled(device, period, len)?)),
            Device::Cuda(cuda) => cuda,
            Device::Host(_) => bail!("pinned memory needs a GPU"),
        };
        // SAFETY: all of it is written here.
        let mut pinned = unsafe { cuda.context().alloc_pinned_with_flags(2 * len, 0) }?;
        let bytes: &[u8] = bytemuck::cast_slice(period);
        pinned
            .as_mut_slice()?
            .chunks_mut(bytes.len())
            .for_each(|chunk| chunk.copy_from_slice(&bytes[..chunk.len()]));
        Ok(Self::Pinned(pinned))
    }

    /// Where it lies, if the device's own memory is at `own`.
    fn start(&mut self, own: Place) -> Result<(Place, *mut u8)> {
        Ok(match self {
            Self::Own(array) => {
                (own, std::ptr::with_exposed_provenance_mut(array.memory.address() as usize))
            }
            Self::Pinned(pinned) => (Place::Pinned, pinned.as_mut_ptr()?),
        })
    }

    /// The device must be idle.
    fn holds(&self, start: usize, bytes: &[u8]) -> Result<bool> {
        match self {
            Self::Own(array) => {
                array.memory.read(start..start + bytes.len(), |held| Ok(held == bytes))
            }
            Self::Pinned(pinned) => Ok(pinned.as_slice()?[start..].starts_with(bytes)),
        }
    }
}

impl Job {
    fn dst(&self) -> &Side {
        self.dst.as_ref().unwrap_or(&self.src)
    }

    /// Each pair's row on each side. No row is named twice, also within one cache.
    fn rows(&self) -> [Vec<i64>; 2] {
        let mut rows = [&self.src, self.dst()].map(|side| {
            let mut rows = (0..side.rows() as i64).collect_vec();
            if side.axes > 0 {
                Rng::with_seed(side.rows() as u64).shuffle(&mut rows);
            }
            rows
        });
        rows[1].drain(..if self.dst.is_none() { self.pairs } else { 0 });
        rows.iter_mut().for_each(|rows| rows.truncate(self.pairs));
        rows
    }

    fn holds_samples(&self, output: &Memory, rows: &[Vec<i64>; 2]) -> Result<bool> {
        let (sides, mut rng) = ([&self.src, self.dst()], Rng::with_seed(0));
        let row_len = self.src.layout.len() / self.src.rows();
        for _ in 0..SAMPLES {
            let (array, pair, place) = (
                rng.usize(..self.src.offsets.len()),
                rng.usize(..self.pairs),
                rng.usize(..row_len),
            );
            let [from, to] = [0, 1].map(|k| {
                sides[k].offsets[array]
                    + address(&sides[k].layout, rows[k][pair] as usize * row_len + place)
            });
            let wanted: Vec<u8> = match sides[1].dtype {
                F8E4M3 => {
                    vec![restride::F8E4M3::from_f32(number_at(from).to_f32() / DIVISOR).to_bits()]
                }
                F32 => [2 * from, 2 * from + 1]
                    .into_iter()
                    .flat_map(|at| number_at(at).to_ne_bytes())
                    .collect(),
                _ => number_at(from).to_ne_bytes().into(),
            };
            if !output.holds(to * wanted.len(), &wanted)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Across the bus it is the driver's dense copy of as many bytes.
    fn yardstick<'a>(&self, [src, dst]: [*mut u8; 2], device: &'a Device) -> Result<Bench<'a>> {
        let elements =
            self.src.offsets.len() * self.pairs * (self.src.layout.len() / self.src.rows());
        let [read, written] = [&self.src, self.dst()].map(|side| elements * side.dtype.size());
        let (Device::Cuda(cuda), true) = (device, self.src.is_pinned || self.dst().is_pinned)
        else {
            // Back to back, the host would take as long over many layers as the GPU does.
            let (bench, has_layers) =
                (Bench::new(device, "indexed", read + written)?, self.src.offsets.len() > 2);
            return Ok(if has_layers { bench.always_in_a_graph() } else { bench });
        };
        let copy = || {
            // SAFETY: both sides have so many bytes, and outlive the timing, which waits for the stream.
            let status =
                unsafe { sys::cuMemcpyAsync(dst as u64, src as u64, read, cuda.cu_stream()) };
            Ok(status.result()?)
        };
        Ok(Bench::with_yardstick(device, "indexed", read, median_seconds(device, copy)?))
    }
}

impl Workload for Job {
    fn name(&self) -> &str {
        &self.name
    }

    fn measure(&self, device: &Device, policies: &[Policy]) -> Result<Vec<Measurement>> {
        let (src, dst, rows) = (&self.src, self.dst(), self.rows());
        let own = Target::of(device.stream())?.place();
        let mut input = Memory::new(src, true, device)?;
        let mut output =
            self.dst.as_ref().map(|dst| Memory::new(dst, false, device)).transpose()?;
        let from = input.start(own)?;
        let to = output.as_mut().map_or(Ok(from), |output| output.start(own))?;
        let index = |k: usize, side: &Side| {
            (side.axes > 0).then(|| Array::from_slice(device, &rows[k])).transpose()
        };
        let (indices, divisor) =
            ([index(0, src)?, index(1, dst)?], Array::from_slice(device, &[DIVISOR])?);
        let divisor = (dst.dtype == F8E4M3)
            .then(|| ConvertOptions::new().divisor(View::from(divisor.buffer())));

        // SAFETY: the allocations outlive the views, and only the calls use them until they are read.
        let (read, written) = unsafe {
            (
                || Buffer::from_raw(from.0, from.1.cast_const(), src.bytes()),
                || BufferMut::from_raw(to.0, to.1, dst.bytes()),
            )
        };
        let srcs: Vec<_> =
            src.layouts().map(|layout| View::of_dtype(read(), src.dtype, layout)).try_collect()?;
        let mut dsts: Vec<_> = dst
            .layouts()
            .map(|layout| ViewMut::of_dtype(written(), dst.dtype, layout))
            .try_collect()?;

        let bench = self.yardstick([from.1, to.1], device)?;
        bench.each(policies, |stream| {
            let call = || {
                let mut indexing = Indexing::new().disjoint(self.is_disjoint);
                if let Some(index) = &indices[0] {
                    indexing = indexing.src(index.buffer(), src.axes);
                }
                if let Some(index) = &indices[1] {
                    indexing = indexing.dst(index.buffer(), dst.axes);
                }
                if src.is_pinned || dst.is_pinned {
                    indexing = indexing.max_sms(4);
                }
                Ok(restride::convert_indexed(
                    &srcs,
                    &mut dsts,
                    indexing,
                    divisor.as_slice(),
                    stream,
                )?)
            };
            Ok((bench.time(call)?, self.holds_samples(output.as_ref().unwrap_or(&input), &rows)?))
        })
    }
}
