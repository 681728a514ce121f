//! The few vector operations that the kernels are written in, for each instruction set.

#[cfg(target_arch = "aarch64")]
mod arm;
mod portable;
#[cfg(any(target_arch = "aarch64", target_arch = "x86_64"))]
mod registers;
pub(super) mod vector;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::sync::LazyLock;

pub use self::vector::CACHE_LINE;
pub(super) use self::vector::{LANE, Lane, Task, Vector, prefetch, unrolled};

/// An instruction set. They are ordered by the width of their vectors, and a CPU that has one has
/// each before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Simd {
    /// Plain Rust.
    Portable,
    /// 16-byte vectors: NEON on Arm, and SSSE3 on x86-64.
    Simd128,
    /// 32-byte vectors of x86-64, its conversions of `f16`, and its fused multiply-add.
    Avx2,
    /// 64-byte vectors of x86-64.
    Avx512,
}

impl Simd {
    /// The widest that this CPU has.
    #[inline]
    pub fn best() -> Self {
        static BEST: LazyLock<Simd> = LazyLock::new(Simd::detect);
        *BEST
    }

    fn detect() -> Self {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("f16c")
            && is_x86_feature_detected!("fma")
        {
            let has_avx512 =
                is_x86_feature_detected!("avx512bw") && is_x86_feature_detected!("avx512vl");
            return if has_avx512 { Self::Avx512 } else { Self::Avx2 };
        } else if is_x86_feature_detected!("ssse3") {
            return Self::Simd128;
        }
        if cfg!(target_arch = "aarch64") { Self::Simd128 } else { Self::Portable }
    }

    /// As the `host_simd` setting has it.
    pub fn name(self) -> &'static str {
        ["portable", "simd128", "avx2", "avx512"][self as usize]
    }

    /// Whether it loads some bytes of a lane as fast as all of them.
    pub(super) fn masks_loads(self) -> bool {
        self == Self::Avx512
    }

    /// Whether `mul_add` is one instruction in what it [vectorises](Self::vectorise).
    pub(super) fn has_fused_multiply_add(self) -> bool {
        cfg!(target_arch = "aarch64") || self.min(Self::best()) >= Self::Avx2
    }

    /// Runs plain Rust, which the compiler may vectorise with AVX2 if this set and the CPU have it.
    #[inline(always)]
    pub(super) fn vectorise<R>(self, work: impl FnOnce() -> R) -> R {
        #[cfg(target_arch = "x86_64")]
        if self.min(Self::best()) >= Self::Avx2 {
            #[target_feature(enable = "avx2,fma")]
            fn with_avx2<R>(work: impl FnOnce() -> R) -> R {
                work()
            }
            // SAFETY: the CPU has it.
            return unsafe { with_avx2(work) };
        }
        work()
    }

    /// The same with AVX-512 too, for a loop that is bound by its arithmetic.
    #[inline(always)]
    pub(super) fn vectorise_widely<R>(self, work: impl FnOnce() -> R) -> R {
        #[cfg(target_arch = "x86_64")]
        if self.min(Self::best()) == Self::Avx512 {
            #[target_feature(enable = "avx2,avx512f,avx512bw,avx512vl")]
            fn with_avx512<R>(work: impl FnOnce() -> R) -> R {
                work()
            }
            // SAFETY: the CPU has it.
            return unsafe { with_avx512(work) };
        }
        self.vectorise(work)
    }

    /// # Safety
    ///
    /// The CPU must have this set, and the task's own conditions must hold.
    pub(super) unsafe fn run(self, task: impl Task) {
        // SAFETY: the caller's promise carries over.
        unsafe {
            match self {
                #[cfg(target_arch = "x86_64")]
                Self::Avx512 => x86::with_avx512(task),
                #[cfg(target_arch = "x86_64")]
                Self::Avx2 => x86::with_avx2(task),
                #[cfg(target_arch = "x86_64")]
                Self::Simd128 => x86::with_simd128(task),
                #[cfg(target_arch = "aarch64")]
                Self::Simd128 => arm::with_simd128(task),
                _ => portable::run(task),
            }
        }
    }
}
