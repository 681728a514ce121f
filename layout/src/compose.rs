//! Tiling as algebra: divide the index space once, and compose each layout with the parts.

use crate::dim::{ZipDim, merged};
use crate::rank::{PerAxis, PerDim};
use crate::{Layout, LayoutError};

impl Layout {
    /// Cuts an axis into tiles of `length`. Gives the whole tiles, where that axis has become two,
    /// and then the rest: `(10):(3)` by 4 is `(2,4):(12,3)` and `(2):(3)+24`.
    ///
    /// Law: `tiles(.., t, i, ..) == self(.., t * length + i, ..)`, and
    /// `rest(.., i, ..) == self(.., count * length + i, ..)` where there are `count` tiles.
    pub fn divide(&self, axis: usize, length: usize) -> Result<(Self, Self), LayoutError> {
        let count = self.axis(axis)?.0.checked_div(length).ok_or(LayoutError::ZeroStep)?;
        let tiles = self.slice(axis, ..count * length)?.split(axis, [count, length])?;
        Ok((tiles, self.slice(axis, count * length..)?))
    }

    /// The layout that takes `indices` to this one's addresses. Each address of `indices` counts
    /// this layout's elements in row-major order: `(4,6):(10,1)` after `(2,3):(12,2)+1` is
    /// `(2,3):(20,2)+1`.
    ///
    /// Law: `result(i) == self(j)` where `j` is index number `indices(i)`. There is a result for all
    /// that view operations make of the row-major layout of this shape. The error is
    /// [`LayoutError::NoView`] if a step of `indices` carries from one axis into an unrelated one.
    pub fn compose(&self, indices: &Self) -> Result<Self, LayoutError> {
        let (end, len) = (indices.span().end, self.len());
        if end > len {
            return Err(LayoutError::no_such_index(format_args!(
                "there is no element number {number} in a layout of {len}",
                number = end - 1
            )));
        }
        if indices.is_empty() {
            return indices.with_offset(self.offset());
        }
        let runs = self.runs();
        let address_of = |digits: &[i128]| -> i128 {
            digits.iter().zip(&runs).map(|(digit, run)| digit * run.strides[0] as i128).sum()
        };
        let first = digits(&runs, indices.offset());

        // The result is linear if no digit ever leaves its run, so follow the range of each.
        let mut ranges: PerAxis<_> = first.iter().map(|&digit| (digit, digit)).collect();
        let mut strides = PerAxis::new();
        for (extent, stride) in indices.axes() {
            let step = if extent > 1 { stride } else { 0 };
            let second = digits(&runs, indices.offset().wrapping_add_signed(step));
            for (k, (low, high)) in ranges.iter_mut().enumerate() {
                let reach = (second[k] - first[k]) * (extent - 1) as i128;
                (*low, *high) = (*low + reach.min(0), *high + reach.max(0));
            }
            strides.push((address_of(&second) - address_of(&first)) as isize);
        }
        if ranges.iter().zip(&runs).any(|(&(low, high), run)| low < 0 || high >= run.extent as i128)
        {
            let (layout, to) = (self.to_string(), indices.shape().into());
            return Err(LayoutError::NoView { layout, to });
        }
        Self::new(indices.shape(), strides, (self.offset() as i128 + address_of(&first)) as usize)
    }

    /// The dimensions along which addresses go on evenly, innermost first. Strides count elements.
    pub(crate) fn runs(&self) -> PerDim<ZipDim<1>> {
        let axes = self.axes().rev().filter(|_| !self.is_empty());
        merged(axes.map(|(extent, stride)| ZipDim { extent, strides: [stride] }))
    }
}

/// The place of an element in each run.
fn digits(runs: &[ZipDim<1>], mut number: usize) -> PerAxis<i128> {
    let digit = |&ZipDim { extent, .. }: &ZipDim<1>| {
        let place = number % extent;
        number /= extent;
        place as i128
    };
    runs.iter().map(digit).collect()
}
