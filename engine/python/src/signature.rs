//! All that the checks and the plan of a call on PyTorch's tensors depend on.

use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::Range;

use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};
use restride::untyped::Recording;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use crate::call::{Call, Object};
use crate::element::Element;
use crate::import::Way;

/// A longer call has no signature.
const MOST_WORDS: usize = 1 << 13;
/// The arguments of the native functions are no deeper.
const MOST_DEPTH: usize = 4;

pub type Few<T> = SmallVec<[T; 4]>;

/// The arguments, with each tensor's shape, strides, dtype, device and alignment, and how the tensors
/// overlap.
#[derive(Default)]
pub struct Signature(pub SmallVec<[u64; 96]>);

/// What a word of a signature starts.
enum Tag {
    None,
    Bool,
    Int,
    Float,
    Text,
    Tuple,
    List,
    Dict,
    Tensor,
}

impl Signature {
    fn add(&mut self, tag: Tag, word: u64) {
        self.0.push(tag as u64);
        self.0.push(word);
    }

    /// Adds an argument, and lists its tensors. `None` for an argument of any other type.
    pub fn add_argument<'py>(
        &mut self,
        argument: &Object<'py>,
        depth: usize,
        tensors: &mut Few<Object<'py>>,
    ) -> Option<()> {
        if depth > MOST_DEPTH || self.0.len() > MOST_WORDS {
            return None;
        }
        if argument.is_none() {
            self.add(Tag::None, 0);
        } else if let Ok(tuple) = argument.cast_exact::<PyTuple>() {
            self.add(Tag::Tuple, tuple.len() as u64);
            tuple.iter_borrowed().try_for_each(|it| self.add_argument(&it, depth + 1, tensors))?;
        } else if let Ok(list) = argument.cast_exact::<PyList>() {
            self.add(Tag::List, list.len() as u64);
            list.iter().try_for_each(|item| self.add_argument(&item, depth + 1, tensors))?;
        } else if let Ok(number) = argument.cast_exact::<PyInt>() {
            self.add(Tag::Int, number.extract::<i64>().ok()? as u64);
        } else if let Ok(truth) = argument.cast_exact::<PyBool>() {
            self.add(Tag::Bool, truth.is_true().into());
        } else if let Ok(number) = argument.cast_exact::<PyFloat>() {
            self.add(Tag::Float, number.value().to_bits());
        } else if let Ok(text) = argument.cast_exact::<PyString>() {
            let text = text.to_str().ok()?;
            self.add(Tag::Text, text.len() as u64);
            self.write(text.as_bytes());
        } else if let Ok(dict) = argument.cast_exact::<PyDict>() {
            self.add(Tag::Dict, dict.len() as u64);
            let mut items = dict.iter().flat_map(<[_; 2]>::from);
            items.try_for_each(|item| self.add_argument(&item, depth + 1, tensors))?;
        } else if Way::of(argument).ok()? == Way::Torch {
            self.add(Tag::Tensor, 0);
            tensors.push(argument.clone());
        } else {
            return None;
        }
        Some(())
    }

    /// Imports the tensors and adds them. Gives the bytes that each spans.
    pub fn add_tensors<'py>(
        &mut self,
        call: &mut Call<'py>,
        tensors: &[Object<'py>],
    ) -> Option<Few<Range<usize>>> {
        let mut spans = Few::with_capacity(tensors.len());
        for tensor in tensors {
            let array = call.import(Way::Torch, tensor, false).ok()?;
            let (Element::Named(dtype, size), false) = (&array.element, array.shape.contains(&0))
            else {
                return None;
            };
            let codes = u64::from(dtype.code.0) << 32
                | u64::from(dtype.bits) << 16
                | u64::from(dtype.lanes);
            (codes, size, array.place, array.shape.len()).hash(self);
            for (&extent, &stride) in array.shape.iter().zip(&array.strides) {
                self.0.push(extent as u64);
                self.0.push(stride as u64);
            }
            spans.push(array.span());
        }
        // Whether the host's memory is pinned would have to be a part of the signature too.
        (!call.crosses_the_bus() && self.0.len() <= MOST_WORDS).then_some(spans)
    }

    /// Joins the spans that overlap into regions, and adds where each lies: for the lowest of a region
    /// its alignment, and for the others their distance from that one. The regions come in the order of
    /// those lowest spans' arguments, which is the same for each call of the signature.
    pub fn add_regions(&mut self, spans: &[Range<usize>]) -> Few<Range<usize>> {
        let mut rising: Few<usize> = (0..spans.len()).collect();
        rising.sort_unstable_by_key(|&k| (spans[k].start, k));
        // For each span the lowest of its region, and for those the end of the region.
        let (mut lowests, mut ends) = (rising.clone(), Few::from_elem(0, spans.len()));
        let mut lowest = rising.first().copied().unwrap_or(0);
        for k in rising {
            if spans[k].start >= ends[lowest] {
                lowest = k;
            }
            (lowests[k], ends[lowest]) = (lowest, ends[lowest].max(spans[k].end));
        }
        let mut regions = Few::new();
        for (k, (span, lowest)) in spans.iter().zip(lowests).enumerate() {
            if lowest == k {
                regions.push(span.start..ends[k]);
                (lowest, span.start % Recording::ALIGNMENT).hash(self);
            } else {
                (lowest, span.start - spans[lowest].start).hash(self);
            }
        }
        regions
    }
}

/// Takes each value as whole words, so that it tells all apart.
impl Hasher for Signature {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        for chunk in bytes.chunks(size_of::<u64>()) {
            let mut word = [0; size_of::<u64>()];
            word[..chunk.len()].copy_from_slice(chunk);
            self.0.push(u64::from_ne_bytes(word));
        }
    }

    fn finish(&self) -> u64 {
        FxBuildHasher.hash_one(&self.0[..])
    }
}
