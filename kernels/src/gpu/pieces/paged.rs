//! The twins of `paged.cuh`, which runs a copy kernel once for each pair of rows.

use restride_layout::{Dimension, ZipDim};

use super::lookup::{ENTRIES, Indices, Lookups, ROWS};
use crate::gpu::copy::pieces::{Pieces, ThreadGroups};
use crate::gpu::core::index::{Divisor, Indexer};
use crate::gpu::element::factors::FactorOffsets;
use crate::hardware::WARP;
use crate::kernel::{Copying, Kernel};
use crate::launch::{Launch, Params};
use crate::twin::{Twin, twins};

twins! {
    pub(crate) struct PagedParams for C {
        copy: C,
        lookups: Lookups,
        entries: Indexer<{ Indices::MAX_DIMS }>,
        rows: Indexer<{ Indices::MAX_DIMS }>,
        pairs: u64,
        thread_groups_per_pair: u64,
        to_pair: Divisor,
        log_thread_group_size: u64,
        factor_carries: [FactorOffsets; Indices::MAX_DIMS],
    }
}

impl Pieces<'_> {
    /// The launch in which `thread_groups` copy each pair of rows, by these parameters of their kernel.
    #[inline(never)]
    pub(crate) fn launch_paged<C: Twin>(
        &self,
        indices: &Indices,
        thread_groups: ThreadGroups,
        copy: &C,
        params: &mut Params,
    ) -> Launch {
        let ThreadGroups { kernel, count, size, shared_bytes } = thread_groups;
        debug_assert!(size.is_power_of_two());
        // Thread groups that use shared memory cannot share a block.
        let threads = if shared_bytes > 0 { size } else { size.max(self.page_threads).max(WARP) };
        let dims = || indices.dims.iter().map(|&dim| ZipDim { extent: dim.extent.max(1), ..dim });
        Launch {
            kernel: Kernel::Copy(Copying { paged: Some(indices.duplicates), ..kernel }),
            blocks: indices.pairs().saturating_mul(count).div_ceil(threads / size).max(1),
            threads,
            shared_bytes,
            operands: self.operands(kernel),
            params: params.push(&PagedParams {
                copy: *copy,
                lookups: Lookups::new(indices),
                entries: Indexer::new(dims().map(|dim| dim.of(ENTRIES)), 8),
                rows: Indexer::new(dims().map(|dim| dim.of(ROWS)), 8),
                pairs: indices.pairs() as u64,
                thread_groups_per_pair: count as u64,
                to_pair: Divisor::new(count, 8),
                log_thread_group_size: size.ilog2().into(),
                factor_carries: FactorOffsets::carries(dims()),
            }),
        }
    }
}
