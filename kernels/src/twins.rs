//! The twins of each kernel, as assertions for a C++ compiler.

use restride_layout::MAX_RANK;

use crate::gpu::blocks::axes::{BlockOperands, BlockParams};
use crate::gpu::blocks::fused::{FusedParams, ScatterOperands, ScatterParams};
use crate::gpu::blocks::tiles::{TileOperands, TileParams};
use crate::gpu::copy::flat::{DenseParams, MemcpyParams, StridedMap, StridedParams};
use crate::gpu::copy::interleave::{InterleaveOperands, InterleaveParams};
use crate::gpu::copy::pieces::{Ends, with_max_rank};
use crate::gpu::copy::simple_transpose::SimpleParams;
use crate::gpu::copy::transpose::{TransposeMap, TransposeParams, grid_rank, map_rank, tile_rank};
use crate::gpu::core::index::with_term;
use crate::gpu::element::factors::FactorOperands;
use crate::gpu::element::scaled::ScaledParams;
use crate::gpu::pieces::batch::{BatchOperands, BatchParams};
use crate::gpu::pieces::gather::GatherParams;
use crate::gpu::pieces::lookup::IndexedEnds;
use crate::gpu::pieces::paged::PagedParams;
use crate::gpu::pieces::repeated::Turns;
use crate::gpu::pieces::table::{
    ListOperands, ListParams, TableOperands, TableParams, with_capacity,
};
use crate::gpu::pieces::winners::{ByMarksParams, ByTileParams, WinnersOperands};
use crate::gpu::routing::{
    GatherSumOperands, GatherSumParams, GroupOperands, GroupParams, RaggedCopyOperands,
    RaggedCopyParams, RaggedOperands, Sequences,
};
use crate::gpu::scan::column_scan::ColumnScanParams;
use crate::gpu::scan::compact::{CompactOperands, CompactParams};
use crate::gpu::scan::decode::{ExpandOperands, ExpandParams, SurveyOperands, SurveyParams};
use crate::gpu::scan::lines::{ScanOperands, ScanParams, with_initial_words};
use crate::gpu::scan::reduce::{ReduceOperands, ReduceParams, runs_bytes};
use crate::gpu::scan::row_scan::RowScanParams;
use crate::instance::{Emitter, Segments};
use crate::kernel::{Copying, Kernel, Mover, Sets, Table, WinnersPass};
use crate::twin::{Leaf, Operands, Twin};

impl Kernel {
    /// C++ that compiles after [`Kernel::source`] only if each field of the kernel's `Operands` and
    /// `Params` has the name, the offset and the size that Rust gives it.
    pub fn twin_assertions(&self) -> String {
        match *self {
            Self::Copy(copy) => copy.twin_assertions(),
            Self::Winners { pass, max_rank, .. } => with_max_rank!(max_rank, N => {
                let operands = [IndexedEnds::NAMES, WinnersOperands::NAMES].concat();
                match pass {
                    WinnersPass::ByTile => of_names::<ByTileParams<N>>(&operands),
                    _ => of_names::<ByMarksParams<N>>(&operands),
                }
            }),
            Self::List { table: Table::InMemory, .. } => of_twins::<TableOperands, TableParams>(),
            Self::List { table: Table::InParams { pieces, shapes }, .. } => {
                with_capacity!((pieces, shapes), P, S => {
                    of_twins::<ListOperands<P>, ListParams<P, S>>()
                }, unreachable!("no list has more room"))
            }
            Self::Interleave(_) => of_twins::<InterleaveOperands, InterleaveParams>(),
            Self::Batch { .. } => of::<BatchOperands, BatchParams>(),
            Self::Compact { emitter: Emitter::Coordinates, .. } => {
                of::<CompactOperands, CompactParams<MAX_RANK>>()
            }
            Self::Compact { .. } => of::<CompactOperands, CompactParams<1>>(),
            Self::Scan { segments: Segments { accumulator, .. }, .. } => {
                let item = accumulator.operator.item;
                with_initial_words!(item, W => of::<ScanOperands, ScanParams<W>>())
                    + &sized("Kernel::Running", accumulator.running_bytes())
            }
            Self::RowScan { segments: Segments { accumulator, .. }, vector, max_rank } => {
                with_initial_words!(accumulator.operator.item, W => {
                    with_max_rank!(max_rank, N => of::<ScanOperands, RowScanParams<N, W>>())
                }) + &sized("Kernel::Running", usize::from(vector) * accumulator.running_bytes())
            }
            Self::ColumnScan {
                segments: Segments { accumulator, .. }, vector, max_rank, ..
            } => {
                with_initial_words!(accumulator.operator.item, W => {
                    with_max_rank!(max_rank, N => of::<ScanOperands, ColumnScanParams<N, W>>())
                }) + &sized("Kernel::Running", usize::from(vector) * accumulator.running_bytes())
            }
            Self::Reduce { accumulator, .. } => {
                let bytes = runs_bytes(accumulator);
                of::<ReduceOperands, ReduceParams>()
                    + &format!("static_assert(sizeof(Kernel::InGrid) <= {bytes});\n")
            }
            Self::Survey { .. } => of::<SurveyOperands, SurveyParams>(),
            Self::Expand { .. } => of::<ExpandOperands, ExpandParams>(),
            Self::Maxima { .. } | Self::MakeScales { .. } | Self::Recode { .. } => {
                of::<BlockOperands, BlockParams>()
            }
            Self::FusedQuantize { scatters: false, .. } => of::<BlockOperands, FusedParams>(),
            Self::FusedQuantize { scatters: true, .. } => {
                of_names::<ScatterParams>(&[BlockOperands::NAMES, ScatterOperands::NAMES].concat())
            }
            Self::BlockTiles { .. } => of::<TileOperands, TileParams>(),
            Self::GatherSum { .. } => of::<GatherSumOperands, GatherSumParams>(),
            Self::GroupBy { .. } => of::<GroupOperands, GroupParams>(),
            Self::RaggedIndex { .. } => of::<RaggedOperands, Sequences>(),
            Self::RaggedCopy { .. } => of::<RaggedCopyOperands, RaggedCopyParams>(),
        }
    }
}

