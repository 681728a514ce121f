//! Random tensors in shared buffers, for operations that take many views, and a reference that moves
//! one element at a time.

use fastrand::Rng;
use itertools::Itertools;
use quickcheck::{Arbitrary, Gen};
use restride::{Buffer, BufferMut, Dtype, Error, Host, Layout, Place, Policy, Slice, Stream};
use restride::{Tuned, Untyped, View, ViewMut};

use crate::machine::{Block, Machine};
use crate::{noise, same};

/// The seed of a scene.
#[derive(Clone, Copy, Debug)]
pub struct Seed(pub u64);

impl Arbitrary for Seed {
    fn arbitrary(random: &mut Gen) -> Self {
        Self(u64::arbitrary(random))
    }
}

/// What a tensor holds.
#[derive(Clone, Copy, Debug)]
pub struct Element {
    /// Its bytes.
    pub size: usize,
    /// Its type, if it converts.
    pub dtype: Option<Dtype>,
}

/// A layout of one of a scene's buffers.
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "the names say it")]
pub struct Tensor {
    pub buffer: usize,
    pub layout: Layout,
    pub element: Element,
}

impl Tensor {
    /// Other elements of the same buffer.
    pub fn with(&self, layout: Layout) -> Self {
        Self { layout, ..self.clone() }
    }

    fn bytes_of(&self, index: &[usize]) -> std::ops::Range<usize> {
        let steps = index.iter().zip(self.layout.strides()).map(|(&i, stride)| i as isize * stride);
        let start = self.layout.offset().wrapping_add_signed(steps.sum()) * self.element.size;
        start..start + self.element.size
    }
}

/// Every index of a shape.
pub fn indices(shape: &[usize]) -> impl Iterator<Item = Vec<usize>> {
    shape.iter().map(|&extent| 0..extent).multi_cartesian_product()
}

/// Buffers on a machine, and what each should hold in the end.
pub struct Scene<'a> {
    /// The source of all that is drawn.
    pub rng: Rng,
    machine: &'a dyn Machine,
    blocks: Vec<Block>,
    before: Vec<Vec<u8>>,
    wanted: Vec<Vec<u8>>,
    /// Which bytes a call may store to.
    targets: Vec<Vec<bool>>,
}

impl<'a> Scene<'a> {
    /// One without buffers.
    pub fn new(machine: &'a dyn Machine, Seed(seed): Seed) -> Self {
        let (blocks, before, wanted, targets) = Default::default();
        Self { rng: Rng::with_seed(seed), machine, blocks, before, wanted, targets }
    }

    /// One of `choices`.
    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    /// The elements of a source and a destination. Some pairs convert.
    pub fn elements(&mut self) -> [Element; 2] {
        if self.rng.u8(..4) == 0 {
            let dtypes = self.pick(&[[Dtype::F32, Dtype::Bf16], [Dtype::U8, Dtype::F32]]);
            return dtypes.map(|dtype| Element { size: dtype.size(), dtype: Some(dtype) });
        }
        [Element { size: self.pick(&[1, 1, 2, 2, 3, 4, 4, 4, 8, 12, 16]), dtype: None }; 2]
    }

    /// A shape of this rank, with at most about so many elements.
    pub fn shape(&mut self, rank: usize, mut room: usize) -> Vec<usize> {
        let mut draw = |_| {
            let extent = match self.rng.u8(..40) {
                0 => 0,
                1..20 => self.rng.usize(1..=room.min(6)),
                20..28 => 1 << self.rng.u32(..=room.ilog2()),
                _ => self.rng.usize(1..=room),
            };
            room /= extent.max(1);
            extent
        };
        (0..rank).map(&mut draw).collect()
    }

    /// A tensor in a new buffer. It is often dense, and else permuted, cropped, stepped or flipped.
    pub fn tensor(&mut self, shape: &[usize], element: Element) -> Tensor {
        let rng = &mut self.rng;
        let (mut order, rarity) = ((0..shape.len()).collect_vec(), 4 << rng.u32(..5));
        if rng.u8(..rarity) == 0 {
            rng.shuffle(&mut order);
        }
        let mut sometimes =
            |most: usize| if rng.u8(..rarity) == 0 { rng.usize(1..=most) } else { 0 };
        let changes =
            shape.iter().map(|_| [sometimes(3), 1 + sometimes(1), sometimes(1)]).collect_vec();
        let parent = order.iter().map(|&k| changes[k][0] + shape[k] * changes[k][1]).collect_vec();
        let places = (0..shape.len()).map(|k| order.iter().position(|&own| own == k).unwrap());
        let mut layout = Layout::row_major(parent).unwrap().permute(places.collect_vec()).unwrap();
        for (axis, &[skipped, step, flips]) in changes.iter().enumerate() {
            layout = layout.slice(axis, Slice::from(skipped..).step(step as isize)).unwrap();
            layout = if flips == 1 { layout.flip(axis).unwrap() } else { layout };
        }
        Tensor { buffer: self.buffer(layout.span().end * element.size, element), layout, element }
    }

