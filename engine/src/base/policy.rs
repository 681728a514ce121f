//! Every number that tuning chose.

use restride_kernels::gpu::Winners;
use restride_kernels::host::Simd;

use super::names::CopyKernel;
use super::settings::Allowed::{self, Any, Names, Powers, UpTo};
use super::settings::families;

families! {
    /// Which copy kernel a GPU takes.
    choice: ChoicePolicy {
        settings {
            /// `auto`, or the kernel to use whatever the layouts: `memcpy`, `transpose` or `generic`.
            kernel = 0, "copy_kernel", Names(&["auto", "memcpy", "transpose", "generic"]);
            /// a copy under so many bytes takes no longer than its launch, and is never tiled.
            tiny_bytes = 32 << 10, "tiny_bytes", Any;
            /// a copy under so many bytes stays in L2, and is bound by its instructions and its latency.
            cached_bytes = 16 << 20, "cached_bytes", Any;
            /// shared runs of so many bytes go to the memcpy kernel.
            long_run = 512, "long_run", Any;
            /// so do runs of so many bytes between gaps in the destination.
            gapped_run = 48, "gapped_run", Any;
            /// the piece of the source that should be read at one time.
            line_bytes = 128, "line_bytes", UpTo(4096);
        }
        constants {
            /// One page of a batch is never tiled under this part of `tiny_bytes`.
            tiny_page_divisor: usize = 16;
            /// A warp reads words of so many bytes as fast as a tile would gather them from DRAM, and
            /// words of half as many from L2.
            wide_word: usize = 8;
            /// In L2 that holds too for narrower words, if they are at most so many words apart.
            near_words: usize = 3;
            /// A warp may then touch so many lines for each byte of a word. Fewer do for words at any
            /// distance, if a block uses half of each sector.
            lines_per_byte: (usize, usize) = (4, 2);
            /// The words that a block loads at one time.
            block_words: usize = 256;
            /// A source that is broadcast so many times stays in the caches.
            many_repeats: usize = 64;
            /// Each of its loads serves several stores, so its words may be so many words apart.
            repeated_words: usize = 56;
            /// That suits the generic kernel under so many times `cached_bytes`.
            repeated_caches: usize = 4;
            /// Runs that end inside a line share it with those up to so many lines on.
            shared_lines: usize = 4;
            /// L1 still holds a line of the source after so many bytes of whole sectors.
            l1_bridges: usize = 4 << 10;
        }
    }

    /// The memcpy and generic kernels.
    flat: FlatPolicy {
        settings {
            /// threads of a block of the memcpy and generic kernels.
            threads = 256, "flat_threads", Powers(32, 512);
            /// vectors that a thread of the memcpy kernel moves.
            memcpy_vectors = 2, "memcpy_vectors", Powers(1, 8);
            /// bytes that a thread of the generic kernel moves, in at most 8 words; twice as many if it
            /// converts or repeats them.
            generic_bytes = 16, "generic_bytes", Powers(1, 64);
            /// the least items of a thread under indices, since it first waits for their entries.
            page_items = 4, "row_items", Powers(1, 8);
            /// whether to fetch partly written sectors early: `off` or `on`.
            prefetch = 1, "prefetch", Names(&["off", "on"]);
            /// the most items that are indexed in 32 bits.
            narrow_items = 1 << 31, "narrow_items", Any;
        }
        constants {
            /// The most words that a thread of the generic kernel has in flight.
            most_words: usize = 8;
        }
    }

    /// Broadcasts on a GPU.
    fanout: FanoutPolicy {
        settings {
            /// the most times that a word of a broadcast is stored after one load.
            stores = 4, "fanout_stores", UpTo(1024);
            /// the least that is loaded for its sake, so that the copy still fills the GPU.
            least_bytes = 1 << 20, "fanout_bytes", Any;
            /// the least that lies between two such stores.
            least_run = 512, "fanout_run", Any;
        }
        constants {
            /// Up to this part of the destination may be written twice.
            overlap_divisor: usize = 16;
            /// Parts that end inside lines must be so many times as long as `fanout_run`.
            ragged_times: usize = 4;
        }
    }

    /// The transpose kernel.
    transpose: TransposePolicy {
        settings {
            /// the payload of a tile that one thread of the transpose kernel takes.
            thread_bytes = 100, "tile_thread_bytes", Any;
            /// the payload of a tile.
            tile_bytes = 16 << 10, "tile_bytes", Any;
            /// the destination's rows in a tile tend to so many times the source's.
            aspect = 1, "tile_lean", Powers(1, 16);
            /// the payload, in percent of `tile_bytes`, up to which a tile grows to take a dimension
            /// whole.
            whole_percent = 175, "whole_percent", UpTo(200);
            /// a search for a better tile is worth its time if ragged rows cost as much as so many
            /// bytes.
            ragged_bytes = 32 << 20, "ragged_bytes", Any;
            /// the least to which a tile shrinks so that a small copy fills the GPU.
            least_tile_bytes = 4 << 10, "least_tile_bytes", Any;
            /// short rows of the source are read by two tiles at once, if so many would come between
            /// them.
            swizzle_tiles = 256, "abreast_tiles", Any;
            /// the most that a halo may add to a tile, in percent.
            halo_percent = 50, "halo_percent", UpTo(100);
            /// a copy of so many bytes is worth a search for the way in which threads share a tile.
            search_bytes = 4 << 20, "search_bytes", Any;
            /// tiles are direct, and stored without a second shared tile, if the destination has gaps
            /// after runs of under so many bytes.
            direct_run = 100, "direct_run", Any;
            /// the payload of a direct tile, and of any in a copy that stays in L2.
            direct_tile_bytes = 8 << 10, "direct_tile_bytes", Any;
            /// the part of that which one thread takes; twice as much if it has a second shared tile.
            direct_thread_bytes = 32, "direct_thread_bytes", Any;
            /// the most words that a thread reads from a tile with one access.
            group = 8, "tile_group", Powers(1, 8);
            /// in a copy of so many bytes it also stores several narrow words as one: a pack.
            pack_bytes = 2 << 20, "tile_pack_bytes", Any;
        }
        constants {
            /// The size of a pack. Wider ones cost more in registers than they save.
            pack_word: usize = 4;
            /// A small copy is cut finely enough to give each multiprocessor so many tiles.
            tiles_per_multiprocessor: usize = 4;
            /// In L2 rows that start inside vectors gain from a second shared tile if they are so long.
            least_ragged_row: usize = 256;
            /// Rows of the destination that meet a broadcast within so many bytes are so many times as
            /// long: they grow along it without more loads.
            early_broadcast: (usize, usize) = (512, 8);
            /// The fewest and the most threads of a block.
            threads: (usize, usize) = (128, 512);
            /// L2 fetches so many bytes of the source at a time.
            fetch_bytes: usize = 256;
            /// Blocks follow the source first if that has under so many times the destination's tiles,
            /// where the destination is the better aligned.
            source_first_ratio: usize = 4;
            /// A length grows by up to this part of itself so that tiles start on lines.
            stretch_divisor: usize = 4;
            /// The last tile may then repeat up to this part of the dimension.
            repeat_divisor: usize = 6;
            /// The capacities that a search tries, in sixths of the usual one.
            search_sixths: [usize; 3] = [6, 4, 9];
            /// The aspects that it tries.
            search_aspects: [usize; 4] = [1, 2, 4, 16];
            /// A smaller predicted gain is as likely to be a loss.
            least_gain: f64 = 0.02;
            /// What it predicts by.
            cost: TileCost = TileCost::H100;
            /// A walk this fast is hidden behind the traffic to global memory.
            good_bytes_per_cycle: usize = 14;
        }
    }

    /// Copies under indices.
    indexed: IndexedPolicy {
        settings {
            /// rows of narrow words go by realigned vectors if their runs have so many bytes.
            thread_group_run = 128, "indexed_run", Any;
            /// in a copy under so many bytes each thread takes one word.
            spread_bytes = 2 << 20, "indexed_spread_bytes", Any;
            /// a thread's words lie in one row if they are then a multiple of so many bytes apart.
            stretch_bytes = 128, "indexed_stretch", Powers(1, 1 << 20);
            /// the longest line of the source from which an index picks in shared memory.
            line_bytes = 48 << 10, "indexed_line_bytes", UpTo(60 << 10);
            /// and the shortest.
            least_line_bytes = 2 << 10, "indexed_least_line_bytes", Any;
            /// the least number of such lines, each of which is a block's.
            least_lines = 128, "indexed_lines", Any;
            /// a copy's own warps look for duplicates in a destination's index of up to so many entries.
            lookahead_pairs = 256, "indexed_lookahead_pairs", UpTo(4096);
            /// that is, if they then make at most so many comparisons of one pair with 128 entries.
            lookahead_rounds = 16 << 10, "indexed_lookahead_rounds", Any;
            /// otherwise one launch before the copy does, for up to so many entries, and two for more.
            tiled_pairs = 32 << 10, "indexed_tiled_pairs", UpTo(1 << 20);
            /// the entries that each block of that one launch keeps in shared memory.
            tile_pairs = 128, "indexed_tile_pairs", Powers(1, Winners::MAX_TILE);
            /// the shared memory in which a block holds rows that move within one array.
            held_bytes = 64 << 10, "indexed_held_bytes", UpTo(64 << 10);
            /// the words that one of its threads then stores at a time.
            held_words = 2, "indexed_held_words", Powers(1, 8);
            /// the least of each row that a block must then hold, unless that is all of a run.
            least_held_run = 64, "indexed_held_run", Any;
            /// otherwise rows go through so much scratch. L2 should hold it.
            stage_bytes = 16 << 20, "indexed_stage_bytes", Any;
            /// the same on the host.
            host_stage_bytes = 2 << 20, "host_indexed_stage_bytes", Any;
            /// the least of each row that passes through at a time, even if that takes more scratch.
            least_stage_run = 128, "indexed_stage_run", Any;
        }
        constants {
            /// The pairs that the host copies at a time: so that L1 holds their places, and if each of
            /// their words lies in another line, so that they take most of that line.
            host_batches: [usize; 2] = [512, 16 << 10];
            /// A block that moves rows within one array takes so many bytes of each if it can, and more
            /// only up to so many in all.
            held_block: (usize, usize) = (256, 16 << 10);
            /// The index must pick this part of a line at least.
            line_divisor: usize = 4;
            /// The threads of a block, and the items of each, where the multiprocessors are capped.
            capped_block: (usize, usize) = (512, 8);
        }
    }

    /// Lists of copies.
    list: ListPolicy {
        settings {
            /// a piece gets a launch of its own if that saves about as much as moving so many bytes.
            own_bytes = 4 << 20, "list_own_bytes", Any;
            /// the rows of a piece of so many bytes are realigned, even if their words are wide.
            realigned_bytes = 1 << 20, "list_realigned_bytes", Any;
            /// pieces that would take more launches than so many get a table in the GPU's memory.
            launches = 3, "list_launches", Any;
            /// a longer list is planned and run so many pieces at a time.
            window = 2048, "list_window", Powers(1, 1 << 22);
            /// pieces that interleave are moved together if they have so many bytes.
            interleave_bytes = 4 << 20, "weave_bytes", Any;
            /// and if their runs have on average no more than so many.
            interleave_run = 1024, "weave_run", UpTo(4096);
            /// or so many, if all runs are aligned.
            interleave_aligned_run = 256, "weave_aligned_run", UpTo(4096);
            /// the shared memory of a block that does so.
            interleave_tile_bytes = 36 << 10, "weave_tile_bytes", UpTo(48 << 10);
        }
        constants {
            /// So many pieces that are alike and evenly spaced become one copy.
            least_stacked: usize = 16;
            /// Runs at multiples of so many bytes count as aligned: DRAM moves that much at a time.
            seam_bytes: usize = 64;
            /// The longest row of pieces that are moved together.
            interleave_row: usize = 8 << 10;
            /// What a thread of the interleave kernel writes, if its block has so much.
            interleave_thread_bytes: usize = 64;
            /// A block that would write less is not worth its set-up.
            least_interleave_tile: usize = 256;
            /// An access of a thread takes as long as one of so many bytes at least.
            least_access: usize = 4;
        }
    }

    /// Copies in chunks: between the host and a GPU, within a buffer, and between ranks.
    transfer: TransferPolicy {
        settings {
            /// rows of so many bytes go to and from pinned memory by the copy engine.
            dma_row = 2048, "dma_row", Any;
            /// a transposition of over so many bytes of pinned memory is relayed through the GPU's own.
            relay_bytes = 256 << 10, "relay_bytes", Any;
            /// a chunk that is relayed.
            relay_chunk_bytes = 32 << 20, "relay_chunk_bytes", Powers(16, 32 << 20);
            /// a chunk of pageable memory. Two are under way at a time.
            staging_bytes = 8 << 20, "staging_bytes", Powers(16, 32 << 20);
            /// a chunk of a copy whose sides overlap, if some order of chunks keeps the source whole.
            overlap_bytes = 16 << 20, "overlap_chunk_bytes", Powers(16, 1 << 30);
            /// the most that a rank sends in one round of a resharding. All ranks must have the same.
            round_bytes = 16 << 20, "reshard_round_bytes", Powers(16, 1 << 30);
        }
        constants {
            /// A GPU is slow to write what the host's cores have in their caches. So the chunks that it
            /// sends take turns in so much pinned memory, which those do not hold.
            ring_bytes: usize = 64 << 20;
        }
    }

    /// Every operation on the host.
    host: HostPolicy {
        settings {
            /// the widest instructions that the host may use: `auto`, `portable`, `simd128`, `avx2` or
            /// `avx512`. The last three mean vectors of up to 128, 256 and 512 bits on any CPU.
            simd = 0, "host_simd", Names(&["auto", "portable", "simd128", "avx2", "avx512"]);
            /// the most that the host copies in the order of the views' axes, without tiles.
            small_bytes = 64 << 10, "host_small_bytes", Any;
            /// the least work of a thread of the host.
            thread_bytes = 512 << 10, "host_thread_bytes", Powers(64, 1 << 40);
            /// the payload of a tile on the host.
            tile_bytes = 64 << 10, "host_tile_bytes", Powers(16, 1 << 18);
            /// a copy of so many bytes is written past the host's caches.
            stream_bytes = 8 << 20, "host_stream_bytes", Any;
            /// the payload of its tiles.
            staged_bytes = 128 << 10, "host_staged_bytes", Powers(16, 1 << 18);
            /// their rows in the source tend to so many times those in the destination.
            aspect = 1, "host_lean", Powers(1, 256);
            /// its shared runs of so many bytes need no tiles.
            long_run = 4096, "host_long_run", Any;
            /// in a copy of so many bytes each tile on the host fetches the next one's source.
            prefetch_bytes = 2 << 20, "host_prefetch_bytes", Any;
        }
        constants {
            /// So many runs are moved sooner than a tile's tables are filled.
            few_runs: usize = 64;
            /// What a thread copies at a time where there is nothing to permute.
            piece_bytes: usize = 128 << 10;
            /// Along runs of this length the processor fetches ahead better by itself.
            self_fetching_run: usize = 16 << 10;
            /// Rows of the destination that are shorter have few whole lines to stream.
            least_streamed_row: usize = 256;
            /// Rows of so many bytes that repeat one element are written in their order.
            repeated_row: usize = 512;
            /// A conversion streams from so many times `host_stream_bytes` on.
            converted_stream_times: usize = 4;
            /// Tiles follow the source only if their rows leave no more unwritten in the meantime.
            tail_bytes: usize = 2 << 20;
            /// Up to so many channels that do not fill a lane are shuffled, not transposed.
            channels: usize = 4;
        }
    }

    /// Select and run-length encoding.
    select: SelectPolicy {
        settings {
            /// threads of a block that selects or encodes.
            threads = 256, "select_threads", Powers(32, 512);
            /// the most input that such a thread takes.
            thread_bytes = 176, "select_thread_bytes", UpTo(512);
            /// the part of a tile, in percent, that can be kept without a second round.
            list_percent = 38, "select_list_percent", UpTo(100);
            /// an input under so many bytes leaves shared memory to spare, and never takes a second
            /// round.
            one_round_bytes = 12 << 20, "one_round_bytes", Any;
            /// the most items of a thread that tests keys, as those of an encoding do.
            encode_thread_items = 112, "encode_thread_items", UpTo(120);
            /// a tile that keeps more of its narrow items, in percent, passes them all to move those up.
            sparse_percent = 12, "select_sparse_percent", UpTo(100);
        }
    }

    /// Run-length decoding.
    decode: DecodePolicy {
        settings {
            /// threads of a block that decodes runs.
            threads = 128, "decode_threads", Powers(32, 512);
            /// the most keys and lengths that such a thread takes.
            thread_bytes = 96, "decode_thread_bytes", UpTo(512);
            /// the most that such a block writes.
            block_bytes = 256 << 10, "decode_block_bytes", Powers(1, 1 << 20);
            /// it writes less, down to 8 KiB, if there would otherwise be under so many blocks.
            blocks = 1024, "decode_blocks", Powers(1, 1 << 16);
            /// if a block has no run of over so many bytes, each thread writes its own runs.
            short_bytes = 32, "decode_short_bytes", UpTo(1024);
        }
        constants {
            /// The least that a block writes for the sake of `blocks`.
            least_block_bytes: usize = 8 << 10;
        }
    }

    /// Scans and reductions.
    scan: ScanPolicy {
        settings {
            /// threads of a block that scans.
            threads = 256, "scan_threads", Powers(32, 512);
            /// the most input that such a thread takes.
            thread_bytes = 176, "scan_thread_bytes", UpTo(512);
        }
        constants {
            /// The most threads of a block.
            most_threads: usize = 512;
            /// Neighbouring threads load so many bytes of one line, if it has them.
            run_bytes: usize = 64;
            /// The word of a thread, where each scans long lines of its own that lie side by side.
            column_scan_word: usize = 4;
            /// Such a scan fetches whole rows of tiles ahead, up to so many percent of `prefetch_bytes`.
            column_scan_prefetch_percent: usize = 150;
            /// The most that a thread's running values take, where it scans lines side by side.
            running_bytes: usize = 32;
        }
    }

    /// What those three share: the tile loader and the look-back.
    sequence: SequencePolicy {
        settings {
            /// the most items that a thread of a select or scan takes.
            thread_items = 88, "thread_items", UpTo(120);
            /// the most input that a thread of a select or scan takes, if all of it is under
            /// `short_bytes`.
            short_thread_bytes = 48, "short_thread_bytes", UpTo(512);
            /// an input that would leave most of the GPU idle in tiles of the usual size.
            short_bytes = 9 << 19, "short_bytes", Any;
            /// nanoseconds between two polls of a look-back.
            poll_delay = 20, "poll_delay", UpTo(100_000);
            /// how far ahead a select or scan brings its input into L2.
            prefetch_bytes = 7 << 19, "prefetch_bytes", UpTo(1 << 30);
        }
        constants {
            /// A short input has under so many items, and a thread then takes at most so many.
            short_items: (usize, usize) = (2 << 20, 24);
        }
    }

    /// Batches of buffers.
    batch: BatchPolicy {
        settings {
            /// tiles of descriptors for each multiprocessor, if a batch has so many.
            tiles = 32, "batch_tiles", Powers(1, 1024);
            /// blocks for each multiprocessor that share the tiles with much to copy.
            helpers = 8, "batch_helpers", Powers(1, 64);
            /// the most that a tile copies by itself.
            heavy_bytes = 512 << 10, "batch_heavy_bytes", Powers(32, 1 << 24);
            /// what a helper copies at a time.
            piece_bytes = 64 << 10, "batch_piece_bytes", Powers(32, 1 << 24);
            /// vectors that a thread of a batch has in flight; twice as many among few, long buffers.
            vectors = 2, "batch_vectors", Powers(1, 4);
            /// scattered buffers of whole 4-byte words go by words up to this mean length.
            word_mean = 32, "batch_word_mean", UpTo(256);
            /// other scattered buffers go by bytes up to this mean length.
            byte_mean = 16, "batch_byte_mean", UpTo(256);
        }
        constants {
            /// In a tile of so few descriptors a search is short, and registers are better spent on
            /// loads.
            few_descriptors: usize = 8;
        }
    }
}

