//! Repeats a call on PyTorch's tensors without checking and planning it again.
//!
//! A model makes the same calls in each step, on new tensors. The second call with a [`Signature`] is
//! recorded, and later ones replay that.

use std::hash::Hasher;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use rustc_hash::FxHashMap;

use crate::call::{Call, Object};
use crate::recorder::{ORDER, Order, RECORDED, Replay};
use crate::signature::{Few, Signature};

/// Once a function's signatures take more, all are forgotten. That is about a thousand copies.
const KEPT_WORDS: usize = 1 << 15;

struct Known {
    /// `None` for a call that cannot be replayed.
    replays: FxHashMap<Box<[u64]>, Option<Arc<Replay>>>,
    words: usize,
    /// The hashes of some signatures that were met lately. Most that come once never come again.
    met: Box<[u64; 1024]>,
}

/// A function of the native half, which it calls unless it can replay the call.
#[pyclass(frozen)]
pub struct Replaying {
    function: Py<PyAny>,
    known: Mutex<Known>,
}

#[pymethods]
impl Replaying {
    #[new]
    fn new(function: Py<PyAny>) -> Self {
        let known = Known { replays: FxHashMap::default(), words: 0, met: Box::new([0; 1024]) };
        Self { function, known: Mutex::new(known) }
    }

    #[pyo3(signature = (*arguments))]
    fn __call__<'py>(&self, arguments: &Bound<'py, PyTuple>) -> PyResult<Object<'py>> {
        let (py, mut signature, mut tensors) = (arguments.py(), Signature::default(), Few::new());
        let (function, mut call) = (self.function.bind(py), Call::new(py, None)?);
        let spans = signature
            .add_argument(arguments, 0, &mut tensors)
            .and_then(|()| signature.add_tensors(&mut call, &tensors));
        // The function itself words any error.
        let Some(spans) = spans else { return function.call1(arguments) };
        let regions = signature.add_regions(&spans);

        let found = self.known().replays.get(&signature.0[..]).cloned();
        match found {
            Some(Some(replay)) => {
                let starts: Few<_> = regions.iter().map(|region| region.start).collect();
                replay.written.iter().try_for_each(|&k| call.add_written(&tensors[k]))?;
                // SAFETY: the signature says that the regions are like those that were recorded, and the
                // call keeps the tensors' memory.
                call.run(|on| unsafe { replay.recording.replay(&starts, on) })?;
                Ok(py.None().into_bound(py))
            }
            None if self.known().has_met(&signature) => {
                let tensors = tensors.iter().map(|tensor| tensor.as_ptr().addr()).collect();
                self.record(signature, Order { regions: regions.into_vec(), tensors }, arguments)
            }
            _ => function.call1(arguments),
        }
    }
}

impl Replaying {
    /// No Python code runs while it is held.
    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    #[cold]
    fn record<'py>(
        &self,
        signature: Signature,
        order: Order,
        arguments: &Bound<'py, PyTuple>,
    ) -> PyResult<Object<'py>> {
        ORDER.set(Some(order.into()));
        let outcome = self.function.bind(arguments.py()).call1(arguments);
        let (_, replay, result) = (ORDER.take(), RECORDED.take(), outcome?);
        let mut known = self.known();
        if known.words > KEPT_WORDS {
            (known.replays, known.words) = Default::default();
        }
        known.words += signature.0.len();
        known
            .replays
            .insert(signature.0[..].into(), replay.filter(|_| result.is_none()).map(Arc::new));
        Ok(result)
    }
}

impl Known {
    /// From now on it has.
    fn has_met(&mut self, signature: &Signature) -> bool {
        let hash = signature.finish();
        std::mem::replace(&mut self.met[hash as usize % self.met.len()], hash) == hash
    }
}
