//! SSSE3, AVX2 and AVX-512.
#![expect(unsafe_op_in_unsafe_fn, reason = "the traits state the one condition")]

use std::arch::x86_64::*;

use super::registers::vector;
use super::vector::{Lane, Task};

#[target_feature(enable = "ssse3")]
pub unsafe fn with_simd128(task: impl Task) {
    task.run::<__m128i>();
}

#[target_feature(enable = "avx2")]
pub unsafe fn with_avx2(task: impl Task) {
    task.run::<__m256i>();
}

#[target_feature(enable = "avx2,avx512f,avx512bw,avx512vl")]
pub unsafe fn with_avx512(task: impl Task) {
    task.run::<__m512i>();
}

vector! {
    __m128i of __m128i: _mm_loadu_si128, _mm_storeu_si128, _mm_stream_si128, _mm_sfence(),
    zips: [
        1 => _mm_unpacklo_epi8, _mm_unpackhi_epi8;
        2 => _mm_unpacklo_epi16, _mm_unpackhi_epi16;
        4 => _mm_unpacklo_epi32, _mm_unpackhi_epi32;
        _ => _mm_unpacklo_epi64, _mm_unpackhi_epi64;
    ],
    lanes: |lane| lane(0)
}

vector! {
    __m256i of __m128i: _mm256_loadu_si256, _mm256_storeu_si256, _mm256_stream_si256, _mm_sfence(),
    zips: [
        1 => _mm256_unpacklo_epi8, _mm256_unpackhi_epi8;
        2 => _mm256_unpacklo_epi16, _mm256_unpackhi_epi16;
        4 => _mm256_unpacklo_epi32, _mm256_unpackhi_epi32;
        _ => _mm256_unpacklo_epi64, _mm256_unpackhi_epi64;
    ],
    lanes: |lane| _mm256_set_m128i(lane(1), lane(0))
}

vector! {
    __m512i of __m128i: _mm512_loadu_si512, _mm512_storeu_si512, _mm512_stream_si512, _mm_sfence(),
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