/// The time of a transposition over that of a memcpy is `base`, and so much for each of these in a
/// tile, over the tile's bytes.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct TileCost {
    pub base: f64,
    /// A row of the destination that ends inside a sector.
    pub ragged_row: f64,
    pub src_row: f64,
    pub loaded_byte: f64,
    pub element: f64,
    pub shared_byte: f64,
}

impl TileCost {
    /// A least-squares fit to 1,800 tiles of ragged permutations, which it predicts within 12%.
    const H100: Self = Self {
        base: 0.57,
        ragged_row: 92.0,
        src_row: 4.7,
        loaded_byte: 0.33,
        element: 0.09,
        shared_byte: 0.012,
    };
}

impl Policy {
    /// The policy of a GPU with this compute capability.
    #[inline]
    pub(crate) fn of_architecture(capability: (u32, u32)) -> &'static Self {
        /// These have no instruction that brings a range into L2.
        const BEFORE_HOPPER: Policy = {
            let mut policy = Policy::DEFAULT;
            policy.sequence.prefetch_bytes = 0;
            policy
        };
        if capability < (9, 0) { &BEFORE_HOPPER } else { &Self::DEFAULT }
    }
}

impl ChoicePolicy {
    /// The values of `copy_kernel`.
    const KERNELS: [Option<CopyKernel>; 4] =
        [None, Some(CopyKernel::Memcpy), Some(CopyKernel::Transpose), Some(CopyKernel::Generic)];

