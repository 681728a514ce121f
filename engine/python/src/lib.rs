//! The native half of the Python package. The other half gets capsules and streams from frameworks.

mod array;
mod device;
mod error;
mod gpu;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    use std::path::PathBuf;

    use pyo3::prelude::*;
    use restride::{Host, Target};

    use crate::array::{Array, views};
    use crate::device;
    use crate::error::raise;
    #[pymodule_export]
    use crate::gpu::{Pending, copy_on_gpu};

    #[pyfunction]
    fn copy_on_host(py: Python<'_>, src: Array, dst: Array, threaded: bool) -> PyResult<()> {
        let host = if threaded { Host::new() } else { Host::single_threaded() };
        let (src, dst) = views(&src, &dst)?;
        py.detach(|| restride::assign(src, dst, &host)).map_err(raise)
    }

    #[pyfunction]
    fn explain(src: Array, dst: Array, gpu: Option<usize>) -> PyResult<String> {
        let of_gpu =
            |gpu| device::keeping_current(|| Target::of(&device::open(gpu)?.default_stream()));
        let target = gpu.map_or(Ok(Target::host()), of_gpu).map_err(raise)?;
        let (src, dst) = views(&src, &dst)?;
        let explanation = restride::explain(&target, |dry| restride::assign(src, dst, dry));
        Ok(explanation.map_err(raise)?.to_string())
    }

    #[pyfunction]
    fn gpu_of(array: Array) -> PyResult<usize> {
        device::owner_of(array.origin).map_err(raise)
    }

    #[pyfunction]
    fn load_nvrtc(folder: PathBuf) -> bool {
        restride::cuda::load_nvrtc(folder).is_ok()
    }
}
