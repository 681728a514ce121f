//! Plans that are kept, each under all that it depends on.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::base::target::Target;
use crate::plan::steps::{Plan, Request};

#[derive(Clone, Debug)]
pub struct Kept {
    pub target: Target,
    /// In the order of their calls.
    pub plans: Vec<Plan>,
    /// Each plan's place, by its request's [`Signature`].
    places: FxHashMap<Box<[u8]>, usize>,
}

impl Kept {
    pub fn new(target: Target) -> Self {
        Self { target, plans: Vec::new(), places: FxHashMap::default() }
    }

    #[inline(never)]
    pub fn add(&mut self, request: &impl Request, plan: &Plan) {
        self.places.insert(Signature::of(request).0[..].into(), self.plans.len());
        self.plans.push(plan.clone());
    }

    #[inline(never)]
    pub fn find(&self, request: &impl Request) -> Option<&Plan> {
        self.places.get(&Signature::of(request).0[..]).map(|&place| &self.plans[place])
    }
}

/// Every byte that a request feeds a hasher. Unlike a hash, that tells all requests apart.
struct Signature(SmallVec<[u8; 1024]>);

impl Signature {
    fn of<R: Request>(request: &R) -> Self {
        let mut signature = Self(SmallVec::new());
        (R::NAME, request).hash(&mut signature);
        signature
    }
}

impl Hasher for Signature {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        unreachable!("a signature is compared whole")
    }
}
