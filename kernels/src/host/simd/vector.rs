//! What a kernel may ask of any instruction set.

/// A line of the CPU's caches, in bytes.
pub const CACHE_LINE: usize = 64;
/// The bytes of a lane. No operation moves data between lanes.
pub const LANE: usize = 16;

/// A loop of up to 16 turns, written out. The compiler leaves the longer ones rolled, and then
/// keeps a block of vectors in memory.
macro_rules! unrolled {
    ($k:ident in 0..$end:expr => $body:expr) => {
        $crate::host::simd::vector::unrolled!($k, $end, $body, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
    };
    ($k:ident, $end:expr, $body:expr, $($turn:literal)*) => {$(
        if const { $turn < $end } {
            let $k: usize = $turn;
            $body;
        }
    )*};
}
pub(crate) use unrolled;

/// One or more lanes. Each function needs the CPU to have the type's instructions, and its
/// addresses to be valid.
pub trait Vector: Copy {
    /// The number of lanes.
    const LANES: usize;
    /// A single lane, in the same instruction set.
    type Lane: Lane;

    unsafe fn load(from: *const u8) -> Self;
    /// Each lane from an address of its own.
    unsafe fn load_lanes(from: impl Fn(usize) -> *const u8) -> Self;
    /// Loads the bytes of a lane whose bits are set in `wanted`, and touches no other.
    #[inline(always)]
    unsafe fn load_wanted(from: *const u8, wanted: u16) -> Self::Lane {
        let mut bytes = [0; LANE];
        // SAFETY: the caller answers for the wanted bytes.
        unsafe {
            for k in (0..LANE).filter(|k| wanted >> k & 1 == 1) {
                bytes[k] = from.add(k).read();
            }
            Self::Lane::load(bytes.as_ptr())
        }
    }
    unsafe fn store(self, to: *mut u8);
    /// Stores past the caches, at an aligned address. [`Vector::fence`] must follow.
    unsafe fn stream(self, to: *mut u8);
    /// Orders this thread's streamed stores before its later ones.
    unsafe fn fence();

    /// Interleaves the words of a block's first half with those of its second, lane by lane.
    unsafe fn zip<const WORD: usize, const SIDE: usize>(block: [Self; SIDE]) -> [Self; SIDE];
}

/// What only single lanes do.
pub trait Lane: Vector {
    /// Adds to the bits of `self` the bytes of `window` that `picks` names. A pick of 128 names
    /// none.
    unsafe fn pick(self, window: Self, picks: Self) -> Self;
}

/// Code that is compiled once for each instruction set. All that it calls must be inlined.
pub trait Task {
    unsafe fn run<V: Vector>(self);
}

/// Starts to bring a line into L2, on x86-64 and Arm. Any address will do.
#[inline(always)]
pub fn prefetch(_at: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every such CPU has the instruction, which cannot fault.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(_at.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: as above.
    unsafe {
        std::arch::asm!("prfm pldl2keep, [{}]", in(reg) _at, options(nostack, readonly, preserves_flags));
    }
}
