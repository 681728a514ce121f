//! The workloads of many copies in one call: joins, splits, casts, halos, pads, rolls and fills.

use anyhow::Result;
use itertools::{Itertools, iproduct};
use restride::Dtype::{self, Bf16, F32, F64, U8};
use restride::layout::{Boundary, Region, Remap};
use restride::{
    Buffer, BufferMut, Layout, Padding, Policy, Stream, Untyped, View, ViewMut, untyped,
};

use crate::data::{Array, noise};
use crate::device::Device;
use crate::timing::Bench;
use crate::workload::{Group, Measurement, Workload};

/// An allocator's tensors start at multiples of so many bytes.
const ALIGNMENT: usize = 512;
const WIDTHS: [usize; 13] = [13, 1, 16, 64, 3, 128, 32, 8, 5, 16, 16, 2, 48];
/// An f32, for fills and constant pads.
const VALUE: [u8; 4] = 1.5_f32.to_ne_bytes();

#[derive(Clone, Copy)]
enum Call {
    Many,
    Concat(usize),
    Split(usize),
    Fill,
    /// By as much on both sides.
    Pad(Option<Boundary>),
    /// By 3 on axes 1 and 2.
    Roll,
}

/// The tensors of one side, in one allocation.
struct Side {
    dtype: Dtype,
    layouts: Vec<Layout>,
}

struct Job {
    name: String,
    call: Call,
    srcs: Side,
    dsts: Side,
}

fn dense(shape: impl AsRef<[usize]>) -> Layout {
    Layout::row_major(shape).expect("a small shape")
}

impl Side {
    /// Tensors that each have memory of their own.
    fn apart(dtype: Dtype, layouts: impl IntoIterator<Item = Layout>) -> Self {
        let placed = layouts.into_iter().scan(0, |start, layout| {
            let placed = layout.with_offset(*start).ok()?;
            *start = placed.span().end.next_multiple_of(ALIGNMENT / dtype.size());
            Some(placed)
        });
        Self { dtype, layouts: placed.collect() }
    }

    fn allocation(&self) -> usize {
        self.layouts.iter().map(|layout| layout.span().end).max().unwrap_or(0) * self.dtype.size()
    }

    /// A repeat counts once.
    fn payload(&self) -> usize {
        let moving = |layout: &Layout| {
            let axes = layout.shape().iter().zip(layout.strides());
            axes.map(|(&extent, &stride)| if stride == 0 { 1 } else { extent }).product::<usize>()
        };
        self.layouts.iter().map(moving).sum::<usize>() * self.dtype.size()
    }
}

pub fn groups() -> Vec<Group> {
    let jobs = jobs().expect("the shapes agree").into_iter();
    vec![Group::of("lists", [jobs.map(|job| Box::new(job) as Box<dyn Workload>).collect()])]
}