    /// The same, which may repeat along an axis.
    pub fn source(&mut self, shape: &[usize], element: Element) -> Tensor {
        let own = shape.iter().map(|&extent| if self.rng.u8(..12) == 0 { 1 } else { extent });
        let own = own.collect_vec();
        let tensor = self.tensor(&own, element);
        tensor.with(tensor.layout.broadcast(shape).unwrap())
    }

    fn buffer(&mut self, len: usize, element: Element) -> usize {
        let skew = match self.rng.u8(..8) {
            0 if element.dtype.is_none() => self.rng.usize(..64),
            0..3 => self.rng.usize(..8) * element.size,
            _ => 0,
        };
        let bytes = noise(self.rng.u64(..), len);
        self.blocks.push(match self.rng.u8(..40) {
            0 => self.machine.upload_pinned(&bytes, skew),
            _ => self.machine.upload(&bytes, skew),
        });
        self.targets.push(vec![false; len]);
        self.before.push(bytes.clone());
        self.wanted.push(bytes);
        self.blocks.len() - 1
    }

    /// A tensor of any layout that holds these items in row-major order.
    pub fn holding(&mut self, shape: &[usize], element: Element, items: &[Vec<u8>]) -> Tensor {
        let tensor = self.tensor(shape, element);
        let bytes = &mut self.before[tensor.buffer];
        indices(shape)
            .zip_eq(items)
            .for_each(|(index, item)| bytes[tensor.bytes_of(&index)].copy_from_slice(item));
        self.wanted[tensor.buffer] = bytes.clone();
        self.blocks[tensor.buffer] = self.machine.upload(bytes, self.rng.usize(..8) / 7);
        tensor
    }

    /// Changes what an element holds at first. Its tensor must then be [uploaded](Self::upload).
    pub fn set(&mut self, tensor: &Tensor, index: &[usize], bytes: &[u8]) {
        for all in [&mut self.before, &mut self.wanted] {
            all[tensor.buffer][tensor.bytes_of(index)].copy_from_slice(bytes);
        }
    }

    /// Gives the machine a tensor's buffer anew, with its elements aligned.
    pub fn upload(&mut self, tensor: &Tensor) {
        let skew = self.rng.usize(..8) / 7 * tensor.element.size;
        self.blocks[tensor.buffer] = self.machine.upload(&self.before[tensor.buffer], skew);
    }

    /// What an element holds at first.
    pub fn element(&self, tensor: &Tensor, index: &[usize]) -> &[u8] {
        &self.before[tensor.buffer][tensor.bytes_of(index)]
    }

    /// Moves a tensor's buffer into pageable memory.
    pub fn make_pageable(&mut self, tensor: &Tensor) {
        self.blocks[tensor.buffer] = Block::on_host(&self.before[tensor.buffer], 0);
    }

    /// Whether a tensor is in the machine's own memory.
    pub fn is_at_home(&self, tensor: &Tensor) -> bool {
        self.blocks[tensor.buffer].place != Place::Pinned
    }

    /// Wants an element of `dst` to have these bytes.
    pub fn want(&mut self, dst: &Tensor, index: &[usize], bytes: &[u8]) {
        self.wanted[dst.buffer][dst.bytes_of(index)].copy_from_slice(bytes);
        self.targets[dst.buffer][dst.bytes_of(index)].fill(true);
    }

    /// Wants it to have what an element of `src` had at first.
    pub fn want_copy(&mut self, (src, from): (&Tensor, &[usize]), (dst, to): (&Tensor, &[usize])) {
        let mut bytes = self.before[src.buffer][src.bytes_of(from)].to_vec();
        if let Some((from, to)) = src.element.dtype.zip(dst.element.dtype) {
            let (number, scalar) = (bytes, || Layout::row_major([]).unwrap());
            bytes = vec![0; to.size()];
            let src = View::of_dtype(&number, from, scalar()).unwrap();
            let dst = ViewMut::of_dtype(&mut bytes, to, scalar()).unwrap();
            restride::convert(src, dst, None, &Host::new()).unwrap();
        }
        self.want(dst, to, &bytes);
    }

