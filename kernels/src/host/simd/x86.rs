//! AVX2 and AVX-512.
#![expect(unsafe_op_in_unsafe_fn, reason = "the traits state the one condition")]

use std::arch::x86_64::*;

use super::vector::{LANE, Lane, Task, Vector, unrolled};

#[target_feature(enable = "avx2")]
pub unsafe fn with_avx2(task: impl Task) {
    task.run::<__m256i>();
}

#[target_feature(enable = "avx2,avx512f,avx512bw,avx512vl")]
pub unsafe fn with_avx512(task: impl Task) {
    task.run::<__m512i>();
}

macro_rules! vector {
    (
        $type:ty: $load:ident, $store:ident, $stream:ident,
        zips: [$($word:pat => $low:ident, $high:ident;)*],
        lanes: |$lane:ident| $join:expr
        $(, masked: $masked_load:ident)?
    ) => {
        impl Vector for $type {
            const LANES: usize = size_of::<Self>() / LANE;
            type Lane = __m128i;

            #[inline(always)]
            unsafe fn load(from: *const u8) -> Self {
                $load(from.cast())
            }

            #[inline(always)]
            unsafe fn load_lanes(from: impl Fn(usize) -> *const u8) -> Self {
                let $lane = |k| from(k).cast::<__m128i>().read_unaligned();
                $join
            }

            $(#[inline(always)]
            unsafe fn load_wanted(from: *const u8, wanted: u16) -> __m128i {
                $masked_load(wanted, from.cast())
            })?

            #[inline(always)]
            unsafe fn store(self, to: *mut u8) {
                $store(to.cast(), self);
            }

            #[inline(always)]
            unsafe fn stream(self, to: *mut u8) {
                $stream(to.cast(), self);
            }

            #[inline(always)]
            unsafe fn fence() {
                _mm_sfence();
            }

            #[inline(always)]
            unsafe fn zip<const WORD: usize, const SIDE: usize>(
                block: [Self; SIDE],
            ) -> [Self; SIDE] {
                let mut zipped = block;
                unrolled!(k in 0..SIDE => {
                    let (a, b) = (block[k / 2], block[(k + SIDE) / 2]);
                    zipped[k] = match WORD { $($word => [$low(a, b), $high(a, b)][k % 2],)* };
                });
                zipped
            }
        }
    };
}

vector! {
    __m128i: _mm_loadu_si128, _mm_storeu_si128, _mm_stream_si128,
    zips: [
        1 => _mm_unpacklo_epi8, _mm_unpackhi_epi8;
        2 => _mm_unpacklo_epi16, _mm_unpackhi_epi16;
        4 => _mm_unpacklo_epi32, _mm_unpackhi_epi32;
        _ => _mm_unpacklo_epi64, _mm_unpackhi_epi64;
    ],
    lanes: |lane| lane(0)
}

vector! {
    __m256i: _mm256_loadu_si256, _mm256_storeu_si256, _mm256_stream_si256,
    zips: [
        1 => _mm256_unpacklo_epi8, _mm256_unpackhi_epi8;
        2 => _mm256_unpacklo_epi16, _mm256_unpackhi_epi16;
        4 => _mm256_unpacklo_epi32, _mm256_unpackhi_epi32;
        _ => _mm256_unpacklo_epi64, _mm256_unpackhi_epi64;
    ],
    lanes: |lane| _mm256_set_m128i(lane(1), lane(0))
}

vector! {
    __m512i: _mm512_loadu_si512, _mm512_storeu_si512, _mm512_stream_si512,
    zips: [
        1 => _mm512_unpacklo_epi8, _mm512_unpackhi_epi8;
        2 => _mm512_unpacklo_epi16, _mm512_unpackhi_epi16;
        4 => _mm512_unpacklo_epi32, _mm512_unpackhi_epi32;
        _ => _mm512_unpacklo_epi64, _mm512_unpackhi_epi64;
    ],
    lanes: |lane| {
        let low = _mm512_castsi256_si512(_mm256_set_m128i(lane(1), lane(0)));
        _mm512_inserti64x4::<1>(low, _mm256_set_m128i(lane(3), lane(2)))
    },
    masked: _mm_maskz_loadu_epi8
}

impl Lane for __m128i {
    #[inline(always)]
    unsafe fn pick(self, window: Self, picks: Self) -> Self {
        _mm_or_si128(self, _mm_shuffle_epi8(window, picks))
    }
}
