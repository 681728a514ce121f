//! The plans that some calls have run, with their slots tied to regions of memory.

use std::cell::RefCell;
use std::ops::Range;

use restride_kernels::Binding;
use smallvec::SmallVec;

use super::run::Runner;
use crate::base::error::Error;
use crate::base::place::Place;
use crate::plan::steps::Plan;

/// What some calls have run, to be run again on other memory with no checks and no planning.
///
/// This is for bindings, whose callers repeat the same call on new arrays. All of the calls' views
/// lie in some *regions*: ranges of addresses that do not overlap. Views that
/// overlap each other are in one region.
///
/// ```
/// use restride::{Host, untyped::Recording};
///
/// let region = |bytes: &[u8; 64]| bytes.as_ptr().addr()..bytes.as_ptr().addr() + 64;
/// let (mut first, mut second) = ([0; 64], [0; 64]);
/// let (before, after) = ([region(&first)], [region(&second)]);
/// let fill = |on: &dyn restride::Stream| restride::fill((&mut first).into(), 7_u8, on);
/// let recording = Recording::of(&before, &Host::new(), fill)?.expect("it is in the region");
/// if after[0].start % Recording::ALIGNMENT == before[0].start % Recording::ALIGNMENT {
///     // SAFETY: the array is as long as the first, is aligned alike, and is not in use.
///     unsafe { recording.replay(&[second.as_mut_ptr().expose_provenance()], &Host::new())? };
///     assert_eq!(second, first);
/// }
/// # Ok::<(), restride::Error>(())
/// ```
#[derive(Debug)]
pub struct Recording {
    place: Place,
    runs: Vec<Run>,
}

#[derive(Debug)]
struct Run {
    plan: Plan,
    /// For each slot its region, and a binding whose address counts from the start of that.
    slots: Vec<(usize, Binding)>,
}

/// Takes down the plans that run on a backend.
pub struct Recorder<'a> {
    regions: &'a [Range<usize>],
    /// `None` once something has run that cannot be replayed.
    runs: RefCell<Option<Vec<Run>>>,
}

impl<'a> Recorder<'a> {
    pub fn new(regions: &'a [Range<usize>]) -> Self {
        Self { regions, runs: RefCell::new(Some(Vec::new())) }
    }

    /// `is_self_contained` says that the run needed nothing but its plan and its bindings.
    #[cold]
    pub fn add(&self, plan: &Plan, bindings: &[Binding], is_self_contained: bool) {
        let within_its_region = |binding: &Binding| {
            let address = binding.address as usize;
            let place = self.regions.iter().position(|region| region.contains(&address))?;
            let offset = address - self.regions[place].start;
            Some((place, Binding { address: offset as u64, ..*binding }))
        };
        let slots = bindings.iter().map(within_its_region).collect::<Option<_>>();
        let mut runs = self.runs.borrow_mut();
        match (runs.as_mut(), slots) {
            (Some(runs), Some(slots)) if is_self_contained => {
                runs.push(Run { plan: plan.clone(), slots })
            }
            _ => *runs = None,
        }
    }

    pub fn finish(self, place: Place) -> Option<Recording> {
        Some(Recording { place, runs: self.runs.into_inner()? })
    }
}

impl Recording {
    /// # Safety
    ///
    /// See [`Recording::replay`].
    #[inline]
    pub(crate) unsafe fn run(
        &self,
        starts: &[usize],
        place: Place,
        runner: Runner<'_>,
    ) -> Result<(), Error> {
        assert_eq!(self.place, place, "a recording is replayed where it was made");
        self.runs.iter().try_for_each(|Run { plan, slots }| {
            let moved = |&(region, binding): &(usize, Binding)| Binding {
                address: starts[region] as u64 + binding.address,
                ..binding
            };
            let bindings: SmallVec<[Binding; 8]> = slots.iter().map(moved).collect();
            // SAFETY: the caller's promise carries over.
            unsafe { runner.run_at(plan, &bindings) }
        })
    }
}
