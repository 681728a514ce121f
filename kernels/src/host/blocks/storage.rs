//! Lines of a side's numbers to and from a buffer, whether they take whole bytes or nibbles. The twins
//! are in `storage.cuh` and `nibble.cuh`.

use std::ops::Range;
use std::ptr::with_exposed_provenance_mut;

use bytemuck::{Pod, Zeroable};

use crate::blocks::{Packing, Side, Stored};
use crate::conversion::{Cast, Format};
use crate::dtype::{Dtype, Nibble};
use crate::host::convert::minifloat::{E2M1, Minifloat};
use crate::host::convert::{Chain, Chunk, Exact, Line, round_to_odd};
use crate::host::simd::{CACHE_LINE, Simd, prefetch};
use crate::operand::{Addresses, Operand};

/// What a line passes through on its way.
#[derive(Default)]
pub struct Staging {
    /// A byte for each nibble, or the bytes of tiled scales.
    pub bytes: Vec<u8>,
    pub chunks: [Chunk; 2],
}

/// A part of a buffer. A vector that straddled two of them would take twice as long.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct CacheLine([u8; CACHE_LINE]);

impl CacheLine {
    /// A buffer for this many real numbers of any type.
    pub fn room_for(count: usize) -> Vec<Self> {
        vec![Self::zeroed(); (count * size_of::<f64>()).div_ceil(CACHE_LINE)]
    }
}

/// A cast that saturates.
pub fn chain(from: Format, to: Format, simd: Simd) -> Chain {
    Chain::converting(Cast { from, to, overflows: false }, simd)
}

pub fn native(dtype: Dtype) -> Format {
    Format::new(dtype, false)
}

/// The numbers of a buffer.
pub fn dense<T>(numbers: &mut [T], dtype: Dtype) -> Line {
    Line { start: numbers.as_mut_ptr().cast(), pitch: dtype.size() as isize }
}

/// The type of a byte that holds each value of a nibble.
fn byte_type(nibble: Nibble) -> Dtype {
    match nibble {
        Nibble::E2M1 => Dtype::F8E4M3,
        Nibble::I4 => Dtype::I8,
        Nibble::U4 => Dtype::U8,
    }
}

/// The type of the buffer between the sides of a plain cast, with which that rounds only once.
pub fn type_between(src: Stored, dst: Stored) -> Dtype {
    match (src, dst) {
        (_, Stored::Nibble(whole @ (Nibble::I4 | Nibble::U4))) => byte_type(whole),
        (Stored::Nibble(whole @ (Nibble::I4 | Nibble::U4)), _) => byte_type(whole),
        (Stored::Number(Format { dtype: Dtype::F64, .. }), _) => Dtype::F64,
        _ => Dtype::F32,
    }
}

/// One side, whose lines have one stride.
pub struct Storage {
    origin: *mut u8,
    stored: Stored,
    packing: Packing,
    stride: isize,
    /// The type of the buffer.
    working: Dtype,
    /// Between that and the side's numbers, or the bytes that stand for its nibbles.
    chain: Chain,
    simd: Simd,
}

impl Storage {
    pub fn new(
        side: &Side<impl Into<Operand> + Copy>,
        (stride, is_written): (isize, bool),
        working: Dtype,
        at: &Addresses<'_>,
        simd: Simd,
    ) -> Self {
        let Side { origin, stored, packing } = *side;
        let own = match stored {
            Stored::Number(format) => format,
            Stored::Nibble(nibble) => native(byte_type(nibble)),
        };
        let [from, to] = if is_written { [native(working), own] } else { [own, native(working)] };
        let origin = with_exposed_provenance_mut(at.of(origin) as usize);
        Self { origin, stored, packing, stride, working, chain: chain(from, to, simd), simd }
    }

    fn line(&self, place: isize, format: Format) -> Line {
        let size = format.dtype.size() as isize;
        Line { start: self.origin.wrapping_offset(place * size), pitch: self.stride * size }
    }

    /// The place of a line's number `k`.
    pub fn moved(&self, place: isize, k: usize) -> isize {
        place + k as isize * self.stride
    }

    /// Starts to bring a part of a line into the cache, if its numbers lie side by side.
    #[inline]
    pub fn prefetch(&self, place: isize, part: &Range<usize>) {
        if self.stride == 1 && self.packing == Packing::default() {
            let bits = self.stored.bits();
            let first =
                self.origin.wrapping_offset(self.moved(place, part.start) * bits as isize / 8);
            (0..part.len() * bits / 8)
                .step_by(CACHE_LINE)
                .for_each(|k| prefetch(first.wrapping_add(k)));
        }
    }

    /// The bytes that these nibbles fill, if they fill some and lie side by side.
    fn whole_bytes(&self, place: isize, count: usize) -> Option<*mut u8> {
        let is_dense = self.stride == 1 && self.packing == Packing::default();
        (is_dense && place % 2 == 0 && count.is_multiple_of(2))
            .then(|| self.origin.wrapping_offset(place / 2))
    }

    /// The byte of a line's nibble, and the bits below it there.
    #[inline(always)]
    fn locate(&self, place: isize, k: usize) -> (*mut u8, u32) {
        let nibble = self.packing.offset(place + k as isize * self.stride);
        (self.origin.wrapping_offset(nibble >> 1), 4 * (nibble & 1) as u32)
    }

