//! A type of register as a vector, from the names of its instructions.

macro_rules! vector {
    (
        $type:ident of $of_lane:ty: $load:ident, $store:ident, $stream:ident, $fence:expr,
        zips: [$($word:pat => $low:ident, $high:ident;)*],
        lanes: |$lane:ident| $join:expr
        $(, masked: $masked_load:ident)?
    ) => {
        impl super::vector::Vector for $type {
            const LANES: usize = size_of::<Self>() / super::vector::LANE;
            type Lane = $of_lane;

            #[inline(always)]
            unsafe fn load(from: *const u8) -> Self {
                $load(from.cast())
            }

            #[inline(always)]
            unsafe fn load_lanes(from: impl Fn(usize) -> *const u8) -> Self {
                let $lane = |k| from(k).cast::<$of_lane>().read_unaligned();
                $join
            }

            $(#[inline(always)]
            unsafe fn load_wanted(from: *const u8, wanted: u16) -> $of_lane {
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
                $fence
            }

            #[inline(always)]
            unsafe fn zip<const WORD: usize, const SIDE: usize>(
                block: [Self; SIDE],
            ) -> [Self; SIDE] {
                let mut zipped = block;
                super::vector::unrolled!(k in 0..SIDE => {
                    let (a, b) = (block[k / 2], block[(k + SIDE) / 2]);
                    zipped[k] = match WORD { $($word => [$low(a, b), $high(a, b)][k % 2],)* };
                });
                zipped
            }
        }
    };
}
pub(super) use vector;
