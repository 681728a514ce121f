//! candle's copies, conversions, scans, KV-cache moves, routing and fp8 quantisation, by [`restride`].
//!
//! They run on the CPU, and with the feature `cuda` on the tensor's GPU. Each takes any layout in one
//! pass. None has a gradient, so a tensor that tracks its operations is refused.
//!
//! ```
//! use candle_core::{DType, Device, Tensor};
//! use restride_candle::Restride;
//!
//! let pixels = Tensor::new(&[[1_u8, 2, 3], [4, 5, 6]], &Device::Cpu)?;
//! let planes = pixels.t()?.fast_to_dtype(DType::F32)?;
//! assert_eq!(planes.to_vec2::<f32>()?, [[1.0, 4.0], [2.0, 5.0], [3.0, 6.0]]);
//! # Ok::<(), candle_core::Error>(())
//! ```

mod storage;

use std::cell::Cell;

use candle_core::shape::Dim;
use candle_core::{DType, Result, Tensor, bail};
use restride::untyped::{self, Operation};
use restride::{
    Count, Counter, DequantizeOptions, Groups, Indexing, PadSide, Padding, QuantizeOptions, Scan,
    Skipping, Stream,
};

use self::storage::{Destination, Outcome, Source, write, write_both};

/// The methods for [`Tensor`]. Those named `fast_` do what candle's own do, and their results are
/// contiguous.
///
/// For the moves of a KV cache, a slot counts through the cache's first `axes` axes in row-major
/// order. So with two it is a block and a place in it; pass a cache of another order permuted. Slots
/// have any shape, and are `u32`, `i32` or `i64`. A negative one is padding. One past the end is
/// an error on the CPU, and fails a device-side assertion on a GPU.
pub trait Restride: sealed::Sealed + Sized {
    /// [`Tensor::contiguous`].
    fn fast_contiguous(&self) -> Result<Self>;

    /// [`Tensor::to_dtype`].
    fn fast_to_dtype(&self, dtype: DType) -> Result<Self>;

    /// [`Tensor::cat`], in one launch. The others convert to the first one's dtype.
    fn fast_cat(tensors: &[impl AsRef<Self>], dim: impl Dim) -> Result<Self>;

    /// [`Tensor::pad_with_zeros`].
    fn fast_pad_with_zeros(&self, dim: impl Dim, left: usize, right: usize) -> Result<Self>;

    /// [`Tensor::pad_with_same`].
    fn fast_pad_with_same(&self, dim: impl Dim, left: usize, right: usize) -> Result<Self>;

    /// [`Tensor::cumsum`], for integers too. `f16` and `bf16` add up in `f32`.
    fn fast_cumsum(&self, dim: impl Dim) -> Result<Self>;

    /// Writes `rows` to these slots of this cache, in its dtype. Of two rows for one slot, the last wins.
    fn write_slots(&self, slots: &Self, axes: usize, rows: &Self) -> Result<()>;

    /// The rows at these slots of this cache. Those of padding are zeros.
    fn read_slots(&self, slots: &Self, axes: usize) -> Result<Self>;

    /// Copies slots within this cache. Every read comes before every write.
    fn copy_slots(&self, from: &Self, to: &Self, axes: usize) -> Result<()>;

    /// Codes of `F8E4M3`, and a scale of `f32` for each block, by the rule of [`restride::quantize`].
    /// `block` has an extent for each axis, which may be [`restride::WHOLE_AXIS`].
    fn quantize_fp8(&self, block: &[usize]) -> Result<(Self, Self)>;

    /// These codes, each times the scale of its block.
    fn dequantize_blocks(&self, scales: &Self, block: &[usize], dtype: DType) -> Result<Self>;

    /// The order, the places and the offsets that [`restride::group_by`] gives for these keys, as
    /// `I32`. A negative key is padding.
    fn group_by(&self, groups: usize, align: usize) -> Result<[Self; 3]>;

    /// Weighted sums of these rows: see [`restride::gather_sum`]. A negative entry is padding.
    fn gather_sum(&self, index: &Self, weights: Option<&Self>) -> Result<Self>;

    /// These packed rows as a batch that is padded with zeros: see [`restride::to_padded`].
    fn to_padded(&self, offsets: &Self, length: usize, side: PadSide) -> Result<Self>;

    /// This padded batch as so many packed rows: see [`restride::from_padded`].
    fn to_packed(&self, offsets: &Self, rows: usize, side: PadSide) -> Result<Self>;

    /// The items or rows whose flag is not zero: see [`restride::select_flagged`]. It waits for a GPU.
    fn select_flagged(&self, flags: &Self) -> Result<Self>;

    /// A row of `I64` coordinates for each number that is not zero. It waits for a GPU.
    fn nonzero(&self) -> Result<Self>;
}

