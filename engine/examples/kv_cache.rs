//! Gathers one sequence's pages from a KV cache, and turns each from [tokens, heads, dim] to
//! [heads, tokens, dim] on the way. It runs on the first GPU, or on the host if there is none.
//!
//!     cargo run --release --example kv_cache

use half::bf16;
use restride::{Buffer, BufferMut, Count, Error, Host, Layout, Stream, View, ViewMut};

const PAGES: usize = 64;
const TOKENS: usize = 16;
const HEADS: usize = 8;
const DIM: usize = 128;
const PAGE: usize = TOKENS * HEADS * DIM;

/// The pages that the sequence has, in order.
const TABLE: [u32; 4] = [41, 7, 63, 12];

/// Gives the number of entries of the table that named no page.
fn gather<'a>(
    cache: impl Into<Buffer<'a, bf16>>,
    table: impl Into<View<'a, u32>>,
    keys: impl Into<BufferMut<'a, bf16>>,
    stream: &impl Stream,
) -> Result<u64, Error> {
    let src = View::new(cache, Layout::row_major([PAGES, TOKENS, HEADS, DIM])?)?;
    // Attention wants [heads, all tokens, dim]. That is viewed as pages of the same shape.
    let heads_first = Layout::row_major([HEADS, TABLE.len(), TOKENS, DIM])?;
    let dst = ViewMut::new(keys, heads_first.permute([1, 2, 0, 3])?)?;
    let mut skipped = Count::new(stream)?;
    restride::copy_pages(src, Some(table.into()), dst, None, &mut skipped, stream)?;
    skipped.get(stream)
}

fn main() -> Result<(), Error> {
    // Each value is the number of its page.
    let cache: Vec<bf16> = (0..PAGES * PAGE).map(|k| bf16::from_f32((k / PAGE) as f32)).collect();
    let mut keys = vec![bf16::ZERO; TABLE.len() * PAGE];

    let skipped = match restride::cuda::open(0) {
        Ok(context) => {
            let stream = context.default_stream();
            let cache = stream.clone_htod(&cache)?;
            let table = stream.clone_htod(&TABLE)?;
            let mut on_gpu = stream.clone_htod(&keys)?;
            let skipped = gather(&cache, &table, &mut on_gpu, &stream)?;
            keys = stream.clone_dtoh(&on_gpu)?;
            skipped
        }
        Err(error) => {
            println!("running on the host: {error}");
            gather(&cache, &TABLE, &mut keys, &Host::new())?
        }
    };
    let first_head: Vec<_> = keys.iter().step_by(TOKENS * DIM).take(TABLE.len()).collect();
    println!("the first head has pages {first_head:?}; {skipped} were skipped");
    Ok(())
}
