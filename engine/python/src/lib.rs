//! The native half of the Python package: the whole path of a call. The other half has the
//! signatures, and knows the libraries.

mod array;
mod batches;
mod call;
mod copies;
mod element;
mod error;
mod import;
mod indexed;
mod keeper;
mod lists;
mod options;
mod quantize;
mod queue;
mod recorder;
mod replay;
mod reshard;
mod routing;
mod sequences;
mod signature;
mod small;
mod value;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::batches::copy_buffers;
    #[pymodule_export]
    use crate::call::{load_nvrtc, stay_on_one_thread, use_precompiled};
    #[pymodule_export]
    use crate::copies::{
        clear, copy, copy_reshaped, explain, pattern_axes, rearrange, rearranged_shape,
    };
    #[pymodule_export]
    use crate::indexed::copy_indexed;
    #[pymodule_export]
    use crate::keeper::{keep_until_stopped, stop_keeping};
    #[pymodule_export]
    use crate::lists::{concat, copy_many, pad, roll, split};
    #[pymodule_export]
    use crate::quantize::{abs_max, convert_packed, dequantize, quantize};
    #[pymodule_export]
    const MAX_GROUPS: usize = restride::untyped::MAX_GROUPS;
    #[pymodule_export]
    const MAX_PIECES: usize = restride::untyped::MAX_PIECES;
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    #[pymodule_export]
    use crate::replay::Replaying;
    #[pymodule_export]
    use crate::reshard::{Reshard, mesh_boxes};
    #[pymodule_export]
    use crate::routing::{from_padded, gather_sum, group_by, to_padded};
    #[pymodule_export]
    use crate::sequences::{
        non_trivial_runs, nonzero, reduce_by_key, run_length_decode, run_length_encode, scan,
        select_flagged, select_if, select_masked, unique, unique_by_key,
    };
}