mod sealed {
    pub trait Sealed {}

    impl Sealed for super::Tensor {}
}

impl Restride for Tensor {
    fn fast_contiguous(&self) -> Result<Self> {
        self.fast_to_dtype(self.dtype())
    }

    fn fast_to_dtype(&self, dtype: DType) -> Result<Self> {
        if dtype == self.dtype() && self.is_contiguous() {
            return Ok(self.clone());
        }
        made(&[self], self.dims(), dtype, |srcs, dst, on| {
            restride::assign(srcs[0].clone(), dst, on)
        })
    }

    fn fast_cat(tensors: &[impl AsRef<Self>], dim: impl Dim) -> Result<Self> {
        let tensors: Vec<_> = tensors.iter().map(AsRef::as_ref).collect();
        let Some(first) = tensors.first() else { bail!("cat needs at least one tensor") };
        let (axis, mut shape) = (dim.to_index(first.shape(), "cat")?, first.dims().to_vec());
        shape[axis] = tensors.iter().map(|tensor| tensor.dim(axis)).sum::<Result<_>>()?;
        made(&tensors, &shape, first.dtype(), |srcs, dst, on| restride::concat(srcs, dst, axis, on))
    }

    fn fast_pad_with_zeros(&self, dim: impl Dim, left: usize, right: usize) -> Result<Self> {
        padded(self, dim, [left, right], Padding::Constant(&vec![0; self.dtype().size_in_bytes()]))
    }

    fn fast_pad_with_same(&self, dim: impl Dim, left: usize, right: usize) -> Result<Self> {
        padded(self, dim, [left, right], Padding::Edge)
    }

    fn fast_cumsum(&self, dim: impl Dim) -> Result<Self> {
        let axis = dim.to_index(self.shape(), "cumsum")?.into();
        made(&[self], self.dims(), self.dtype(), |srcs, dst, on| {
            untyped::scan(
                (srcs[0].clone(), dst).into(),
                axis,
                Operation::Sum,
                Scan::Inclusive,
                None,
                on,
            )
        })
    }

    fn write_slots(&self, slots: &Self, axes: usize, rows: &Self) -> Result<()> {
        write(&[rows, slots], self, |srcs, cache, on| {
            let slots = Indexing::new().skip_negative(true).dst(srcs[1].clone(), axes);
            restride::convert_indexed(&srcs[..1], &mut [cache], slots, &[], on)
        })
    }

    fn read_slots(&self, slots: &Self, axes: usize) -> Result<Self> {
        let shape = [slots.dims(), after(self, axes)].concat();
        let rows = Self::zeros(shape, self.dtype(), self.device())?;
        write(&[self, slots], &rows, |srcs, rows, on| {
            let slots = Indexing::new().skip_negative(true).src(srcs[1].clone(), axes);
            restride::copy_indexed(&srcs[..1], &mut [rows], slots, on)
        })?;
        Ok(rows)
    }

    fn copy_slots(&self, from: &Self, to: &Self, axes: usize) -> Result<()> {
        write(&[from, to], self, |slots, cache, on| {
            let slots = Indexing::new()
                .skip_negative(true)
                .src(slots[0].clone(), axes)
                .dst(slots[1].clone(), axes);
            restride::copy_indexed_within(&mut [cache], slots, on)
        })
    }

    fn quantize_fp8(&self, block: &[usize]) -> Result<(Self, Self)> {
        let blocks =
            restride::scales_shape(self.dims(), block, false).map_err(candle_core::Error::wrap)?;
        // SAFETY: they are returned only once all of them is written.
        let (codes, scales) = unsafe {
            let codes = Self::empty(self.dims(), DType::F8E4M3, self.device())?;
            (codes, Self::empty(blocks, DType::F32, self.device())?)
        };
        write_both(&[self], [&codes, &scales], |srcs, [codes, scales], on| {
            restride::quantize(srcs[0].clone(), codes, block, scales, QuantizeOptions::new(), on)
        })?;
        Ok((codes, scales))
    }

    fn dequantize_blocks(&self, scales: &Self, block: &[usize], dtype: DType) -> Result<Self> {
        made(&[self, scales], self.dims(), dtype, |srcs, dst, on| {
            restride::dequantize(
                srcs[0].clone(),
                srcs[1].clone(),
                block,
                dst,
                &DequantizeOptions::new(),
                on,
            )
        })
    }