impl Copying {
    fn twin_assertions(&self) -> String {
        if self.sets != Sets::One {
            let inner = Self { sets: Sets::One, ..*self }.twin_assertions();
            let after = "sizeof(Kernel::Inner::Params) + ";
            return inner.replace("Kernel::", "Kernel::Inner::")
                + &fields("Kernel::Params", after, leaves_of::<Turns>());
        }
        match self.mover {
            Mover::Dense { .. } => self.of_mover::<DenseParams, u64>(),
            Mover::SimpleTranspose { .. } => self.of_mover::<SimpleParams, u64>(),
            Mover::Memcpy { max_rank, .. } => {
                with_max_rank!(max_rank, N => self.of_mover::<MemcpyParams<N>, u64>())
            }
            Mover::Strided { index, max_rank, .. } => with_max_rank!(max_rank, N => {
                with_term!(index, T => self.of_mover::<StridedParams<N, T>, StridedMap<N>>())
            }),
            Mover::Gather { index, max_rank, .. } => with_max_rank!(max_rank, N => {
                with_term!(index, T => self.of_mover::<GatherParams<N, T>, StridedMap<N>>())
            }),
            Mover::Transpose { max_rank, .. } => with_max_rank!(max_rank, N => {
                type Params = TransposeParams<{ tile_rank(N) }, { grid_rank(N) }>;
                self.of_mover::<Params, TransposeMap<{ map_rank(N) }>>()
            }),
        }
    }

    fn of_mover<Params: Twin, FactorMap: Twin>(&self) -> String {
        match self.scaler {
            Some(_) => self.of_scaled::<ScaledParams<Params, FactorMap>>(FactorOperands::NAMES),
            None => self.of_scaled::<Params>(&[]),
        }
    }

    fn of_scaled<Params: Twin>(&self, factors: &[&str]) -> String {
        let is_indexed = self.paged.is_some() || self.mover.takes_indices();
        let names = [if is_indexed { IndexedEnds::NAMES } else { Ends::NAMES }, factors].concat();
        match self.paged {
            Some(_) => of_names::<PagedParams<Params>>(&names),
            None => of_names::<Params>(&names),
        }
    }
}

fn of<O: Operands, P: Twin>() -> String {
    of_names::<P>(O::NAMES)
}

fn of_names<P: Twin>(names: &[&str]) -> String {
    let leaf = |(k, name)| Leaf { path: format!(".{name}"), offset: 8 * k, size: 8 };
    let operands = names.iter().enumerate().map(leaf).collect();
    whole("Kernel::Operands", 8 * names.len(), operands) + &of_twin::<P>("Kernel::Params")
}

/// For a kernel whose operands are no fixed slots.
fn of_twins<O: Twin, P: Twin>() -> String {
    of_twin::<O>("Kernel::Operands") + &of_twin::<P>("Kernel::Params")
}

fn of_twin<T: Twin>(name: &str) -> String {
    whole(name, size_of::<T>(), leaves_of::<T>())
}

fn leaves_of<T: Twin>() -> Vec<Leaf> {
    let mut leaves = Vec::new();
    T::leaves(String::new(), 0, &mut leaves);
    leaves
}

fn whole(name: &str, size: usize, leaves: Vec<Leaf>) -> String {
    fields(name, "", leaves) + &sized(name, size)
}

fn sized(name: &str, size: usize) -> String {
    format!("static_assert(sizeof({name}) == {size}, \"{name} differs in size\");\n")
}

/// `after` is put before each offset.
fn fields(name: &str, after: &str, leaves: Vec<Leaf>) -> String {
    let of_leaf = |Leaf { path, offset, size }| {
        let field = &path[1..];
        format!(
            "static_assert(__builtin_offsetof({name}, {field}) == {after}{offset} && \
             sizeof((({name}*)0)->{field}) == {size}, \"{field} differs from its twin\");\n"
        )
    };
    leaves.into_iter().map(of_leaf).collect()
}
