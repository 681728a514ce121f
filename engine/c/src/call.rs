//! One call: takes in its tensors, and finds where it runs.

use std::ffi::c_void;

use dlpark::ffi::DLTensor;
use restride::{Error, Host, Place, Stream, Target, untyped};
use restride_foreign::gpu::{Gpu, keeping_current};
use restride_foreign::tensor::TensorList;

use crate::status::{Failure, RestrideStatus, guarded};
use crate::tensor::{Tensor, check_types, items};

/// What a `cudaStream_t` points to.
#[expect(non_camel_case_types, reason = "it is CUDA's name")]
pub struct CUstream_st;

/// The first tensor on a GPU decides where it runs, so destinations are taken first.
pub struct Call {
    stream: *mut CUstream_st,
    gpu: Option<usize>,
}

/// The body of a function of the library.
///
/// # Safety
///
/// The stream, and every pointer that `body` gives to the call, must be null or valid.
#[inline]
pub unsafe fn call(
    stream: *mut CUstream_st,
    body: impl FnOnce(&mut Call) -> Result<(), Failure>,
) -> RestrideStatus {
    guarded(|| body(&mut Call { stream, gpu: None }))
}

impl Call {
    pub fn tensor(&mut self, name: &str, tensor: Option<&DLTensor>) -> Result<Tensor, Failure> {
        // SAFETY: see `call`.
        let tensor = unsafe { Tensor::new(name, tensor) }?;
        if let Place::Gpu(gpu) = tensor.place() {
            self.gpu.get_or_insert(gpu);
        }
        Ok(tensor)
    }

    pub fn optional(
        &mut self,
        name: &str,
        tensor: Option<&DLTensor>,
    ) -> Result<Option<Tensor>, Failure> {
        tensor.map(|_| self.tensor(name, tensor)).transpose()
    }

    /// A destination and its source, whose types must be the same or convert.
    pub fn pair(
        &mut self,
        src: Option<&DLTensor>,
        dst: Option<&DLTensor>,
    ) -> Result<(Tensor, Tensor), Failure> {
        let (dst, src) = (self.tensor("the destination", dst)?, self.tensor("the source", src)?);
        src.check_suits(&dst).map(|()| (src, dst))
    }

    /// `check` is shown each tensor with its position.
    pub fn tensors(
        &mut self,
        name: &str,
        (start, count): (*const DLTensor, usize),
        check: impl Fn(usize, &Tensor) -> Result<(), Failure>,
    ) -> Result<TensorList<'static>, Failure> {
        untyped::check_pieces(count)?;
        let mut list = TensorList::default();
        for (k, tensor) in self.items(name, start, count)?.iter().enumerate() {
            let checked = self.tensor(name, Some(tensor)).and_then(|it| check(k, &it).map(|()| it));
            list.push(checked.map_err(|it| it.of_piece(k))?.raw)?;
        }
        Ok(list)
    }

    /// Sources and their destinations, whose types must be the same or convert.
    pub fn pairs(
        &mut self,
        [srcs, dsts]: [*const DLTensor; 2],
        count: usize,
    ) -> Result<[TensorList<'static>; 2], Failure> {
        let to = self.tensors("dsts", (dsts, count), |_, _| Ok(()))?;
        let dsts = self.items("dsts", dsts, count)?;
        let from =
            self.tensors("srcs", (srcs, count), |k, src| check_types(src.named, dsts[k].dtype))?;
        Ok([from, to])
    }

    /// An array on the host.
    pub fn items<'a, T>(
        &self,
        name: &str,
        start: *const T,
        count: usize,
    ) -> Result<&'a [T], Failure> {
        // SAFETY: see `call`.
        unsafe { items(name, start, count) }
    }

    /// The bytes of one element of a tensor.
    pub fn value<'a>(&self, value: *const c_void, like: &Tensor) -> Result<&'a [u8], Failure> {
        self.items("the value", value.cast(), like.element())
    }

    #[inline]
    pub fn run(&self, work: impl FnOnce(&dyn Stream) -> Result<(), Error>) -> Result<(), Failure> {
        match self.gpu {
            Some(gpu) => Ok(keeping_current(|| {
                work(&Gpu::open(gpu)?.stream(self.stream.expose_provenance()))
            })?),
            None if self.stream.is_null() => Ok(work(&Host::new())?),
            None => Err(Failure::invalid("a stream was given, but no tensor is on a GPU")),
        }
    }

    /// Says how `work` would run.
    pub fn explain(
        &self,
        work: impl FnOnce(&dyn Stream) -> Result<(), Error>,
    ) -> Result<String, Failure> {
        let mut text = String::new();
        self.run(|on| restride::explain(&Target::of(on)?, work).map(|it| text = it.to_string()))?;
        Ok(text)
    }
}
