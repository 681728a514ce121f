//! Which kernels to compile ahead: those of a case file, and the common ones.
//!
//! The common kernels are chosen by class, and not from any file. Each class of calls is drawn many times
//! and planned, and the kernels that it needs most often are kept.

mod classes;
mod draw;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, Result};
use itertools::Itertools;
use rayon::prelude::*;
use restride::{Buffer, BufferMut, Error, Place, Stream, Target};

use self::classes::Class;
use self::draw::Draw;
use crate::case::Case;

/// The calls that are drawn from each class.
const DRAWS: u64 = 4000;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Kernel {
    /// The template with its arguments. Those of two functions may have one name.
    pub name: String,
    pub source: String,
}

/// The policies of other GPUs choose among the same kernels.
fn launched_by(call: impl FnOnce(&dyn Stream) -> Result<(), Error>) -> Result<Vec<Kernel>, Error> {
    let plan = restride::explain(&Target::h100(), call)?;
    let launches = plan.steps().iter().filter_map(|step| step.geometry());
    Ok(launches
        .map(|launch| Kernel { name: launch.instance, source: launch.source })
        .unique()
        .collect())
}

fn of_case(case: &Case) -> Result<Vec<Kernel>> {
    let (gpu, len) = (Place::Gpu(0), 1 << 61);
    let [from, to] =
        [0, 1].map(|k| std::ptr::without_provenance_mut((1 + k) * len + case.skews[k]));
    // SAFETY: the call is only explained.
    let (from, to) =
        unsafe { (Buffer::from_raw(gpu, from, len), BufferMut::from_raw(gpu, to, len)) };
    launched_by(|on| case.copy_between(from, to, on))
        .with_context(|| format!("case {:?}", case.name))
}

pub fn of_file(path: &Path) -> Result<BTreeSet<Kernel>> {
    crate::cases::of_file(path)?.iter().map(of_case).flatten_ok().collect()
}

pub fn common() -> Result<BTreeSet<Kernel>> {
    let each: Vec<_> = classes::all().par_iter().map(most_used).collect::<Result<_>>()?;
    Ok(each.into_iter().flatten().collect())
}

/// The fewest kernels that make up the class's share of its launches.
fn most_used(class: &Class) -> Result<Vec<Kernel>> {
    let mut uses = BTreeMap::<Kernel, usize>::new();
    for seed in 0..DRAWS {
        let kernels = launched_by(|on| (class.call)(&mut Draw::new(seed, class.dtypes), on));
        for kernel in kernels.with_context(|| format!("{} of {:?}", class.name, class.dtypes))? {
            *uses.entry(kernel).or_default() += 1;
        }
    }
    let mut wanted = class.share * uses.values().sum::<usize>() as f64;
    let by_use = uses.into_iter().sorted_by_key(|&(_, count)| std::cmp::Reverse(count));
    let kept = by_use.take_while_inclusive(|&(_, count)| {
        wanted -= count as f64;
        wanted > 0.0
    });
    Ok(kept.map(|(kernel, _)| kernel).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_common_kernels_are_few_and_serve_the_copies_of_real_models() {
        let common = common().unwrap();
        let traced = Path::new(env!("CARGO_MANIFEST_DIR")).join("../cases/traced.jsonl");
        let cases = crate::cases::of_file(&traced).unwrap();
        let is_served = |case: &&Case| of_case(case).unwrap().iter().all(|it| common.contains(it));
        let served = cases.iter().filter(is_served).count();
        assert!(served * 100 >= cases.len() * 95, "{served} of {}", cases.len());
        assert!(common.len() <= 700, "{}", common.len());
    }
}
