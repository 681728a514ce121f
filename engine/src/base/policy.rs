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
            /// a copy smaller than this takes no longer than its launch, and is never tiled.
            tiny_bytes = 32 << 10, "tiny_bytes", Any;
            /// a copy smaller than this stays in L2, where instructions and latency bound it and DRAM
            /// does not.
            cached_bytes = 16 << 20, "cached_bytes", Any;
            /// from this many bytes on, a copy's stores may push its source out of L2. Kernels then load as
            /// much of it at once as they can.
            crowded_bytes = 23 << 19, "crowded_bytes", Any;
            /// the memcpy kernel takes a copy whose two sides share contiguous runs of at least this
            /// many bytes.
            long_run = 512, "long_run", Any;
            /// the shortest such run for the memcpy kernel, if the destination has a gap after each.
            gapped_run = 48, "gapped_run", Any;
            /// the bytes of the source that a warp should read together. Shorter reads call for a tile.
            line_bytes = 128, "line_bytes", UpTo(4096);
        }
        constants {
            /// Under indices, a row smaller than `tiny_bytes` divided by this is never tiled.
            tiny_page_divisor: usize = 16;
            /// Words of this size need no tile to coalesce loads from DRAM. From L2, half the size is
            /// enough.
            wide_word: usize = 8;
            /// In L2, words need no tile either if their source stride is at most this many words, or a
            /// sector if they are wide.
            near_words: usize = 3;
            /// The cache lines that a warp may touch in L2 without a tile, for each byte of a word:
            /// first for near words, and then for any whose block uses half of each sector that it
            /// loads.
            lines_per_byte: (usize, usize) = (4, 2);
            /// The words that a block loads at one time.
            block_words: usize = 256;
            /// A source that is broadcast at least this many times stays in the caches.
            many_repeats: usize = 64;
            /// The generic kernel takes such a broadcast if its source stride is at most this many
            /// words.
            repeated_words: usize = 56;
            /// That holds only for copies smaller than this many times `cached_bytes`.
            repeated_caches: usize = 4;
            /// Source runs that end inside a cache line count as sharing lines up to this many lines
            /// apart.
            shared_lines: usize = 4;
            /// L1 still holds a line of the source after a block has read this many bytes of whole
            /// sectors.
            l1_bridges: usize = 4 << 10;
        }
    }

    /// The memcpy and generic kernels.
    flat: FlatPolicy {
        settings {
            /// threads of a block of the memcpy and generic kernels.
            threads = 256, "flat_threads", Powers(32, 512);
            /// the 16-byte vectors that each thread of the memcpy kernel moves.
            memcpy_vectors = 2, "memcpy_vectors", Powers(1, 8);
            /// the bytes that each thread of the generic kernel moves, in at most 8 words. It moves
            /// twice as many if it converts or repeats them.
            generic_bytes = 16, "generic_bytes", Powers(1, 64);
            /// threads of a block of the generic and dense kernels in a copy that stays in L2, and of the gather
            /// kernel where L2 holds much of its long rows.
            cached_threads = 128, "cached_threads", Powers(32, 512);
            /// from this many bytes on, each thread of the generic kernel takes twice as many words of shared
            /// rows, as long as L2 holds much of the copy.
            doubled_bytes = 2 << 20, "generic_doubled_bytes", Any;
            /// the bytes that each thread of the dense kernel loads, in at most 8 packs. It loads twice as many
            /// where L2 holds only a part of the copy.
            dense_bytes = 16, "dense_bytes", Powers(1, 64);
            /// a dense cast that narrows has L2 keep its result rather than its source, if the source has more
            /// bytes than this and the result has fewer.
            kept_bytes = 25 << 20, "kept_bytes", Any;
            /// the fewest words or vectors for each thread of an indexed copy. More loads in flight
            /// hide the wait for the index.
            page_items = 4, "row_items", Powers(1, 8);
            /// whether to prefetch destination sectors that are written only in part: `off` or `on`.
            prefetch = 1, "prefetch", Names(&["off", "on"]);
            /// the most words or vectors of a copy whose kernel uses 32-bit indices.
            narrow_items = 1 << 31, "narrow_items", Any;
        }
        constants {
            /// The most words that a thread of the generic kernel has in flight.
            most_words: usize = 8;
            /// The same for the packs of the dense kernel.
            most_packs: usize = 8;
            /// From `generic_doubled_bytes` on, a dense copy of fewer packs than this gives each thread two.
            few_packs: usize = 1 << 19;
            /// The bytes that a thread can hold while a multiprocessor has all its threads, and how many
            /// those are.
            wave: (usize, usize) = (64, 2048);
            /// A cast that narrows by this ratio is mostly loads, so twice as many must be in flight to fill DRAM.
            loading_ratio: usize = 4;
        }
    }

    /// Broadcasts on a GPU.
    fanout: FanoutPolicy {
        settings {
            /// the most times that a word of a broadcast is stored after one load.
            stores = 4, "fanout_stores", UpTo(1024);
            /// a broadcast shares loads only while at least this many bytes are left to load, so that
            /// it still fills the GPU.
            least_bytes = 1 << 20, "fanout_bytes", Any;
            /// the fewest bytes between two stores of one loaded word.
            least_run = 512, "fanout_run", Any;
            /// a broadcast of at least this many bytes into unaligned rows converts only the first rows,
            /// and a second launch repeats those.
            convert_once_bytes = 16 << 20, "convert_once_bytes", Any;
        }
        constants {
            /// It must repeat them at least this many times.
            least_periods: usize = 8;
            /// The last part of a broadcast may overlap the one before, by at most the extent divided
            /// by this.
            overlap_divisor: usize = 16;
            /// Parts that end inside cache lines must be this many times as long as `fanout_run`.
            ragged_times: usize = 4;
        }
    }

    /// The transpose kernel.
    transpose: TransposePolicy {
        settings {
            /// the bytes of a tile for each thread of the transpose kernel. This sets the size of a
            /// block.
            thread_bytes = 100, "tile_thread_bytes", Any;
            /// the bytes of data in a tile, without padding.
            tile_bytes = 16 << 10, "tile_bytes", Any;
            /// the ratio of a tile's row length in the destination to that in the source.
            aspect = 1, "tile_lean", Powers(1, 16);
            /// a tile may grow to this percentage of `tile_bytes` in order to hold a whole dimension.
            whole_percent = 175, "whole_percent", UpTo(200);
            /// the planner searches for a better tile if rows that end inside sectors are predicted to
            /// cost as much as copying this many bytes.
            ragged_bytes = 32 << 20, "ragged_bytes", Any;
            /// the smallest tile. Tiles shrink towards it so that a small copy fills the GPU.
            least_tile_bytes = 4 << 10, "least_tile_bytes", Any;
            /// blocks are swizzled if at least this many tiles would run between two that share an L2
            /// fetch of the source.
            swizzle_tiles = 256, "abreast_tiles", Any;
            /// the most that a halo may add to a tile, in percent.
            halo_percent = 50, "halo_percent", UpTo(100);
            /// in a copy of at least this many bytes, the planner searches for the thread map with the
            /// fewest bank conflicts.
            search_bytes = 4 << 20, "search_bytes", Any;
            /// if the destination's runs are shorter than this, a tile is direct: it is stored without
            /// a second copy in shared memory.
            direct_run = 100, "direct_run", Any;
            /// the bytes of data in a direct tile, and in any tile of a copy that stays in L2.
            direct_tile_bytes = 8 << 10, "direct_tile_bytes", Any;
            /// the bytes of a direct tile for each thread. In L2, a tile with a second copy in shared
            /// memory gives each twice as many.
            direct_thread_bytes = 32, "direct_thread_bytes", Any;
            /// the most words that a thread reads from a tile with one access.
            group = 8, "tile_group", Powers(1, 8);
            /// in a copy of at least this many bytes, a thread packs several narrow words into one
            /// store.
            pack_bytes = 2 << 20, "tile_pack_bytes", Any;
        }
        constants {
            /// The bytes of such a packed store. Wider ones cost more in registers than they save.
            pack_word: usize = 4;
            /// A small copy is cut finely enough to give each multiprocessor this many tiles.
            tiles_per_multiprocessor: usize = 4;
            /// In L2, unaligned rows of at least this many bytes gain from a second shared tile.
            least_ragged_row: usize = 256;
            /// If a broadcast dimension has a destination stride under the first number, the tile's
            /// aspect is multiplied by the second: its rows grow along the broadcast without more
            /// loads.
            early_broadcast: (usize, usize) = (512, 8);
            /// The fewest and the most threads of a block.
            threads: (usize, usize) = (128, 512);
            /// The bytes of the source that L2 fetches at a time.
            fetch_bytes: usize = 256;
            /// Where the destination is better aligned, blocks follow the source's rows if those have
            /// under this many times the tiles of the destination's.
            source_first_ratio: usize = 4;
            /// A tile's side may grow by its length divided by this, so that tiles start on cache
            /// lines.
            stretch_divisor: usize = 4;
            /// The last tile may then overlap the one before, by at most the extent divided by this.
            repeat_divisor: usize = 6;
            /// The capacities that a search tries, in sixths of the usual one.
            search_sixths: [usize; 3] = [6, 4, 9];
            /// The aspects that a search tries.
            search_aspects: [usize; 4] = [1, 2, 4, 16];
            /// A smaller predicted gain is as likely to be a loss.
            least_gain: f64 = 0.02;
            /// The model by which a search predicts a tile's time.
            cost: TileCost = TileCost::H100;
            /// A thread map that permutes this fast is hidden behind global memory, and ends the
            /// search.
            good_bytes_per_cycle: usize = 14;
        }
    }

    /// The simple transpose kernel.
    simple: SimplePolicy {
        settings {
            /// copies of at least this many bytes go to the general transpose kernel, and not the simple one.
            most_bytes = 64 << 20, "simple_bytes", Any;
            /// the bytes of the simple kernel's tile. From `crowded_bytes` on it has twice as many.
            tile_bytes = 8 << 10, "simple_tile_bytes", Powers(256, 16 << 10);
            /// its smallest tile. Tiles shrink towards that so that a small copy fills the GPU.
            least_tile_bytes = 4 << 10, "simple_least_tile_bytes", Powers(256, 16 << 10);
            /// the most vectors that each of its threads moves on either side.
            thread_vectors = 16, "simple_thread_vectors", Powers(1, 16);
        }
        constants {
            /// A small copy is cut finely enough to give each multiprocessor this many tiles.
            tiles_per_multiprocessor: usize = 8;
            /// The usual threads of a block.
            threads: usize = 128;
            /// A tile shrinks if it takes more threads than the first number, and more than one for each
            /// so many bytes as the second.
            most_threads: (usize, usize) = (160, 32);
            /// The most bytes that a thread moves on either side, or half as many in single words.
            thread_bytes: usize = 64;
            /// In a small tile it moves fewer, but no fewer words than this.
            least_words: usize = 16;
            /// Whole dimensions may make a tile twice its usual size, or four times while it stays under this.
            room: usize = 16 << 10;
            /// The fewest bytes of a tile's rows.
            least_row: usize = 64;
            /// The rows of the source in a tile, and of the destination before they fill it up.
            rows: (usize, usize) = (64, 32);
            /// The destination's rows in a tile, if they start inside sectors.
            ragged_rows: usize = 16;
        }
    }

    /// Copies under indices.
    indexed: IndexedPolicy {
        settings {
            /// rows of narrow words are moved as realigned vectors if their runs have at least this
            /// many bytes.
            thread_group_run = 128, "indexed_run", Any;
            /// in an indexed copy smaller than this, each thread takes one word.
            spread_bytes = 2 << 20, "indexed_spread_bytes", Any;
            /// a thread looks up one row for all its words, if that puts them a multiple of this many
            /// bytes apart.
            stretch_bytes = 128, "indexed_stretch", Powers(1, 1 << 20);
            /// the longest source line that a block holds in shared memory, where an index picks single
            /// words from it.
            line_bytes = 48 << 10, "indexed_line_bytes", UpTo(60 << 10);
            /// the shortest source line that is worth holding in shared memory.
            least_line_bytes = 2 << 10, "indexed_least_line_bytes", Any;
            /// the fewest lines for that method, which gives each line one block.
            least_lines = 128, "indexed_lines", Any;
            /// the longest destination index in which the copy kernel itself looks for duplicates.
            lookahead_pairs = 256, "indexed_lookahead_pairs", UpTo(4096);
            /// the most comparisons, of one entry with 128 others, that the copy kernel may spend on
            /// duplicates.
            lookahead_rounds = 16 << 10, "indexed_lookahead_rounds", Any;
            /// the longest destination index whose duplicates one extra launch finds. A longer one
            /// takes two.
            tiled_pairs = 32 << 10, "indexed_tiled_pairs", UpTo(1 << 20);
            /// the entries that each block of that one launch keeps in shared memory.
            tile_pairs = 128, "indexed_tile_pairs", Powers(1, Winners::MAX_TILE);
            /// the most shared memory in which a block holds columns of rows that move within one
            /// array.
            held_bytes = 64 << 10, "indexed_held_bytes", UpTo(64 << 10);
            /// the words that each thread of such a block stores at a time.
            held_words = 2, "indexed_held_words", Powers(1, 8);
            /// the fewest bytes of each row that such a block must hold. Otherwise the rows go through
            /// scratch.
            least_held_run = 64, "indexed_held_run", Any;
            /// the scratch of a GPU for rows that move within one array. L2 should hold it.
            stage_bytes = 16 << 20, "indexed_stage_bytes", Any;
            /// the scratch of the host for rows that move within one array.
            host_stage_bytes = 2 << 20, "host_indexed_stage_bytes", Any;
            /// the fewest bytes of each row that pass through scratch at a time, even if that takes
            /// more of it.
            least_stage_run = 128, "indexed_stage_run", Any;
        }
        constants {
            /// The pairs of rows that the host copies at a time. The first number lets L1 hold their
            /// offsets. The second is for columns, so that a batch uses most of each cache line that it
            /// touches.
            host_batches: [usize; 2] = [512, 16 << 10];
            /// A block that moves rows within one array takes the first number of bytes of each row, or
            /// more while all rows together stay under the second.
            held_block: (usize, usize) = (256, 16 << 10);
            /// A line goes to shared memory only if the index picks at least the line's words divided
            /// by this.
            line_divisor: usize = 4;
            /// The threads of a block, and the items of each thread, under `max_sms`.
            capped_block: (usize, usize) = (512, 8);
        }
    }

    /// Lists of copies.
    list: ListPolicy {
        settings {
            /// a piece gets a launch of its own if that saves about the time of moving this many bytes.
            own_bytes = 4 << 20, "list_own_bytes", Any;
            /// a piece of at least this many bytes is moved as realigned vectors, even if its words are
            /// wide.
            realigned_bytes = 1 << 20, "list_realigned_bytes", Any;
            /// a list that would take more launches than this gets a table in the GPU's memory.
            launches = 3, "list_launches", Any;
            /// the pieces of a long list that are planned and run at a time.
            window = 2048, "list_window", Powers(1, 1 << 22);
            /// pieces that interleave are moved together if they have at least this many bytes in all.
            interleave_bytes = 4 << 20, "weave_bytes", Any;
            /// the longest mean run, in bytes, of unaligned pieces that are moved together.
            interleave_run = 1024, "weave_run", UpTo(4096);
            /// the longest mean run, in bytes, of aligned pieces that are moved together.
            interleave_aligned_run = 256, "weave_aligned_run", UpTo(4096);
            /// the shared memory of a block of the interleave kernel.
            interleave_tile_bytes = 36 << 10, "weave_tile_bytes", UpTo(48 << 10);
        }
        constants {
            /// This many pieces of equal shape, at evenly spaced addresses, become one copy.
            least_stacked: usize = 16;
            /// Runs count as aligned at multiples of this many bytes, which DRAM moves at a time.
            seam_bytes: usize = 64;
            /// The longest row of pieces that are moved together.
            interleave_row: usize = 8 << 10;
            /// The bytes that each thread of the interleave kernel writes.
            interleave_thread_bytes: usize = 64;
            /// A block of that kernel must write this many bytes to be worth its set-up.
            least_interleave_tile: usize = 256;
            /// A narrower access costs a thread as much as one of this many bytes.
            least_access: usize = 4;
        }
    }

    /// Copies in chunks: between the host and a GPU, within a buffer, and between ranks.
    transfer: TransferPolicy {
        settings {
            /// the copy engine moves rows of at least this many bytes to and from pinned memory.
            dma_row = 2048, "dma_row", Any;
            /// a transposition of more bytes of pinned memory crosses the bus whole, and is permuted in
            /// the GPU's memory.
            relay_bytes = 256 << 10, "relay_bytes", Any;
            /// the bytes of such a transposition that cross at a time.
            relay_chunk_bytes = 32 << 20, "relay_chunk_bytes", Powers(16, 32 << 20);
            /// the bytes of pageable memory that are staged at a time. Two chunks are under way at
            /// once.
            staging_bytes = 8 << 20, "staging_bytes", Powers(16, 32 << 20);
            /// a chunk of a copy whose sides overlap, if some order of chunks keeps the source whole.
            overlap_bytes = 16 << 20, "overlap_chunk_bytes", Powers(16, 1 << 30);
            /// the most that a rank sends in one round of a resharding. All ranks must have the same.
            round_bytes = 16 << 20, "reshard_round_bytes", Powers(16, 1 << 30);
        }
        constants {
            /// A GPU is slow to write memory that the host's cores have in their caches. So a download
            /// takes turns among this many bytes of pinned memory, which is more than the caches hold.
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
            /// the fewest bytes that are worth a thread of the host.
            thread_bytes = 512 << 10, "host_thread_bytes", Powers(64, 1 << 40);
            /// the bytes of data in a tile on the host.
            tile_bytes = 64 << 10, "host_tile_bytes", Powers(16, 1 << 18);
            /// a permutation of at least this many bytes uses non-temporal stores, which bypass the
            /// host's caches. Long runs do from twice as many on, and widening casts from six times.
            stream_bytes = 8 << 20, "host_stream_bytes", Any;
            /// the bytes of data in a tile of a copy with non-temporal stores.
            staged_bytes = 128 << 10, "host_staged_bytes", Powers(16, 1 << 18);
            /// the ratio of such a tile's row length in the source to that in the destination.
            aspect = 1, "host_lean", Powers(1, 256);
            /// contiguous runs of at least this many bytes need no tiles on the host.
            long_run = 1024, "host_long_run", Any;
            /// in a copy of at least this many bytes, each tile on the host prefetches the next one's
            /// source.
            prefetch_bytes = 2 << 20, "host_prefetch_bytes", Any;
        }
        constants {
            /// This many runs are moved sooner than a tile's tables are filled.
            few_runs: usize = 64;
            /// What a thread copies at a time where there is nothing to permute.
            piece_bytes: usize = 128 << 10;
            /// It takes more, up to `host_thread_bytes`, as long as that leaves this many pieces.
            pieces: usize = 16;
            /// Along runs of this length the processor fetches ahead better by itself.
            self_fetching_run: usize = 16 << 10;
            /// Rows of the destination that are shorter have few whole lines to stream.
            least_streamed_row: usize = 256;
            /// Rows of at least this many bytes that repeat one element are written in the
            /// destination's order.
            repeated_row: usize = 512;
            /// A conversion uses non-temporal stores from this many times `host_stream_bytes` on.
            converted_stream_times: usize = 6;
            /// The bytes of a tile that is converted in order and then streamed. L1 should hold it.
            converted_tile_bytes: usize = 16 << 10;
            /// Runs of a cache line or more take non-temporal stores from this many times
            /// `host_stream_bytes` on. Plain stores of those are the faster while L3 holds both sides.
            run_stream_times: usize = 2;
            /// Long runs and dense conversions need no tiles under this many times `host_small_bytes`.
            long_small_times: usize = 16;
            /// A piece of a large list is streamed if it has at least this many bytes.
            least_streamed_piece: usize = 4096;
            /// Tiles follow the source only if the cache lines that they leave half written take at
            /// most this many bytes.
            tail_bytes: usize = 2 << 20;
            /// Up to this many channels that do not fill a lane are shuffled, not transposed.
            channels: usize = 4;
        }
    }

    /// Numbers with a scale for each block, and numbers of 4 bits.
    blocks: BlocksPolicy {
        settings {
            /// threads of a block that quantises or dequantises, unless a block of numbers needs more.
            threads = 128, "quantize_threads", Powers(32, 512);
            /// the most numbers of a block that is quantised in one read. A larger one is read twice.
            fused_numbers = 32 << 10, "quantize_fused_numbers", UpTo(32 << 10);
            /// the numbers that each thread holds while it quantises, unless a block is too large for that.
            thread_numbers = 32, "quantize_thread_numbers", Powers(16, 32);
            /// each thread holds half as many in a quantisation of fewer numbers than this, and also where
            /// it loads them one by one.
            spread_numbers = 2 << 20, "quantize_spread_numbers", Any;
            /// the least percentage of their tiles that numbers must fill, if they are to go through tiles of
            /// 128 x 128.
            least_tile_percent = 25, "quantize_tile_percent", UpTo(200);
        }
        constants {
            /// Numbers that are loaded one by one need at least this many threads for each block, so that a
            /// warp's loads share cache lines.
            least_scalar_team: usize = 4;
            /// Rows are cut into runs if the last one's gap is at most their length divided by this.
            run_divisor: usize = 2;
            /// A team stores its block for up to this many entries of an index, if they share its row.
            most_repeats: usize = 16;
            /// The host's segments of numbers take this fraction of `host_tile_bytes` as `f32`, so that L1
            /// holds them.
            segment_divisor: usize = 8;
            /// The host goes along another axis than the innermost, if that has fewer numbers than this.
            short_line: usize = 16;
            /// A segment whose numbers lie far apart in the source has this many, each with a cache line.
            gathered_segment: usize = 256;
        }
    }

    /// The kernels that make an index, or sum through one.
    routing: RoutingPolicy {
        settings {
            /// threads of a block that makes an index or sums rows, unless it groups keys.
            threads = 128, "routing_threads", Powers(32, 512);
            /// the keys that each warp groups, unless there are too many for that.
            warp_keys = 128, "group_warp_keys", Powers(32, 1 << 20);
            /// the warps of a block that groups keys, unless there are too many keys or groups for that.
            warps = 8, "group_warps", Powers(1, 32);
            /// a thread that packs padded rows takes one more round for each so many bytes that are written.
            round_bytes = 8 << 20, "ragged_round_bytes", Any;
        }
        constants {
            /// The most blocks that group keys. Each reads the counts of all others.
            most_tiles: usize = 128;
            /// The most rounds of a thread that packs padded rows.
            most_rounds: usize = 4;
        }
    }

    /// Select and run-length encoding.
    select: SelectPolicy {
        settings {
            /// threads of a block that selects or encodes.
            threads = 256, "select_threads", Powers(32, 512);
            /// the most bytes of input for each thread that selects or encodes.
            thread_bytes = 176, "select_thread_bytes", UpTo(512);
            /// the percentage of a tile's items that can be kept without a second round through shared
            /// memory.
            list_percent = 38, "select_list_percent", UpTo(100);
            /// an input smaller than this leaves shared memory to spare, and never takes a second
            /// round.
            one_round_bytes = 12 << 20, "one_round_bytes", Any;
            /// the most items for each thread that compares keys, as in run-length encoding.
            encode_thread_items = 112, "encode_thread_items", UpTo(120);
            /// a tile that keeps more than this percentage of its narrow items compacts them by
            /// visiting all, and not only those that it keeps.
            sparse_percent = 12, "select_sparse_percent", UpTo(100);
        }
    }

    /// Run-length decoding.
    decode: DecodePolicy {
        settings {
            /// threads of a block that decodes runs.
            threads = 128, "decode_threads", Powers(32, 512);
            /// the most bytes of keys and lengths for each thread that decodes.
            thread_bytes = 96, "decode_thread_bytes", UpTo(512);
            /// the most bytes that a decoding block writes.
            block_bytes = 256 << 10, "decode_block_bytes", Powers(1, 1 << 20);
            /// decoding blocks write less each, down to 8 KiB, so that there are at least this many.
            blocks = 1024, "decode_blocks", Powers(1, 1 << 16);
            /// if a block has no run of more bytes than this, each thread writes its own runs.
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
            /// the most bytes of input for each thread that scans.
            thread_bytes = 176, "scan_thread_bytes", UpTo(512);
        }
        constants {
            /// The most threads of a block.
            most_threads: usize = 512;
            /// In a row scan, neighbouring threads load this many bytes of one line together.
            run_bytes: usize = 64;
            /// The bytes that each thread of a column scan takes from a row.
            column_scan_word: usize = 4;
            /// A column scan prefetches whole rows of tiles, up to this percentage of `prefetch_bytes`.
            column_scan_prefetch_percent: usize = 150;
            /// The most bytes of a thread's running values, where it scans several lines side by side.
            running_bytes: usize = 32;
        }
    }

    /// What select, decoding and scans share: the tile loader and the look-back.
    sequence: SequencePolicy {
        settings {
            /// the most items that a thread of a select or scan takes.
            thread_items = 88, "thread_items", UpTo(120);
            /// the most input that a thread of a select or scan takes, if all of it is under
            /// `short_bytes`.
            short_thread_bytes = 48, "short_thread_bytes", UpTo(512);
            /// a select or scan of fewer bytes takes smaller tiles, since the usual ones would leave
            /// most of the GPU idle.
            short_bytes = 9 << 19, "short_bytes", Any;
            /// nanoseconds between two polls of a look-back.
            poll_delay = 20, "poll_delay", UpTo(100_000);
            /// the bytes ahead of its tile that a select or scan prefetches into L2.
            prefetch_bytes = 7 << 19, "prefetch_bytes", UpTo(1 << 30);
        }
        constants {
            /// With fewer items than the first number, each thread takes at most the second.
            short_items: (usize, usize) = (2 << 20, 24);
        }
    }

    /// Batches of buffers.
    batch: BatchPolicy {
        settings {
            /// the tiles of descriptors for each multiprocessor, in a batch that is large enough.
            tiles = 32, "batch_tiles", Powers(1, 1024);
            /// the helper blocks for each multiprocessor, which share the work of tiles with long
            /// buffers.
            helpers = 8, "batch_helpers", Powers(1, 64);
            /// the most bytes that a tile of descriptors copies without helpers.
            heavy_bytes = 512 << 10, "batch_heavy_bytes", Powers(32, 1 << 24);
            /// the bytes that a helper block copies at a time.
            piece_bytes = 64 << 10, "batch_piece_bytes", Powers(32, 1 << 24);
            /// the vectors that each thread of a batch has in flight. It has twice as many among few,
            /// long buffers.
            vectors = 2, "batch_vectors", Powers(1, 4);
            /// scattered buffers of whole 4-byte words are copied word by word, up to this mean length
            /// in bytes.
            word_mean = 32, "batch_word_mean", UpTo(256);
            /// other scattered buffers are copied byte by byte, up to this mean length.
            byte_mean = 16, "batch_byte_mean", UpTo(256);
        }
        constants {
            /// A tile of at most this many descriptors needs little searching, and spends its registers
            /// on loads.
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
    /// The input that a thread takes, of a family's `usual`, if there are `all` bytes in all.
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
    /// Whether so many bytes of long runs are one thread's work, and gain nothing from tiles.
    #[inline]
    pub fn is_small_for_long_runs(&self, bytes: usize) -> bool {
        bytes / self.long_small_times < self.small_bytes && bytes / 2 < self.thread_bytes
    }

    /// Whether so many bytes, in runs of a cache line or more, take non-temporal stores.
    #[inline]
    pub fn streams_runs(&self, bytes: usize) -> bool {
        bytes / self.run_stream_times >= self.stream_bytes
    }

    /// For the parts of a copy of `bytes` bytes, which stream if the whole would.
    pub fn for_parts_of(&self, bytes: usize) -> Self {
        let least = if self.streams_runs(bytes) { self.least_streamed_piece } else { usize::MAX };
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
