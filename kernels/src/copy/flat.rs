//! The parameters of `memcpy.cuh` and `strided.cuh`, whose threads take items by a flat index.

use restride_layout::{Dim, Pair};

use super::max_rank;
use crate::params::carries;
use crate::{Conversion, Copier, Job, Kernel, Launch, Params, SECTOR, VECTOR, WARP, worst_skew};

/// How the items are shared out.
#[derive(Clone, Copy, Debug)]
pub struct Flat {
    /// The threads of a block.
    pub threads: usize,
    /// The items of a thread.
    pub per_thread: usize,
    /// The most items for which 32-bit indices are used, where they are enough.
    pub narrow_items: usize,
    /// Whether to fetch the destination's partly written sectors early.
    pub prefetch: bool,
}

impl Flat {
    fn index_bytes(self, items: usize) -> u8 {
        if items <= self.narrow_items.min((1 << 31) - self.threads * self.per_thread) {
            4
        } else {
            8
        }
    }

    /// A small copy gets a small block. A page's may be less than a warp, as a team of a larger
    /// one.
    fn launch(self, copier: Copier, items: usize, pair: &Pair) -> Launch {
        let least = if pair.batch().extent > 1 { 1 } else { WARP };
        let threads =
            items.div_ceil(self.per_thread).min(self.threads).next_power_of_two().max(least);
        let blocks = items.div_ceil(threads * self.per_thread);
        Launch { kernel: Kernel::Copy(copier), blocks, threads, shared_bytes: 0 }
    }
}

/// Copies the pair's shared runs, a vector at a time.
pub fn memcpy(pair: &Pair, flat: Flat, job: &mut Job) {
    let ((row_bytes, rows), batch) = (pair.shared_run(), pair.batch());
    let dst_steps = rows.iter().fold(batch.dst, |bits, dim| bits | dim.dst);
    let per_row = (worst_skew(pair.dst_offset(), dst_steps, SECTOR) + row_bytes).div_ceil(VECTOR);
    let vectors = rows.iter().fold(per_row, |vectors, dim| vectors.saturating_mul(dim.extent));
    let shift = (pair.src_offset() ^ pair.dst_offset()) | batch.src | batch.dst;
    let shifts = rows.iter().fold(shift, |bits, dim| bits | (dim.src ^ dim.dst));
    let (index, span) = (flat.index_bytes(vectors), pair.src_span());

    let copier = Copier::Memcpy {
        shifted: shifts % VECTOR as isize != 0,
        index,
        vectors_per_thread: flat.per_thread as u8,
        max_rank: max_rank(rows.len()),
    };
    let params = job.push(flat.launch(copier, vectors, pair));
    params.offsets([pair.src_offset(), pair.dst_offset(), span.start, span.end]);
    params.wide([row_bytes, vectors, per_row]);
    params.divisor(per_row, index);
    params.wide([flat.prefetch.into()]);
    indexer(params, rows, index);
}

/// Copies the pair, an element at a time.
pub fn strided(pair: &Pair, conversion: Option<Conversion>, flat: Flat, job: &mut Job) {
    let words = pair.bytes() / pair.element();
    let index = flat.index_bytes(words);
    let copier = Copier::Strided {
        word: pair.element() as u8,
        cast: conversion.map(|conversion| conversion.cast),
        index,
        words_per_thread: flat.per_thread as u8,
        max_rank: max_rank(pair.dims().len()),
    };
    let params = job.push(flat.launch(copier, words, pair));
    Conversion::write(conversion, params);
    params.offsets([pair.src_offset(), pair.dst_offset()]);
    params.wide([words, flat.prefetch.into()]);
    indexer(params, pair.dims(), index);
}

/// A launch of one thread that copies no words.
pub(super) fn nothing(job: &mut Job) {
    let copier =
        Copier::Strided { word: 1, cast: None, index: 4, words_per_thread: 1, max_rank: 4 };
    let launch = Launch { kernel: Kernel::Copy(copier), blocks: 1, threads: 1, shared_bytes: 0 };
    let params = job.push(launch);
    params.wide([0; 4]);
    indexer(params, &[], 4);
}

fn indexer(params: &mut Params, dims: &[Dim], index_bytes: u8) {
    params.wide([dims.len()]);
    let terms = carries(dims.iter().map(|dim| (dim.extent, [dim.src, dim.dst])));
    params.array::<32, _>(max_rank(dims.len()).into(), terms, |params, (inner_count, carry)| {
        params.divisor(inner_count, index_bytes);
        params.offsets(carry);
    });
}
