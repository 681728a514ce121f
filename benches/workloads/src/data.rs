//! Typed inputs and outputs of workloads, which may be far larger than the host should hold twice.

use std::marker::PhantomData;

use anyhow::Result;
use bytemuck::Pod;
use restride::{Buffer, BufferMut, Layout, View, ViewMut};

use crate::device::{Device, Memory};

/// `len` items of `T` on a device.
pub struct Array<T> {
    pub memory: Memory,
    pub len: usize,
    item: PhantomData<T>,
}

impl<T: Pod> Array<T> {
    pub fn zeroed(device: &Device, len: usize) -> Result<Self> {
        let [memory] = device.allocate([len * size_of::<T>()])?;
        Ok(Self { memory, len, item: PhantomData })
    }

    pub fn from_slice(device: &Device, items: &[T]) -> Result<Self> {
        let mut array = Self::zeroed(device, items.len())?;
        array.memory.upload(bytemuck::cast_slice(items)).map(|()| array)
    }

    /// `pattern`, again and again. It is repeated on the device.
    pub fn cycled(device: &Device, pattern: &[T], len: usize) -> Result<Self> {
        let pattern = Self::from_slice(device, pattern)?;
        let mut array = Self::zeroed(device, len)?;
        let (whole, rest) = (len / pattern.len, len % pattern.len);
        for (shape, offset) in [([whole, pattern.len], 0), ([1, rest], len - rest)] {
            let src = View::new(pattern.buffer(), Layout::row_major([shape[1]])?)?;
            let dst =
                ViewMut::new(array.buffer_mut(), Layout::row_major(shape)?.with_offset(offset)?)?;
            restride::copy(src, dst, device.stream())?;
        }
        Ok(array)
    }

    pub fn bytes(&self) -> usize {
        self.len * size_of::<T>()
    }

    pub fn buffer(&self) -> Buffer<'_, T> {
        self.memory.buffer(0..self.bytes())
    }

    pub fn buffer_mut(&mut self) -> BufferMut<'_, T> {
        self.memory.buffer_mut(0..self.bytes())
    }

    /// All of it, in row-major order.
    pub fn view(&self, shape: &[usize]) -> Result<View<'_, T>> {
        Ok(View::from_shape(self.buffer(), shape)?)
    }

    pub fn view_mut(&mut self, shape: &[usize]) -> Result<ViewMut<'_, T>> {
        Ok(ViewMut::from_shape(self.buffer_mut(), shape)?)
    }

    /// Whether all of it has the bits of `pattern`, again and again.
    pub fn repeats(&self, pattern: &[T]) -> Result<bool> {
        /// Each read of a GPU's memory waits for it, so short patterns are compared many at a time.
        const LEAST_READ: usize = 1 << 20;
        let times = LEAST_READ.div_ceil(size_of_val(pattern).max(1));
        self.starts_with(self.len, &pattern.repeat(times), None)
    }

    /// Whether the first `len` items have the bits of `pattern`, again and again, as `shift`
    /// changes it between rounds.
    pub fn starts_with(
        &self,
        len: usize,
        pattern: &[T],
        shift: Option<&dyn Fn(T) -> T>,
    ) -> Result<bool> {
        let mut wanted = pattern.to_vec();
        for start in (0..len).step_by(pattern.len().max(1)) {
            let bytes: &[u8] = bytemuck::cast_slice(&wanted[..pattern.len().min(len - start)]);
            let first = start * size_of::<T>();
            if !self.memory.read(first..first + bytes.len(), |held| Ok(held == bytes))? {
                return Ok(false);
            }
            shift
                .into_iter()
                .for_each(|shift| wanted.iter_mut().for_each(|item| *item = shift(*item)));
        }
        Ok(true)
    }
}

/// The items of a call that a program makes many of.
pub const FEW: usize = 100_000;

