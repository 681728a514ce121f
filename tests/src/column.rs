//! Random inputs of selects and scans, and the memory around them.

use bytemuck::Pod;
use fastrand::Rng;
use quickcheck::{Arbitrary, Gen};
use restride::{InOut, Layout, Policy, View, ViewMut, in_place};

use crate::machine::{Block, Machine};
use crate::{noise, rng_from, same};

/// The size and kind of an input. All else is drawn from its seed.
#[derive(Clone, Debug)]
pub struct Draw {
    /// The number of items.
    pub len: usize,
    /// The longest run.
    pub longest: usize,
    /// Whether every column is dense and aligned.
    pub tidy: bool,
    /// The policy's settings.
    pub settings: String,
    seed: u64,
}

impl Draw {
    /// Dense columns under the default policy.
    pub fn new(len: usize, longest: usize) -> Self {
        Self { len, longest, tidy: true, settings: String::new(), seed: 0 }
    }

    /// The same, with no more items than this.
    #[must_use]
    pub fn at_most(&self, len: usize) -> Self {
        Self { len: self.len.min(len), ..self.clone() }
    }

    /// The source of everything else.
    pub fn rng(&self) -> Rng {
        Rng::with_seed(self.seed)
    }

    /// The policy.
    pub fn policy(&self) -> Policy {
        self.settings.parse().expect("a policy")
    }

    /// Runs of what `item` makes. Neighbours may happen to be equal.
    pub fn runs<T: Clone>(&self, rng: &mut Rng, mut item: impl FnMut(&mut Rng) -> T) -> Vec<T> {
        let runs =
            std::iter::repeat_with(|| std::iter::repeat_n(item(rng), rng.usize(1..=self.longest)));
        runs.flatten().take(self.len).collect()
    }

    /// `items` in memory.
    pub fn column<T: Pod>(&self, machine: &dyn Machine, rng: &mut Rng, items: &[T]) -> Column<T> {
        let stride: isize =
            if self.tidy { 1 } else { rng.choice([1, 1, 1, 2, -1, -3]).expect("a stride") };
        let offset = items.len().saturating_sub(1) * stride.min(0).unsigned_abs();
        let layout = Layout::new([items.len()], [stride], offset).expect("a layout");
        self.laid_out(machine, rng, layout, items)
    }

    /// `order` has the axes from the outermost in memory. Unless it is tidy, some are padded or flipped.
    pub fn layout(&self, rng: &mut Rng, shape: &[usize], order: &[usize]) -> Layout {
        let (mut strides, mut reach) = (vec![0; shape.len()], 1);
        for &axis in order.iter().rev() {
            let mut sometimes = |value| if !self.tidy && rng.u8(..5) == 0 { value } else { 0 };
            reach += sometimes(1);
            strides[axis] = reach * (1 - sometimes(2));
            reach *= shape[axis].max(1) as isize;
        }
        Layout::strided(shape, strides).expect("a layout")
    }

    /// `items`, which are in row-major order, in memory of this layout.
    pub fn laid_out<T: Pod>(
        &self,
        machine: &dyn Machine,
        rng: &mut Rng,
        layout: Layout,
        items: &[T],
    ) -> Column<T> {
        let skew = if self.tidy {
            0
        } else {
            rng.usize(..32) * rng.choice([1, size_of::<T>()]).expect("a unit") % 64
        };
        let mut memory: Vec<T> =
            bytemuck::pod_collect_to_vec(&noise(rng.u64(..), layout.span().end * size_of::<T>()));
        scatter(&mut memory, &layout, items);
        Column { block: machine.upload(bytemuck::cast_slice(&memory), skew), layout, memory }
    }

    /// An output for `needed` items, which may be longer or too short.
    pub fn output<T: Pod>(&self, machine: &dyn Machine, rng: &mut Rng, needed: usize) -> Column<T> {
        let len = if rng.u8(..4) == 0 { rng.usize(..=needed) } else { needed + rng.usize(..3) };
        self.column(machine, rng, &bytemuck::pod_collect_to_vec(&noise(9, len * size_of::<T>())))
    }

    /// `items`, with an output for `needed` or else to be overwritten.
    pub fn in_out<T: Pod>(
        &self,
        machine: &dyn Machine,
        rng: &mut Rng,
        items: &[T],
        needed: usize,
    ) -> Columns<T> {
        let input = self.column(machine, rng, items);
        Columns(input, rng.bool().then(|| self.output(machine, rng, needed)))
    }
}

