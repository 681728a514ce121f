//! A lane as an array.

use super::vector::{LANE, Lane, Task, Vector};

#[inline(never)]
pub unsafe fn run(task: impl Task) {
    // SAFETY: the caller's promise carries over.
    unsafe { task.run::<[u8; LANE]>() }
}

#[expect(unsafe_op_in_unsafe_fn, reason = "the trait states the one condition")]
impl Vector for [u8; LANE] {
    const LANES: usize = 1;
    type Lane = Self;

    #[inline(always)]
    unsafe fn load(from: *const u8) -> Self {
        from.cast::<Self>().read()
    }

    #[inline(always)]
    unsafe fn load_lanes(from: impl Fn(usize) -> *const u8) -> Self {
        Self::load(from(0))
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut u8) {
        to.cast::<Self>().write(self);
    }

    #[inline(always)]
    unsafe fn stream(self, to: *mut u8) {
        self.store(to);
    }

    unsafe fn fence() {}

    #[inline(always)]
    unsafe fn zip<const WORD: usize, const SIDE: usize>(block: [Self; SIDE]) -> [Self; SIDE] {
        // The compiler vectorises bytes in a long loop, and words in a short one.
        let mut zipped = block;
        let (first, second) = block.split_at(SIDE / 2);
        if WORD == 1 {
            let bytes = first.as_flattened().iter().zip(second.as_flattened());
            for (pair, (&a, &b)) in
                zipped.as_flattened_mut().as_chunks_mut().0.iter_mut().zip(bytes)
            {
                let [to_a, to_b] = pair;
                (*to_a, *to_b) = (a, b);
            }
            return zipped;
        }
        for k in 0..SIDE / 2 {
            [zipped[2 * k], zipped[2 * k + 1]] = zip_lanes::<WORD>(first[k], second[k]);
        }
        zipped
    }
}

#[inline(always)]
fn zip_lanes<const WORD: usize>(a: [u8; LANE], b: [u8; LANE]) -> [[u8; LANE]; 2] {
    let mut zipped = [[0; LANE]; 2];
    for (k, word) in zipped.as_flattened_mut().chunks_exact_mut(WORD).enumerate() {
        word.copy_from_slice(&[a, b][k % 2][k / 2 * WORD..][..WORD]);
    }
    zipped
}

impl Lane for [u8; LANE] {
    unsafe fn pick(self, _: Self, _: Self) -> Self {
        unreachable!("the portable path has no shuffles")
    }
}