    /// # Safety
    ///
    /// The line of `count` numbers from `place` on must be valid to read, and `buffer` to write.
    pub unsafe fn read(&self, place: isize, count: usize, buffer: Line, staging: &mut Staging) {
        let line = match self.stored {
            Stored::Number(format) => self.line(place, format),
            Stored::Nibble(nibble) => {
                staging.bytes.resize(count, 0);
                // SAFETY: the caller answers for the line.
                unsafe { self.unpack(nibble, place, &mut staging.bytes) };
                dense(&mut staging.bytes, Dtype::U8)
            }
        };
        // SAFETY: the caller's promise carries over.
        unsafe { self.chain.run(line, buffer, count, &mut staging.chunks) }
    }

    /// Nibbles that are integers either saturate or wrap.
    ///
    /// # Safety
    ///
    /// `buffer` must have `count` numbers and be aligned. Their line from `place` on must be valid to
    /// write, and so must the other halves of its bytes.
    pub unsafe fn write(
        &self,
        (place, count): (isize, usize),
        (buffer, saturates): (Line, bool),
        staging: &mut Staging,
    ) {
        let Staging { bytes: codes, chunks } = staging;
        // SAFETY: the caller's promise carries over.
        unsafe {
            let nibble = match self.stored {
                Stored::Number(format) => {
                    return self.chain.run(buffer, self.line(place, format), count, chunks);
                }
                Stored::Nibble(nibble) => nibble,
            };
            codes.resize(count, 0);
            match (nibble, self.working) {
                (Nibble::E2M1, Dtype::F64) => {
                    self.round(buffer, codes, |number: f64| round_to_odd(Exact::Double(number)))
                }
                (Nibble::E2M1, Dtype::I8) => self.round(buffer, codes, |number: i8| number.into()),
                (Nibble::E2M1, Dtype::U8) => self.round(buffer, codes, |number: u8| number.into()),
                (Nibble::E2M1, _) => self.round(buffer, codes, |number: f32| number),
                _ => self.chain.run(buffer, dense(codes, Dtype::U8), count, chunks),
            }
            match (nibble, saturates) {
                (Nibble::I4, true) => self.change(codes, |byte| (byte as i8).clamp(-8, 7) as u8),
                (Nibble::U4, true) => self.change(codes, |byte| byte.min(15)),
                _ => {}
            }
            self.pack(codes, place);
        }
    }

    /// Makes codes of e2m1 from an aligned buffer of as many numbers.
    unsafe fn round<T: Copy>(&self, buffer: Line, codes: &mut [u8], single: impl Fn(T) -> f32) {
        // SAFETY: the caller answers for the buffer.
        let numbers = unsafe { std::slice::from_raw_parts(buffer.start.cast::<T>(), codes.len()) };
        self.simd.vectorise_widely(
            #[inline(always)]
            || {
                for (code, &number) in codes.iter_mut().zip(numbers) {
                    *code = E2M1::<false>::round(single(number)).to_bits() as u8;
                }
            },
        );
    }

    fn change(&self, bytes: &mut [u8], change: impl Fn(u8) -> u8) {
        self.simd.vectorise(
            #[inline(always)]
            || bytes.iter_mut().for_each(|byte| *byte = change(*byte)),
        );
    }

    /// Gives each nibble of a line a byte of its [`byte_type`].
    unsafe fn unpack(&self, nibble: Nibble, place: isize, bytes: &mut [u8]) {
        if let Some(start) = self.whole_bytes(place, bytes.len()) {
            // SAFETY: the caller answers for the line.
            let packed = unsafe { std::slice::from_raw_parts(start, bytes.len() / 2) };
            let pairs = bytes.as_chunks_mut().0.iter_mut().zip(packed);
            self.simd.vectorise(
                #[inline(always)]
                || pairs.for_each(|(pair, &byte)| *pair = [byte & 15, byte >> 4]),
            );
        } else {
            for (k, byte) in bytes.iter_mut().enumerate() {
                let (at, shift) = self.locate(place, k);
                // SAFETY: as above.
                *byte = unsafe { at.read() } >> shift & 15;
            }
        }
        match nibble {
            // In e4m3, 0.5 is 0x30, and the codes from 1 on lie 4 apart.
            Nibble::E2M1 => self.change(bytes, |code| {
                let size = code & 7;
                (code & 8) << 4 | if size < 2 { 0x30 * size } else { 0x30 + 4 * size }
            }),
            Nibble::I4 => self.change(bytes, |code| (code ^ 8).wrapping_sub(8)),
            Nibble::U4 => {}
        }
    }

    /// Stores the low half of each code.
    unsafe fn pack(&self, codes: &[u8], place: isize) {
        if let Some(start) = self.whole_bytes(place, codes.len()) {
            let pairs = codes.as_chunks().0.iter().enumerate();
            return self.simd.vectorise(
                #[inline(always)]
                || {
                    // SAFETY: the caller answers for the line.
                    pairs.for_each(|(k, &[low, high])| unsafe {
                        start.add(k).write(high << 4 | low & 15)
                    })
                },
            );
        }
        for (k, code) in codes.iter().enumerate() {
            let (at, shift) = self.locate(place, k);
            // SAFETY: the caller answers for both halves of the byte.
            unsafe { at.write(at.read() & !(15 << shift) | (code & 15) << shift) };
        }
    }
}