    #[inline]
    pub fn forced_kernel(&self) -> Option<CopyKernel> {
        Self::KERNELS[self.kernel]
    }

    pub fn force(&mut self, kernel: CopyKernel) {
        self.kernel = Self::KERNELS.iter().position(|&each| each == Some(kernel)).unwrap_or(0);
    }
}

impl SequencePolicy {
    /// The input that a thread takes, of a family's `usual`, if there are so many bytes in all.
    #[inline]
    pub fn thread_bytes(&self, usual: usize, all: usize) -> usize {
        if all < self.short_bytes { usual.min(self.short_thread_bytes) } else { usual }
    }

    /// The same in items, whose instructions weigh most where they are narrow.
    #[inline]
    pub fn thread_items(&self, usual: usize, all: usize) -> usize {
        let (short, most) = self.short_items;
        if all < short.min(self.short_bytes) { usual.min(most) } else { usual }
    }
}

impl HostPolicy {
    /// For the parts of a copy of so many bytes, which stream if the whole would.
    pub fn for_parts_of(&self, bytes: usize) -> Self {
        let least = if bytes >= self.stream_bytes { self.long_run } else { usize::MAX };
        Self { stream_bytes: self.stream_bytes.min(least), ..*self }
    }

    /// The widest instruction set that both `host_simd` and the CPU allow.
    #[inline]
    pub fn simd(&self) -> Simd {
        [Simd::Avx512, Simd::Portable, Simd::Simd128, Simd::Avx2, Simd::Avx512][self.simd]
            .min(Simd::best())
    }
}

/// Its floats are constants, and none is NaN.
impl Eq for Policy {}

impl Default for Policy {
    fn default() -> Self {
        Self::DEFAULT
    }
}