    fn group_by(&self, groups: usize, align: usize) -> Result<[Self; 3]> {
        let keys = self.elem_count();
        let rows = restride::grouped_rows(keys, groups, align).map_err(candle_core::Error::wrap)?;
        // The three share one allocation.
        let all = made(&[self], &[rows + keys + groups + 1], DType::I32, |srcs, all, on| {
            let (order, rest) = all.split_at(0, rows)?;
            let (places, offsets) = rest.split_at(0, keys)?;
            let outputs = Groups { order, places: places.reshape(self.dims())?, offsets };
            let padding = Skipping::new().skip_negative(true);
            restride::group_by(srcs[0].clone(), groups, align, outputs, padding, on)
        })?;
        let places = all.narrow(0, rows, keys)?.reshape(self.dims())?;
        Ok([all.narrow(0, 0, rows)?, places, all.narrow(0, rows + keys, groups + 1)?])
    }

    fn gather_sum(&self, index: &Self, weights: Option<&Self>) -> Result<Self> {
        let shape = [&index.dims()[..index.rank().saturating_sub(1)], after(self, 1)].concat();
        let srcs: Vec<_> = [self, index].into_iter().chain(weights).collect();
        made(&srcs, &shape, self.dtype(), |srcs, dst, on| {
            let (weights, padding) = (srcs.get(2).cloned(), Skipping::new().skip_negative(true));
            restride::gather_sum(srcs[0].clone(), srcs[1].clone(), weights, dst, padding, on)
        })
    }

    fn to_padded(&self, offsets: &Self, length: usize, side: PadSide) -> Result<Self> {
        let shape = [&[offsets.dims1()?.saturating_sub(1), length], after(self, 1)].concat();
        let zero = vec![0; self.dtype().size_in_bytes()];
        made(&[self, offsets], &shape, self.dtype(), |srcs, dst, on| {
            untyped::to_padded(srcs[0].clone(), srcs[1].clone(), dst, &zero, side, on)
        })
    }

    fn to_packed(&self, offsets: &Self, rows: usize, side: PadSide) -> Result<Self> {
        made(
            &[self, offsets],
            &[&[rows], after(self, 2)].concat(),
            self.dtype(),
            |srcs, dst, on| restride::from_padded(srcs[0].clone(), srcs[1].clone(), dst, side, on),
        )
    }

    fn select_flagged(&self, flags: &Self) -> Result<Self> {
        counted(&[self, flags], after(self, flags.rank()), self.dtype(), |srcs, dst, count, on| {
            let flags = untyped::Selection::Flagged(srcs[1].clone());
            untyped::select((srcs[0].clone(), dst).into(), flags, count, on)
        })
    }

    fn nonzero(&self) -> Result<Self> {
        counted(&[self], &[self.rank()], DType::I64, |srcs, dst, count, on| {
            untyped::nonzero(srcs[0].clone(), dst, count, on)
        })
    }
}

/// The extents after the leading axes. The operation refuses a tensor that has too few.
fn after(tensor: &Tensor, axes: usize) -> &[usize] {
    tensor.dims().get(axes..).unwrap_or_default()
}

/// A new tensor with as many rows as `work` counts when it has room for none.
fn counted(
    srcs: &[&Tensor],
    row: &[usize],
    dtype: DType,
    work: impl Fn(&[Source<'_>], Destination<'_>, Counter<'_>, &dyn Stream) -> Outcome,
) -> Result<Tensor> {
    let needed = Cell::new(0);
    let with_room = |rows: usize| {
        made(srcs, &[&[rows], row].concat(), dtype, |srcs, dst, on| {
            let mut count = Count::new(on)?;
            work(srcs, dst, (&mut count).into(), on)?;
            needed.set(match count.get(on) {
                Err(restride::Error::OutputTooShort { needed, .. }) => needed,
                counted => counted?,
            });
            Ok(())
        })
    };
    with_room(0)?;
    with_room(needed.get() as usize)
}

/// A new tensor on the first source's device, of which `work` must write every element.
fn made(
    srcs: &[&Tensor],
    shape: &[usize],
    dtype: DType,
    work: impl Fn(&[Source<'_>], Destination<'_>, &dyn Stream) -> Outcome,
) -> Result<Tensor> {
    restride::Layout::row_major(shape).map_err(candle_core::Error::wrap)?;
    // SAFETY: it is returned only once all of it is written.
    let result = unsafe { Tensor::empty(shape, dtype, srcs[0].device()) }?;
    write(srcs, &result, work).map(|()| result)
}

fn padded(
    tensor: &Tensor,
    dim: impl Dim,
    [left, right]: [usize; 2],
    padding: Padding<&[u8]>,
) -> Result<Tensor> {
    let axis = dim.to_index(tensor.shape(), "pad")?;
    let (mut shape, mut before) = (tensor.dims().to_vec(), vec![0; tensor.rank()]);
    (shape[axis], before[axis]) = (shape[axis].saturating_add(left).saturating_add(right), left);
    made(&[tensor], &shape, tensor.dtype(), |srcs, dst, on| {
        untyped::pad(srcs[0].clone(), dst, &before, padding, on)
    })
}