fn jobs() -> Result<Vec<Job>> {
    let job =
        |name: &str, call, srcs, dsts| Job { name: format!("lists_{name}"), call, srcs, dsts };
    let one = |dtype, shape: &[usize]| Side::apart(dtype, [dense(shape)]);
    let join = |name, dtype, axis: usize, parts: Vec<Layout>| {
        let mut whole = parts[0].shape().to_vec();
        whole[axis] = parts.iter().map(|part| part.shape()[axis]).sum();
        job(name, Call::Concat(axis), Side::apart(dtype, parts), one(dtype, &whole))
    };
    let columns =
        |rows, widths: &[usize]| widths.iter().map(|&width| dense([rows, width])).collect();
    let rotary = dense([8192, 1, 64]).broadcast([8192, 128, 64])?;
    let mut jobs = vec![
        join("append_token", Bf16, 2, vec![dense([8, 8, 2047, 128]), dense([8, 8, 1, 128])]),
        join("broadcast_join", Bf16, 2, vec![dense([8192, 128, 128]), rotary]),
        join("narrow_blocks", F32, 1, columns(65_536, &WIDTHS.repeat(2))),
        join("three_planes", U8, 3, vec![dense([64, 1080, 1920, 1]); 3]),
        join("vertices", F32, 1, columns(1 << 24, &[3, 3, 2])),
        join("vectors", F32, 0, (0..1000).map(|k| dense([100 + k * 7919 % 9001])).collect()),
    ];
    for tokens in [8, 8192] {
        let heads_first = [32, 8, 8].map(|heads| dense([heads, tokens, 128]).permute([1, 0, 2]));
        let dsts = Side::apart(Bf16, heads_first.into_iter().collect::<Result<Vec<_>, _>>()?);
        jobs.push(job(
            &format!("split_{tokens}"),
            Call::Split(1),
            one(Bf16, &[tokens, 48, 128]),
            dsts,
        ));
    }

    let linear = [[768, 2304], [768, 768], [768, 3072], [3072, 768]];
    let linear = linear.into_iter().flat_map(|[from, to]| [dense([from, to]), dense([to])]);
    let layer = linear.chain(vec![dense([768]); 4]).collect_vec();
    let weights = |dtype| Side::apart(dtype, layer.iter().cycle().take(144).cloned());
    jobs.push(job("weights", Call::Many, weights(F32), weights(Bf16)));

    let (grid, ranges) = (dense([256; 3]), || [0..2, 2..254, 254..256]);
    let boxes =
        iproduct!(ranges(), ranges(), ranges()).map(|(z, y, x)| grid.crop(&Region::new([z, y, x])));
    let halo: Vec<_> = boxes.filter_ok(|part| part.shape().contains(&2)).try_collect()?;
    let packed = Side::apart(F64, halo.iter().map(|part| dense(part.shape())));
    jobs.push(job("halo", Call::Many, Side { dtype: F64, layouts: halo }, packed));

    let (batch, sizes) =
        (dense([64, 3, 500, 500]), (0..64).map(|k| [37, 91].map(|by| 300 + k * by % 201)));
    let images: Vec<_> =
        sizes.clone().map(|[h, w]| dense([h, w, 3]).permute([2, 0, 1])).try_collect()?;
    let corner =
        |(k, [h, w]): (_, [_; 2])| batch.select(0, k)?.crop(&Region::new([0..3, 0..h, 0..w]));
    let corners = Side { dtype: F32, layouts: sizes.enumerate().map(corner).try_collect()? };
    jobs.push(job("images", Call::Many, Side::apart(U8, images), corners));

    let boundaries = [Boundary::Edge, Boundary::Reflect, Boundary::Symmetric, Boundary::Wrap];
    for boundary in [None].into_iter().chain(boundaries.map(Some)) {
        let mode = boundary.map_or("constant".into(), |mode| format!("{mode:?}").to_lowercase());
        let [src, dst] = [224, 230].map(|side| one(F32, &[32, 64, side, side]));
        jobs.push(job(&format!("pad_{mode}"), Call::Pad(boundary), src, dst));
    }
    let windows = || one(Bf16, &[128, 56, 56, 288]);
    jobs.push(job("roll", Call::Roll, windows(), windows()));
    jobs.push(job("fill", Call::Fill, Side::apart(F32, []), one(F32, &[1 << 26])));
    Ok(jobs)
}

impl Job {
    /// The widths of a pad.
    fn before(&self) -> Vec<usize> {
        let extents = self.srcs.layouts[0].shape().iter().zip(self.dsts.layouts[0].shape());
        extents.map(|(inner, outer)| (outer - inner) / 2).collect()
    }

