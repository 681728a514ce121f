//! What restride's integration tests share: three machines behind one trait, the CUDA emulator
//! that is one of them, and seeded generators.

pub mod case;
pub mod codes;
pub mod column;
pub mod custom;
pub mod driver;
pub mod emulator;
pub mod machine;
pub mod numbers;
pub mod recipe;
pub mod reference;
pub mod scene;

use std::fmt::Debug;

use quickcheck::{Arbitrary, Gen};

fn setting(name: &str) -> Option<u64> {
    let text = std::env::var(name).ok()?;
    Some(text.parse().unwrap_or_else(|_| panic!("{name} must be a whole number, not {text:?}")))
}

/// The seed of every random test: `RESTRIDE_SEED`, or 1.
pub fn seed() -> u64 {
    setting("RESTRIDE_SEED").unwrap_or(1)
}

/// Tries `property` on `RESTRIDE_CASES` inputs, or on `count`. A failure is shrunk and returned.
pub fn search<A: Arbitrary + Debug>(
    count: u64,
    property: impl Fn(&A) -> Result<(), String>,
) -> Result<(), String> {
    let mut random = Gen::from_size_and_seed(100, seed());
    (0..setting("RESTRIDE_CASES").unwrap_or(count)).try_for_each(|_| {
        let input = A::arbitrary(&mut random);
        let Err(problem) = property(&input) else { return Ok(()) };
        let failures = std::iter::successors(Some((input, problem)), |(input, _)| {
            input
                .shrink()
                .find_map(|smaller| property(&smaller).err().map(|problem| (smaller, problem)))
        });
        let (input, problem) = failures.last().expect("the first failure is there");
        Err(format!("{problem}\nwith RESTRIDE_SEED={}, shrunk to\n{input:?}", seed()))
    })
}

/// Like [`search`], and panics on a failure.
pub fn check<A: Arbitrary + Debug>(count: u64, property: impl Fn(&A) -> Result<(), String>) {
    if let Err(report) = search(count, property) {
        panic!("{report}");
    }
}

/// A generator for the draws that shrinking has no part in.
pub fn rng_from(random: &mut Gen) -> fastrand::Rng {
    fastrand::Rng::with_seed(u64::arbitrary(random))
}

/// Random bytes.
pub fn noise(seed: u64, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

/// Says where two results first differ.
pub fn same<T: PartialEq + Debug>(what: &str, got: &[T], wanted: &[T]) -> Result<(), String> {
    if got == wanted {
        return Ok(());
    }
    let k = got.iter().zip(wanted).take_while(|(got, wanted)| got == wanted).count();
    Err(format!("{what} has {:?} at {k} of {}, not {:?}", got.get(k), got.len(), wanted.get(k)))
}

#[cfg(doctest)]
#[doc = include_str!("../release/0.2.0/programs.md")]
struct SecondRelease;
