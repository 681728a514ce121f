//! The twins of each kernel, as assertions for a C++ compiler.

use crate::batch::{BatchOperands, BatchParams};
use crate::copy::flat::{MemcpyParams, StridedParams};
use crate::copy::pieces::{Ends, PagedOperands, PagedParams, with_max_rank};
use crate::copy::transpose::{TransposeParams, grid_rank, tile_rank};
use crate::kernel::{Copier, Kernel};
use crate::sequence::compact::{CompactOperands, CompactParams};
use crate::sequence::decode::{ExpandOperands, ExpandParams, SurveyOperands, SurveyParams};
use crate::sequence::scan::{SMALL_ITEM, ScanOperands, ScanParams};
use crate::sequence::tiles::MAX_ITEM;
use crate::twin::{Leaf, Operands, Twin};

impl Kernel {
    /// C++ that compiles after [`Kernel::source`] only if each field of the kernel's `Operands` and
    /// `Params` has the name, the offset and the size that Rust gives it.
    pub fn twin_assertions(&self) -> String {
        match *self {
            Self::Copy(copier) => of_copier(copier, false),
            Self::Paged { copier, .. } => of_copier(copier, true),
            Self::Batch { .. } => of::<BatchOperands, BatchParams>(),
            Self::Compact { .. } => of::<CompactOperands, CompactParams>(),
            Self::Scan { operator, .. } if usize::from(operator.item) <= SMALL_ITEM => {
                of::<ScanOperands, ScanParams<{ SMALL_ITEM / 8 }>>()
            }
            Self::Scan { .. } => of::<ScanOperands, ScanParams<{ MAX_ITEM / 8 }>>(),
            Self::Survey { .. } => of::<SurveyOperands, SurveyParams>(),
            Self::Expand { .. } => of::<ExpandOperands, ExpandParams>(),
        }
    }
}

fn of_copier(copier: Copier, is_paged: bool) -> String {
    fn of_copy<C: Twin>(is_paged: bool) -> String {
        if is_paged { of::<PagedOperands, PagedParams<C>>() } else { of::<Ends, C>() }
    }
    match copier {
        Copier::Memcpy { max_rank, .. } => {
            with_max_rank!(max_rank, N => of_copy::<MemcpyParams<N>>(is_paged))
        }
        Copier::Strided { max_rank, .. } => {
            with_max_rank!(max_rank, N => of_copy::<StridedParams<N>>(is_paged))
        }
        Copier::Transpose { max_rank, .. } => with_max_rank!(max_rank, N => {
            of_copy::<TransposeParams<{ tile_rank(N) }, { grid_rank(N) }>>(is_paged)
        }),
    }
}

fn of<O: Operands, P: Twin>() -> String {
    let leaf = |(k, name)| Leaf { path: format!(".{name}"), offset: 8 * k, size: 8 };
    let operands = O::NAMES.iter().enumerate().map(leaf).collect();
    let mut params = Vec::new();
    P::leaves(String::new(), 0, &mut params);
    assertions("Kernel::Operands", 8 * O::NAMES.len(), operands)
        + &assertions("Kernel::Params", size_of::<P>(), params)
}

fn assertions(name: &str, size: usize, leaves: Vec<Leaf>) -> String {
    let of_leaf = |Leaf { path, offset, size }| {
        let field = &path[1..];
        format!(
            "static_assert(__builtin_offsetof({name}, {field}) == {offset} && \
             sizeof((({name}*)0)->{field}) == {size}, \"{field} differs from its twin\");\n"
        )
    };
    let whole = format!("static_assert(sizeof({name}) == {size}, \"{name} differs in size\");\n");
    leaves.into_iter().map(of_leaf).chain([whole]).collect()
}