    /// The same for each index of two tensors of one shape.
    pub fn want_all(&mut self, src: &Tensor, dst: &Tensor) {
        indices(dst.layout.shape()).for_each(|index| self.want_copy((src, &index), (dst, &index)));
    }

    /// The view of a tensor.
    pub fn view(&self, Tensor { buffer, layout, element }: &Tensor) -> View<'_, Untyped> {
        let Block { place, start, len, .. } = self.blocks[*buffer];
        // SAFETY: the block owns the bytes, and its machine has one stream.
        let bytes = unsafe { Buffer::from_raw(place, start.cast_const(), len) };
        match element.dtype {
            Some(dtype) => View::of_dtype(bytes, dtype, layout.clone()).unwrap(),
            None => View::untyped(bytes, element.size, layout.clone()).unwrap(),
        }
    }

    /// The same, to write. Only one call may use the views of a scene at a time.
    pub fn view_mut(&self, Tensor { buffer, layout, element }: &Tensor) -> ViewMut<'_, Untyped> {
        let Block { place, start, len, .. } = self.blocks[*buffer];
        // SAFETY: as above.
        let bytes = unsafe { BufferMut::from_raw(place, start, len) };
        match element.dtype {
            Some(dtype) => ViewMut::of_dtype(bytes, dtype, layout.clone()).unwrap(),
            None => ViewMut::untyped(bytes, element.size, layout.clone()).unwrap(),
        }
    }

    /// Makes a call under a random policy, in which small pieces take the ways of large ones. Then
    /// compares every byte of every buffer.
    pub fn check(
        mut self,
        call: impl FnOnce(&Self, &dyn Stream) -> Result<(), Error>,
    ) -> Result<(), String> {
        let settings = [
            self.pick(&["weave_bytes=0", "weave_bytes=0", "weave_bytes=0", ""]),
            self.pick(&["weave_tile_bytes=2000", "weave_tile_bytes=9000", ""]),
            self.pick(&[
                "list_own_bytes=4000",
                "list_realigned_bytes=0",
                "list_launches=0",
                "",
                "",
            ]),
            self.pick(&["cached_bytes=0", "tiny_bytes=0", "narrow_items=0", ""]),
            self.pick(&["indexed_spread_bytes=0,indexed_stretch=1,indexed_least_line_bytes=0,indexed_lines=0", ""]),
            self.pick(&["host_thread_bytes=256", "host_thread_bytes=2048,host_stream_bytes=0", ""]),
            self.pick(&["indexed_lookahead_pairs=0,indexed_tile_pairs=4", "indexed_lookahead_pairs=0,indexed_tiled_pairs=0", "", ""]),
            self.pick(&["indexed_stage_bytes=999,host_indexed_stage_bytes=999,indexed_stage_run=20", ""]),
            self.pick(&["indexed_held_bytes=0", "indexed_held_bytes=2000,indexed_held_run=0", ""]),
            self.pick(&["list_window=2", "", "", ""]),
            self.pick(&["host_small_bytes=0", ""]),
            self.pick(&["quantize_fused_numbers=0", "quantize_threads=32", "", ""]),
            self.pick(&["quantize_tile_percent=0", "quantize_tile_percent=0,quantize_spread_numbers=0", ""]),
            self.pick(&["host_tile_bytes=512", "", ""]),
            self.pick(&["group_warp_keys=32,group_warps=2", "routing_threads=32", ""]),
        ];
        let policy: Policy = settings.join(",").parse().unwrap();
        call(&self, &Tuned::new(self.machine, policy)).map_err(|error| error.to_string())?;
        for (k, block) in self.blocks.iter().enumerate() {
            same(&format!("buffer {k}"), &block.download(), &self.wanted[k])?;
            let stores = self.machine.written(block).unwrap_or_default();
            if stores.iter().zip(&self.targets[k]).any(|(&is_stored, &may_be)| is_stored && !may_be)
            {
                return Err(format!("a gap of buffer {k} was stored to"));
            }
        }
        Ok(())
    }
}