/// A number of items, as names spell it.
pub fn spelled(len: usize) -> String {
    if len.is_power_of_two() { format!("2^{}", len.ilog2()) } else { len.to_string() }
}

/// A small number for each address.
pub fn noise(address: usize) -> i8 {
    ((address as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 57) as i8
}

/// Where the element lies that is at `index` in row-major order.
pub fn address(layout: &Layout, mut index: usize) -> usize {
    let mut address = layout.offset();
    for (&extent, &stride) in layout.shape().iter().zip(layout.strides()).rev() {
        address = address.wrapping_add_signed((index % extent) as isize * stride);
        index /= extent;
    }
    address
}

/// A list of what `$make` gives for each type.
macro_rules! for_types {
    ($make:ident $arguments:tt: $($type:ty),*) => { vec![$($make::<$type> $arguments),*] };
}
pub(crate) use for_types;

/// A type that workloads run on.
pub trait Number: Pod + Send + Sync {
    const NAME: &'static str;

    /// Neighbours, and any two under 128, give different numbers.
    fn from_small(number: i8) -> Self;
}

macro_rules! numbers {
    ($($name:literal $type:ty: $convert:expr),* $(,)?) => {$(
        impl Number for $type {
            const NAME: &str = $name;

            fn from_small(number: i8) -> Self {
                $convert(number)
            }
        }
    )*};
}

numbers! {
    "i8" i8: i8::from,
    "i16" i16: i16::from,
    "i32" i32: i32::from,
    "i64" i64: i64::from,
    "i128" i128: i128::from,
    "u8" u8: |n| n as u8,
    "u16" u16: |n| n as u16,
    "u32" u32: |n| n as u32,
    "u64" u64: |n| n as u64,
    "u128" u128: |n| n as u128,
    "f8e4m3" restride::F8E4M3: |n| restride::F8E4M3::from_f32(f32::from(n)),
    "f16" half::f16: half::f16::from,
    "bf16" half::bf16: half::bf16::from,
    "f32" f32: f32::from,
    "f64" f64: f64::from,
    "f32x2" [f32; 2]: |n| [f32::from(n), -f32::from(n)],
    "f64x2" [f64; 2]: |n| [f64::from(n), -f64::from(n)],
}

/// Runs of random lengths from 1 to `longest`, which fill a period that no tile size divides.
pub struct Runs {
    pub lengths: Vec<usize>,
    pub period: usize,
}

impl Runs {
    pub fn new(longest: usize, len: usize) -> Self {
        let mut rng = fastrand::Rng::with_seed(longest as u64);
        let mut lengths = vec![];
        let mut period = 0;
        // With an even number of runs, the last one's key differs from the first's.
        while period < len.min(3_000_000) || lengths.len() % 2 == 1 {
            lengths.push(rng.usize(1..=longest));
            period += lengths[lengths.len() - 1];
        }
        Self { lengths, period }
    }

    /// The key of each run.
    pub fn keys<T: Number>(&self) -> impl Iterator<Item = T> {
        (0..self.lengths.len()).map(|run| T::from_small((run % 126) as i8))
    }

    /// One period of items.
    pub fn items<T: Number>(&self) -> Vec<T> {
        self.keys()
            .zip(&self.lengths)
            .flat_map(|(key, &length)| std::iter::repeat_n(key, length))
            .collect()
    }

    /// The offset and length of each run of the first `len` items of a period.
    pub fn within(&self, len: usize) -> impl Iterator<Item = (usize, usize)> {
        self.lengths.iter().scan(0, move |end, &length| {
            *end += length;
            (*end - length < len).then(|| (*end - length, length - end.saturating_sub(len)))
        })
    }

    /// How many runs of at least `least` items there are among `len`.
    pub fn count(&self, len: usize, least: usize) -> usize {
        let count = |len| self.within(len).filter(|&(_, length)| length >= least).count();
        len / self.period * count(self.period) + count(len % self.period)
    }
}