    fn run(
        &self,
        srcs: &[View<'_, Untyped>],
        dsts: &mut [ViewMut<'_, Untyped>],
        on: &dyn Stream,
    ) -> Result<()> {
        let src = || srcs[0].reborrow();
        Ok(match self.call {
            Call::Many => restride::copy_many(srcs, dsts, on),
            Call::Concat(axis) => restride::concat(srcs, dsts[0].reborrow(), axis, on),
            Call::Split(axis) => restride::split(src(), dsts, axis, on),
            Call::Fill => untyped::fill(dsts[0].reborrow(), &VALUE, on),
            Call::Roll => restride::roll(src(), dsts[0].reborrow(), &[3, 3], &[1, 2], on),
            Call::Pad(boundary) => {
                let padding = match boundary {
                    None => Padding::Constant(&VALUE[..]),
                    Some(Boundary::Edge) => Padding::Edge,
                    Some(Boundary::Reflect) => Padding::Reflect,
                    Some(Boundary::Symmetric) => Padding::Symmetric,
                    Some(_) => Padding::Wrap,
                };
                untyped::pad(src(), dsts[0].reborrow(), &self.before(), padding, on)
            }
        }?)
    }

    /// The copies that it stands for. Without a source a copy is of the value.
    fn pairs(&self) -> Result<Vec<(Option<Layout>, Layout)>> {
        let (srcs, dsts) = (self.srcs.layouts.clone(), self.dsts.layouts.clone());
        let paired =
            |srcs: Vec<Layout>, dsts: Vec<Layout>| srcs.into_iter().map(Some).zip(dsts).collect();
        let remapped = |remap: Remap| -> Result<_> {
            Ok(remap
                .pairs(&srcs[0], &dsts[0])?
                .into_iter()
                .map(|[src, dst]| (Some(src), dst))
                .collect())
        };
        Ok(match self.call {
            Call::Many => paired(srcs, dsts),
            Call::Concat(axis) => {
                paired(srcs.clone(), dsts[0].partition(axis, srcs.iter().map(Layout::shape))?)
            }
            Call::Split(axis) => {
                paired(srcs[0].partition(axis, dsts.iter().map(Layout::shape))?, dsts)
            }
            Call::Fill => vec![(None, dsts[0].clone())],
            Call::Roll => remapped(Remap::roll(srcs[0].shape(), &[0, 3, 3, 0])?)?,
            Call::Pad(Some(boundary)) => {
                remapped(Remap::pad(srcs[0].shape(), dsts[0].shape(), &self.before(), boundary)?)?
            }
            Call::Pad(None) => {
                let inside = Region::within(srcs[0].shape(), dsts[0].shape(), &self.before())?;
                vec![(None, dsts[0].clone()), (Some(srcs[0].clone()), dsts[0].crop(&inside)?)]
            }
        })
    }

    /// What a loop of plain copies makes of `input`.
    fn expected(&self, input: &Array<u8>, device: &Device) -> Result<Vec<u8>> {
        let value = Array::from_slice(device, &VALUE)?;
        let mut output = Array::<u8>::zeroed(device, self.dsts.allocation())?;
        for (src, dst) in self.pairs()? {
            let (from, src) = src.map_or_else(|| (&value, dense([])), |src| (input, src));
            let src = View::of_dtype(from.buffer(), self.srcs.dtype, src)?;
            let dst = ViewMut::of_dtype(output.buffer_mut(), self.dsts.dtype, dst)?;
            restride::assign(src, dst, device.stream())?;
        }
        output.memory.read(0..output.len, |bytes| Ok(bytes.to_vec()))
    }
}

impl Workload for Job {
    fn name(&self) -> &str {
        &self.name
    }

    fn measure(&self, device: &Device, policies: &[Policy]) -> Result<Vec<Measurement>> {
        let Self { srcs, dsts, .. } = self;
        let period = (0..100_003).map(|at| noise(at) as u8).collect_vec();
        let mut input = Array::cycled(device, &period, srcs.allocation())?;
        let wanted = self.expected(&input, device)?;
        let place = restride::Target::of(device.stream())?.place();
        let from = std::ptr::with_exposed_provenance(input.memory.address() as usize);

        // Even the large ones could show the host's launches, if not ours then a peer's.
        let bench =
            Bench::new(device, "list", srcs.payload() + dsts.payload())?.always_in_a_graph();
        bench.each(policies, |stream| {
            let mut output = Array::<u8>::zeroed(device, dsts.allocation())?;
            let to = std::ptr::with_exposed_provenance_mut(output.memory.address() as usize);
            // SAFETY: the arrays outlive the views, and only the calls use them until they are read.
            let (read, written) = unsafe {
                (
                    || Buffer::from_raw(place, from, input.len),
                    || BufferMut::from_raw(place, to, output.len),
                )
            };
            let from = srcs
                .layouts
                .iter()
                .map(|layout| View::of_dtype(read(), srcs.dtype, layout.clone()));
            let to = dsts
                .layouts
                .iter()
                .map(|layout| ViewMut::of_dtype(written(), dsts.dtype, layout.clone()));
            let (from, mut to): (Vec<_>, Vec<_>) = (from.try_collect()?, to.try_collect()?);
            let timing = bench.time(|| self.run(&from, &mut to, stream))?;
            Ok((timing, output.starts_with(output.len, &wanted, None)?))
        })
    }
}
