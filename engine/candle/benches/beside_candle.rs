//! Times each method beside candle's own operation: with the feature `cuda`, on the first GPU.

use std::time::Instant;

use candle_core::{DType, Device, Result, Tensor};
use restride_candle::Restride;

type Call<'a> = &'a dyn Fn() -> Result<Tensor>;

fn main() -> Result<()> {
    let device = &Device::cuda_if_available(0)?;
    let calls = if device.is_cuda() { 20 } else { 1 };
    let microseconds = |call: Call<'_>| {
        let start = Instant::now();
        (0..calls).try_for_each(|_| call().map(drop))?;
        device.synchronize().map(|()| start.elapsed().as_secs_f64() * 1e6 / f64::from(calls))
    };
    // The two take turns, and the best of each counts.
    let contest = |name: &str, theirs: Call<'_>, ours: Call<'_>| -> Result<()> {
        let (mut before, mut after) = (f64::INFINITY, f64::INFINITY);
        for _ in 0..7 {
            (before, after) = (before.min(microseconds(theirs)?), after.min(microseconds(ours)?));
        }
        println!("{name:<24}{before:>10.0}{after:>10.0}{:>8.2}", before / after);
        Ok(())
    };
    println!("{:<24}{:>10}{:>10}{:>8}", "microseconds", "candle", "restride", "lead");

    let random = |shape: &[usize]| Tensor::rand(0_f32, 1.0, shape, device);
    let singles = random(&[2, 512, 32, 128])?;
    let keys = singles.to_dtype(DType::BF16)?;
    let (heads, transposed) = (keys.transpose(1, 2)?, keys.permute((0, 2, 3, 1))?);
    contest("split heads", &|| heads.contiguous(), &|| heads.fast_contiguous())?;
    contest("transpose keys", &|| transposed.contiguous(), &|| transposed.fast_contiguous())?;
    contest("f32 to bf16", &|| singles.to_dtype(DType::BF16), &|| {
        singles.fast_to_dtype(DType::BF16)
    })?;
    let parts = [keys.clone(), keys.narrow(1, 0, 1)?.contiguous()?];
    contest("append a token", &|| Tensor::cat(&parts, 1), &|| Tensor::fast_cat(&parts, 1))?;
    contest("pad", &|| keys.pad_with_zeros(3, 3, 3), &|| keys.fast_pad_with_zeros(3, 3, 3))?;
    let odds = random(&[256, 1024])?;
    contest("cumsum", &|| odds.cumsum(1), &|| odds.fast_cumsum(1))?;

    let cache = random(&[16384, 8, 128])?.to_dtype(DType::BF16)?;
    let slots = Tensor::from_iter((0..2048_u32).map(|k| k * 4099 % 16384), device)?;
    contest("read slots", &|| cache.index_select(&slots, 0), &|| cache.read_slots(&slots, 1))?;
    let rows = cache.index_select(&slots, 0)?;
    let places = slots.reshape((2048, 1, 1))?.broadcast_as(rows.shape())?.contiguous()?;
    contest(
        "write slots",
        &|| cache.scatter_set(&places, &rows, 0).map(|()| cache.clone()),
        &|| cache.write_slots(&slots, 1, &rows).map(|()| cache.clone()),
    )
}
