//! A user's own item and functions. Each fails hard on anything that was not in its input.

use bytemuck::{Pod, Zeroable};
use fastrand::Rng;
use restride::functions::{Equality, Operator, Predicate};

/// `x -> scale * x + shift`, modulo 2^32.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Affine {
    scale: u32,
    shift: u32,
    seal: u32,
}

impl Affine {
    /// One that forgets nothing: its scale is odd.
    pub fn random(rng: &mut Rng) -> Self {
        Self::new(rng.u32(..) | 1, rng.u32(..))
    }

    fn new(scale: u32, shift: u32) -> Self {
        Self { scale, shift, seal: scale ^ shift ^ 0x5ea1 }
    }

    fn checked(self) -> Self {
        assert_eq!(self, Self::new(self.scale, self.shift), "a function was given a stray item");
        self
    }
}

macro_rules! with_affine {
    ($function:literal) => {
        concat!(
            "struct Affine { u32 scale, shift, seal; };
             inline Affine checked(Affine a) {
               if (a.seal != (a.scale ^ a.shift ^ 0x5ea1)) store_relaxed(8, 0);
               return a;
             }",
            $function
        )
    };
}

/// Composition, which does not commute.
pub struct Then;

// SAFETY: the stray store is a fault that only a failing test makes.
unsafe impl Operator<Affine> for Then {
    const CUDA: &str = with_affine!(
        "struct Function {
           Affine operator()(const Affine& a, const Affine& b) const {
             const u32 scale = checked(b).scale * checked(a).scale;
             const u32 shift = b.scale * a.shift + b.shift;
             return {scale, shift, scale ^ shift ^ 0x5ea1};
           }
         };"
    );

    fn combine(&self, a: Affine, b: Affine) -> Affine {
        let (a, b) = (a.checked(), b.checked());
        Affine::new(
            b.scale.wrapping_mul(a.scale),
            b.scale.wrapping_mul(a.shift).wrapping_add(b.shift),
        )
    }
}

/// Continues a run while the shift falls by no more than this: neither symmetric nor transitive.
#[derive(Clone, Copy)]
pub struct FallsAtMost(pub u32);

// SAFETY: as for `Then`.
unsafe impl Equality<Affine> for FallsAtMost {
    const CUDA: &str = with_affine!(
        "struct Function {
           u32 most;
           bool operator()(Affine a, Affine b) const {
             return checked(a).shift - checked(b).shift <= most;
           }
         };"
    );

    fn equal(&self, a: Affine, b: Affine) -> bool {
        a.checked().shift.wrapping_sub(b.checked().shift) <= self.0
    }

    fn captures(&self) -> &[u8] {
        bytemuck::bytes_of(&self.0)
    }
}

/// Passes an even shift.
pub struct IsEven;

// SAFETY: as for `Then`.
unsafe impl Predicate<Affine> for IsEven {
    const CUDA: &str = with_affine!(
        "struct Function { bool operator()(Affine a) const { return checked(a).shift % 2 == 0; } };"
    );

    fn passes(&self, item: Affine) -> bool {
        item.checked().shift.is_multiple_of(2)
    }
}
