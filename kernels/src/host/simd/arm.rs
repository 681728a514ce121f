//! NEON, which every 64-bit Arm has.
#![expect(unsafe_op_in_unsafe_fn, reason = "the traits state the one condition")]

use std::arch::aarch64::*;

use super::registers::vector;
use super::vector::{Lane, Task};

#[inline(never)]
pub unsafe fn with_simd128(task: impl Task) {
    task.run::<uint8x16_t>();
}

/// NEON has a type for each size of word. These take bytes.
macro_rules! on_bytes {
    ($($name:ident = $zip:ident between $to:ident, $back:ident;)*) => {$(
        #[inline(always)]
        unsafe fn $name(a: uint8x16_t, b: uint8x16_t) -> uint8x16_t {
            $back($zip($to(a), $to(b)))
        }
    )*};
}

on_bytes! {
    low_16 = vzip1q_u16 between vreinterpretq_u16_u8, vreinterpretq_u8_u16;
    high_16 = vzip2q_u16 between vreinterpretq_u16_u8, vreinterpretq_u8_u16;
    low_32 = vzip1q_u32 between vreinterpretq_u32_u8, vreinterpretq_u8_u32;
    high_32 = vzip2q_u32 between vreinterpretq_u32_u8, vreinterpretq_u8_u32;
    low_64 = vzip1q_u64 between vreinterpretq_u64_u8, vreinterpretq_u8_u64;
    high_64 = vzip2q_u64 between vreinterpretq_u64_u8, vreinterpretq_u8_u64;
}

// Arm's cores notice by themselves that whole lines are written, so a plain store streams.
vector! {
    uint8x16_t of uint8x16_t: vld1q_u8, vst1q_u8, vst1q_u8, {},
    zips: [
        1 => vzip1q_u8, vzip2q_u8;
        2 => low_16, high_16;
        4 => low_32, high_32;
        _ => low_64, high_64;
    ],
    lanes: |lane| lane(0)
}

impl Lane for uint8x16_t {
    #[inline(always)]
    unsafe fn pick(self, window: Self, picks: Self) -> Self {
        vorrq_u8(self, vqtbl1q_u8(window, picks))
    }
}
