//! A kernel's by-value parameters, written field by field in the order of its C++ struct.

use smallvec::SmallVec;

/// The bytes of a kernel's `Params`. Those of layouts up to rank 8 stay on the stack.
#[derive(Clone, Debug, Default)]
pub(crate) struct Params(SmallVec<[u64; 150]>);

impl Params {
    /// The struct, which is aligned to 8 bytes.
    pub fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(&self.0)
    }

    /// 64-bit fields.
    pub fn wide<const N: usize>(&mut self, fields: [usize; N]) {
        fields.into_iter().for_each(|field| self.0.push(field as u64));
    }

    /// 64-bit fields that the kernel adds modulo 2^64.
    pub fn offsets<const N: usize>(&mut self, fields: [isize; N]) {
        self.wide(fields.map(|field| field as usize));
    }

    /// Two 32-bit fields, modulo 2^32.
    pub fn narrow(&mut self, first: usize, second: usize) {
        self.0.push(u64::from(first as u32) | (second as u64) << 32);
    }

    /// A field of `size` bytes that starts with `bytes`.
    pub fn raw(&mut self, bytes: &[u8], size: usize) {
        let start = self.0.len();
        self.0.resize(start + size.div_ceil(8), 0);
        bytemuck::cast_slice_mut(&mut self.0[start..])[..bytes.len()].copy_from_slice(bytes);
    }

    /// A `Divisor` for dividends of so many bytes.
    pub fn divisor(&mut self, divisor: usize, index_bytes: u8) {
        self.wide::<2>(magic(divisor, index_bytes).into());
    }

    /// An array of `length` entries of `ENTRY_BYTES`, in which `write` fills one for each item.
    pub fn array<const ENTRY_BYTES: usize, T>(
        &mut self,
        length: usize,
        items: impl Iterator<Item = T>,
        mut write: impl FnMut(&mut Self, T),
    ) {
        let end = self.0.len() + length * ENTRY_BYTES / 8;
        items.for_each(|item| write(self, item));
        assert!(self.0.len() <= end, "a kernel was given more dimensions than it was made for");
        self.0.resize(end, 0);
    }
}

/// The multiplier and the shift of a `Divisor`.
pub fn magic(divisor: usize, index_bytes: u8) -> (usize, usize) {
    let shift = divisor.next_power_of_two().ilog2();
    let multiplier = match index_bytes {
        4 => (1_usize << (31 + shift)).div_ceil(divisor),
        _ => (1_u128 << (63 + shift)).div_ceil(divisor as u128) as usize,
    };
    (multiplier, shift as usize)
}

/// The terms of an indexer over a box of `(extent, strides)`, innermost first: for each dimension,
/// the count of the indices inside it, and its strides less the reach of the one before.
pub fn carries<const N: usize>(
    dims: impl Iterator<Item = (usize, [isize; N])>,
) -> impl Iterator<Item = (usize, [isize; N])> {
    dims.scan((1, [0; N]), |(count, reach), (extent, strides)| {
        let term = (*count, std::array::from_fn(|k| strides[k].wrapping_sub(reach[k])));
        (*count, *reach) = (*count * extent, strides.map(|s| s.wrapping_mul(extent as isize)));
        Some(term)
    })
}