impl Arbitrary for Draw {
    fn arbitrary(random: &mut Gen) -> Self {
        let mut rng = rng_from(random);
        let (threads, bytes) =
            rng.choice([(32, 16), (32, 16), (64, 16), (32, 112), (256, 112)]).expect("a shape");
        let (grain, block) = (1 << rng.u32(6..20), 1 << rng.u32(8..18));
        let settings = ["select", "scan", "decode"]
            .map(|op| format!("{op}_threads={threads},{op}_thread_bytes={bytes}"))
            .join(",");
        let as_if_long = "prefetch_bytes=2000,short_bytes=0,one_round_bytes=0,decode_blocks=1";
        let settings =
            format!("{settings},{as_if_long},host_thread_bytes={grain},decode_block_bytes={block}");
        // Around the edge of a warp, a tile or a group of tiles, or anywhere.
        let edge = rng.choice([1, 3, 7]).expect("a factor") << rng.u32(..13);
        let len = if rng.bool() { edge + rng.usize(..3) - 1 } else { rng.usize(..=edge) };
        let longest = rng.choice([1, 2, 3, 16, 300, 5000, usize::MAX]).expect("a length");
        Self { len, longest, tidy: rng.u8(..3) == 0, settings, seed: rng.u64(..) }
    }

    fn shrink(&self) -> Box<dyn Iterator<Item = Self>> {
        let this = self.clone();
        let tidy = (!self.tidy).then(|| Self { tidy: true, ..self.clone() });
        Box::new(
            tidy.into_iter().chain(self.len.shrink().map(move |len| Self { len, ..this.clone() })),
        )
    }
}

/// The address of each index, in row-major order.
pub fn addresses(layout: &Layout) -> Vec<usize> {
    let axes = layout.shape().iter().zip(layout.strides());
    axes.fold(vec![layout.offset()], |starts, (&extent, &stride)| {
        let along =
            |start: usize| (0..extent as isize).map(move |k| start.wrapping_add_signed(k * stride));
        starts.into_iter().flat_map(along).collect()
    })
}

fn scatter<T: Copy>(memory: &mut [T], layout: &Layout, items: &[T]) {
    addresses(layout).into_iter().zip(items).for_each(|(address, &item)| memory[address] = item);
}

/// A view in exactly sized memory, with noise in its gaps.
pub struct Column<T> {
    block: Block,
    layout: Layout,
    memory: Vec<T>,
}

impl<T: Pod> Column<T> {
    /// The column, to read.
    pub fn view(&self) -> View<'_, T> {
        View::new(self.block.buffer(), self.layout.clone()).expect("a view")
    }

    /// The column, to write.
    pub fn view_mut(&mut self) -> ViewMut<'_, T> {
        ViewMut::new(self.block.buffer_mut(), self.layout.clone()).expect("a view")
    }

    /// What it holds now, in row-major order.
    pub fn items(&self) -> Vec<T> {
        let memory = self.block.download::<T>();
        addresses(&self.layout).into_iter().map(|address| memory[address]).collect()
    }

    /// Checks that it starts with the bits of as many of `items` as fit, and that nothing else
    /// changed.
    pub fn holds(&self, what: &str, items: &[T]) -> Result<(), String> {
        let mut wanted = self.memory.clone();
        scatter(&mut wanted, &self.layout, items);
        same(what, &self.block.download::<u8>(), bytemuck::cast_slice(&wanted))
    }
}

/// An input, and an output unless it is its own.
pub struct Columns<T>(pub Column<T>, pub Option<Column<T>>);

impl<T: Pod> Columns<T> {
    /// Both, for a call.
    pub fn in_out(&mut self) -> InOut<'_, T> {
        match &mut self.1 {
            Some(output) => (self.0.view(), output.view_mut()).into(),
            None => in_place(self.0.view_mut()),
        }
    }

    /// See [`Column::holds`].
    pub fn hold(&self, what: &str, items: &[T]) -> Result<(), String> {
        self.1.as_ref().map_or(Ok(()), |_| self.0.holds("the input", &[]))?;
        self.1.as_ref().unwrap_or(&self.0).holds(what, items)
    }
}

/// Gives `call` a count that holds noise, and checks what it leaves there.
pub fn counted(
    machine: &dyn Machine,
    wanted: u64,
    call: impl FnOnce(restride::BufferMut<'_, u64>) -> Result<(), restride::Error>,
) -> Result<(), String> {
    let mut count = machine.upload(&noise(5, 8), 8);
    call(count.buffer_mut()).map_err(|error| error.to_string())?;
    same("the count", &count.download(), &[wanted])
}
