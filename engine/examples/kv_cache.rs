//! The life of a paged KV cache: append tokens to it, gather a sequence, fork a block, and offload
//! blocks to the host. It runs on the first GPU, or on the host if there is none.
//!
//!     cargo run --release --example kv_cache

use half::bf16;
use restride::{
    Buffer, BufferMut, ConvertOptions, Dtype, Error, F8E4M3, Host, Indexing, Layout, Stream,
};
use restride::{View, ViewMut, convert_indexed, copy_indexed, copy_indexed_within};

const BLOCKS: usize = 64;
const PLACES: usize = 16;
const HEADS: usize = 8;
const DIM: usize = 128;
const BLOCK: usize = HEADS * PLACES * DIM;
const TOKENS: usize = 2 * PLACES;
/// The blocks of the sequence, and then the one to which its last is forked.
const TABLE: [i32; 3] = [41, 7, 12];
/// The cache holds each number over this.
const SCALE: f32 = 0.5;

/// The memory of the example, wherever it runs.
struct Buffers<'a> {
    /// [tokens, keys and values, heads, dim]
    tokens: Buffer<'a, bf16>,
    slots: Buffer<'a, i64>,
    table: Buffer<'a, i32>,
    /// Bytes of fp8: [keys and values, blocks, heads, places, dim]
    cache: BufferMut<'a, u8>,
    /// [heads, tokens, dim]
    keys: BufferMut<'a, bf16>,
    /// [keys and values, the table's blocks, block]
    offloaded: BufferMut<'a, u8>,
}

/// The keys and the values of an array whose first axis has both.
fn halves<T>(both: ViewMut<'_, T>) -> Result<[ViewMut<'_, T>; 2], Error> {
    let (keys, values) = both.split_at(0, 1)?;
    Ok([keys.select(0, 0)?, values.select(0, 0)?])
}

fn serve(buffers: Buffers<'_>, stream: &impl Stream) -> Result<(), Error> {
    let tokens = View::from_shape(buffers.tokens, [TOKENS, 2, HEADS, DIM])?;
    // A slot is a block and a place in it, so those two axes go first.
    let by_slot = Layout::row_major([2, BLOCKS, HEADS, PLACES, DIM])?.permute([0, 1, 3, 2, 4])?;
    let mut caches = halves(ViewMut::of_dtype(buffers.cache, Dtype::F8E4M3, by_slot)?)?;
    let table = View::from(buffers.table);

    // Append: the keys and the values become fp8 in one launch.
    let new = [tokens.clone().select(1, 0)?, tokens.select(1, 1)?];
    let (slots, quantise) =
        (Indexing::new().dst(buffers.slots, 2), ConvertOptions::new().divisor(SCALE));
    convert_indexed(&new, &mut caches, slots, &[quantise], stream)?;

    // Gather: attention wants the sequence's keys as bf16, with the heads first.
    let heads_first = Layout::row_major([HEADS, 2, PLACES, DIM])?.permute([1, 2, 0, 3])?;
    let keys = ViewMut::new(buffers.keys, heads_first)?;
    let (blocks, restore) =
        (Indexing::new().src(table.clone().slice(0, ..2)?, 1), ConvertOptions::new().scale(SCALE));
    convert_indexed(&[caches[0].view()], &mut [keys], blocks, &[restore], stream)?;

    // Fork: a second sequence gets its own copy of the last block.
    let fork =
        Indexing::new().src(table.clone().select(0, 1)?, 1).dst(table.clone().select(0, 2)?, 1);
    copy_indexed_within(&mut caches, fork, stream)?;

    // Offload: four multiprocessors nearly fill the bus, and the model has all the others.
    let packed =
        Layout::row_major([2, TABLE.len(), HEADS, PLACES, DIM])?.permute([0, 1, 3, 2, 4])?;
    let mut on_host = halves(ViewMut::of_dtype(buffers.offloaded, Dtype::F8E4M3, packed)?)?;
    let srcs = caches.each_ref().map(ViewMut::view);
    copy_indexed(&srcs, &mut on_host, Indexing::new().src(table, 1).max_sms(4), stream)
}

fn main() -> Result<(), Error> {
    // A token's numbers say in which of the sequence's blocks it is.
    let number = |k: usize| bf16::from_f32((1 + k / (2 * BLOCK)) as f32);
    let tokens: Vec<_> = (0..2 * TOKENS * HEADS * DIM).map(number).collect();
    let slot =
        |token: usize| i64::from(TABLE[token / PLACES]) * PLACES as i64 + (token % PLACES) as i64;
    let slots: Vec<_> = (0..TOKENS).map(slot).collect();
    let (mut keys, mut offloaded) =
        (vec![bf16::ZERO; 2 * BLOCK], vec![0_u8; 2 * TABLE.len() * BLOCK]);

    match restride::cuda::open(0) {
        Ok(context) => {
            let stream = context.default_stream();
            let (tokens, slots, table) = (
                stream.clone_htod(&tokens)?,
                stream.clone_htod(&slots)?,
                stream.clone_htod(&TABLE)?,
            );
            let (mut cache, mut gathered) =
                (stream.alloc_zeros::<u8>(2 * BLOCKS * BLOCK)?, stream.clone_htod(&keys)?);
            // SAFETY: the offload writes all of it before it is read.
            let mut pinned = unsafe { context.alloc_pinned::<u8>(offloaded.len())? };
            let buffers = Buffers {
                tokens: (&tokens).into(),
                slots: (&slots).into(),
                table: (&table).into(),
                cache: (&mut cache).into(),
                keys: (&mut gathered).into(),
                offloaded: (&mut pinned).into(),
            };
            serve(buffers, &stream)?;
            (keys, offloaded) = (stream.clone_dtoh(&gathered)?, pinned.as_slice()?.into());
        }
        Err(error) => {
            println!("running on the host: {error}");
            let mut cache = vec![0_u8; 2 * BLOCKS * BLOCK];
            let buffers = Buffers {
                tokens: (&tokens).into(),
                slots: (&slots).into(),
                table: (&TABLE).into(),
                cache: (&mut cache).into(),
                keys: (&mut keys).into(),
                offloaded: (&mut offloaded).into(),
            };
            serve(buffers, &Host::new())?;
        }
    }
    let first_head: Vec<_> =
        keys.iter().step_by(PLACES * DIM).take(2).map(|key| key.to_f32()).collect();
    let blocks: Vec<_> = offloaded
        .iter()
        .step_by(BLOCK)
        .map(|&bits| F8E4M3::from_bits(bits).to_f32() * SCALE)
        .collect();
    assert_eq!(
        (&first_head[..], &blocks[..]),
        (&[1.0, 2.0][..], &[1.0, 2.0, 2.0, 1.0, 2.0, 2.0][..])
    );
    println!(
        "the gathered keys are of blocks {first_head:?}, and the offloaded ones of {blocks:?}"
    );
    Ok(())
}
