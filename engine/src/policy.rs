//! Every number that tuning chose.

use std::fmt;
use std::str::FromStr;

use restride_kernels::host::Simd;

use crate::{CopyKernel, Error};

/// The values that a setting may take.
enum Allowed {
    Any,
    UpTo(usize),
    /// The powers of two from the first to the second.
    Powers(usize, usize),
    /// Names for 0, 1, 2 and so on.
    Names(&'static [&'static str]),
}

use Allowed::{Any, Names, Powers, UpTo};

macro_rules! settings {
    ($($(#[doc = $doc:literal])+ $name:ident = $default:expr, $allowed:expr;)*) => {
        /// The thresholds and sizes by which planners choose. A policy changes no result, except
        /// for the rounding of floating-point scans on a GPU.
        ///
        /// The default is tuned on an H100. A policy prints as `name=value` settings with commas
        /// between them, and parses from any of those; the rest keep their defaults. Defaults
        /// may change between releases, and a setting may lose its effect, but it will still parse.
        ///
        /// ```
        /// let policy: restride::Policy = "copy_kernel=generic, flat_threads=128".parse()?;
        /// assert_eq!(policy.to_string().parse(), Ok(policy));
        /// # Ok::<(), restride::Error>(())
        /// ```
        ///
        /// # Settings
        ///
        $(#[doc = concat!("- `", stringify!($name), "`:")] $(#[doc = $doc])+)*
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub struct Policy {
            $(pub(crate) $name: usize,)*
        }

        impl Policy {
            pub(crate) const DEFAULT: Self = Self { $($name: $default,)* };

            fn settings(&mut self) -> impl Iterator<Item = (&'static str, &mut usize, Allowed)> {
                [$((stringify!($name), &mut self.$name, $allowed)),*].into_iter()
            }
        }
    };
}

settings! {
    /// `auto`, or the kernel to use whatever the layouts: `memcpy`, `transpose` or `generic`.
    copy_kernel = 0, Names(&["auto", "memcpy", "transpose", "generic"]);
    /// a copy under so many bytes takes no longer than its launch, and is never tiled.
    tiny_bytes = 32 << 10, Any;
    /// shared runs of so many bytes go to the memcpy kernel.
    long_run = 512, Any;
    /// so do runs of so many bytes between gaps in the destination.
    gapped_run = 48, Any;
    /// the piece of the source that should be read at one time.
    line_bytes = 128, UpTo(4096);
    /// threads of a block of the memcpy and generic kernels.
    flat_threads = 256, Powers(32, 512);
    /// vectors that a thread of the memcpy kernel moves.
    memcpy_vectors = 2, Powers(1, 8);
    /// bytes that a thread of the generic kernel moves, in at most 8 words.
    generic_bytes = 16, Powers(1, 64);
    /// whether to fetch partly written sectors early: `off` or `on`.
    prefetch = 1, Names(&["off", "on"]);
    /// the most items that are indexed in 32 bits.
    narrow_items = 1 << 31, Any;
    /// the payload of a tile that one thread of the transpose kernel takes.
    tile_thread_bytes = 100, Any;
    /// the payload of a tile.
    tile_bytes = 16 << 10, Any;
    /// the destination's rows in a tile tend to so many times the source's.
    tile_lean = 1, Powers(1, 16);
    /// the payload, in percent of `tile_bytes`, up to which a tile grows to take a dimension whole.
    whole_percent = 175, UpTo(200);
    /// a search for a better tile is worth its time if ragged rows cost as much as so many bytes.
    ragged_bytes = 32 << 20, Any;
    /// the least to which a tile shrinks so that a small copy fills the GPU.
    least_tile_bytes = 4 << 10, Any;
    /// short rows of the source are read by two tiles at once, if so many would come between them.
    abreast_tiles = 256, Any;
    /// the most that a halo may add to a tile, in percent.
    halo_percent = 50, UpTo(100);
    /// a copy of so many bytes is worth a search for the way in which threads share a tile.
    search_bytes = 8 << 20, Any;
    /// rows of so many bytes go to and from pinned memory by the copy engine.
    dma_row = 2048, Any;
    /// a transposition of over so many bytes of pinned memory is relayed through the GPU's own.
    relay_bytes = 256 << 10, Any;
    /// a chunk that is relayed.
    relay_chunk_bytes = 32 << 20, Powers(16, 32 << 20);
    /// a chunk of pageable memory. Two are staged at a time.
    staging_bytes = 8 << 20, Powers(16, 32 << 20);
    /// the widest instructions that the host may use: `auto`, `portable`, `avx2` or `avx512`.
    host_simd = 0, Names(&["auto", "portable", "avx2", "avx512"]);
    /// the most that the host copies in the order of the views' axes, without tiles.
    host_small_bytes = 64 << 10, Any;
    /// the least work of a thread of the host.
    host_thread_bytes = 512 << 10, Powers(64, 1 << 40);
    /// the payload of a tile on the host.
    host_tile_bytes = 16 << 10, Powers(16, 1 << 18);
    /// a copy of so many bytes is written past the host's caches.
    host_stream_bytes = 8 << 20, Any;
    /// the payload of its tiles.
    host_staged_bytes = 128 << 10, Powers(16, 1 << 18);
    /// their rows in the source tend to so many times those in the destination.
    host_lean = 2, Powers(1, 256);
    /// its shared runs of so many bytes need no tiles.
    host_long_run = 4096, Any;
    /// in a copy of so many bytes each tile on the host fetches the next one's source.
    host_prefetch_bytes = 2 << 20, Any;
    /// threads of a block that selects or encodes.
    select_threads = 256, Powers(32, 512);
    /// the most input that such a thread takes.
    select_thread_bytes = 176, UpTo(512);
    /// the part of a tile, in percent, that can be kept without a second round.
    select_list_percent = 38, UpTo(100);
    /// an input under so many bytes leaves shared memory to spare, and never takes a second round.
    one_round_bytes = 12 << 20, Any;
    /// threads of a block that decodes runs.
    decode_threads = 256, Powers(32, 512);
    /// the most keys and lengths that such a thread takes.
    decode_thread_bytes = 96, UpTo(512);
    /// the most that such a block writes.
    decode_block_bytes = 256 << 10, Powers(1, 1 << 20);
    /// it writes less, down to 8 KiB, if there would otherwise be under so many blocks.
    decode_blocks = 1024, Powers(1, 1 << 16);
    /// threads of a block that scans.
    scan_threads = 256, Powers(32, 512);
    /// the most input that such a thread takes.
    scan_thread_bytes = 176, UpTo(512);
    /// the most items that a thread of a select or scan takes.
    thread_items = 88, UpTo(120);
    /// the same for run-length encoding.
    encode_thread_items = 112, UpTo(120);
    /// the most input that a thread of a select or scan takes, if all of it is under `short_bytes`.
    short_thread_bytes = 48, UpTo(512);
    /// an input that would leave most of the GPU idle in tiles of the usual size.
    short_bytes = 9 << 19, Any;
    /// nanoseconds between two polls of a look-back.
    poll_delay = 20, UpTo(100_000);
    /// how far ahead a select or scan brings its input into L2.
    prefetch_bytes = 3 << 20, UpTo(1 << 30);
    /// tiles of descriptors for each multiprocessor, if a batch has so many.
    batch_tiles = 32, Powers(1, 1024);
    /// blocks for each multiprocessor that share the tiles with much to copy.
    batch_helpers = 8, Powers(1, 64);
    /// the most that a tile copies by itself.
    batch_heavy_bytes = 512 << 10, Powers(32, 1 << 24);
    /// what a helper copies at a time.
    batch_piece_bytes = 64 << 10, Powers(32, 1 << 24);
    /// vectors that a thread of a batch has in flight; twice as many among few, long buffers.
    batch_vectors = 2, Powers(1, 4);
    /// scattered buffers of whole 4-byte words go by words up to this mean length.
    batch_word_mean = 32, UpTo(256);
    /// other scattered buffers go by bytes up to this mean length.
    batch_byte_mean = 16, UpTo(256);
}

impl Policy {
    /// The values of `copy_kernel`.
    const KERNELS: [Option<CopyKernel>; 4] =
        [None, Some(CopyKernel::Memcpy), Some(CopyKernel::Transpose), Some(CopyKernel::Generic)];

    #[inline]
    pub(crate) fn forced_kernel(&self) -> Option<CopyKernel> {
        Self::KERNELS[self.copy_kernel]
    }

    pub(crate) fn forcing(&self, kernel: CopyKernel) -> Self {
        let copy_kernel = Self::KERNELS.iter().position(|&each| each == Some(kernel)).unwrap_or(0);
        Self { copy_kernel, ..self.clone() }
    }

    /// The widest instruction set that both `host_simd` and the CPU allow.
    #[inline]
    pub(crate) fn simd(&self) -> Simd {
        [Simd::Avx512, Simd::Portable, Simd::Avx2, Simd::Avx512][self.host_simd].min(Simd::best())
    }
}

impl Default for Policy {
    fn default() -> Self {
        Self::DEFAULT
    }
}

impl Allowed {
    fn read(&self, text: &str) -> Result<usize, String> {
        let number = text.parse::<usize>().ok();
        match *self {
            Any => number.ok_or("it must be a whole number".into()),
            UpTo(high) => number
                .filter(|&number| number <= high)
                .ok_or(format!("it must be a whole number up to {high}")),
            Powers(low, high) => number
                .filter(|number| number.is_power_of_two() && (low..=high).contains(number))
                .ok_or(format!("it must be a power of two from {low} to {high}")),
            Names(names) => (names.iter().position(|&name| name == text))
                .ok_or(format!("it must be one of {}", names.join(", "))),
        }
    }
}

impl FromStr for Policy {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let mut policy = Self::DEFAULT;
        for setting in text.split(',').map(str::trim).filter(|setting| !setting.is_empty()) {
            let refuse = |problem| Error::Policy { setting: setting.into(), problem };
            let (name, text) = setting.split_once('=').unwrap_or((setting, ""));
            let Some((_, value, allowed)) = policy.settings().find(|s| s.0 == name.trim()) else {
                return Err(refuse(format!("the settings are {}", Self::DEFAULT)));
            };
            *value = allowed.read(text.trim()).map_err(refuse)?;
        }
        Ok(policy)
    }
}

impl fmt::Display for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut policy = self.clone();
        let settings = policy.settings().map(|(name, value, allowed)| match allowed {
            Names(names) => format!("{name}={}", names[*value]),
            _ => format!("{name}={value}"),
        });
        f.write_str(&settings.collect::<Vec<_>>().join(","))
    }
}
