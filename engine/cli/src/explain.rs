//! `explain`: a plan, for people or as JSON.

use std::io::Write;

use anyhow::Result;
use itertools::Itertools;
use restride::layout::{Dim, Pair};
use restride::{CopyPlan, Layout, Policy, Target};
use serde_json::{Value, json};

use crate::device::Choice;

#[derive(clap::Args)]
pub struct Arguments {
    /// The source, as shape:strides+offset in elements, such as '(25,70):(1,25)+80'.
    src: Layout,
    /// The destination. A shape alone, such as '(25,70)', is row-major.
    dst: Layout,
    /// The element: a type such as u8, bf16, f32 or c128, or a number of bytes.
    #[arg(long, default_value = "f32", value_parser = element_size)]
    dtype: usize,
    /// What to plan for. Any but the host means an H100.
    #[arg(long, value_enum, default_value = "cuda")]
    device: Choice,
    /// Settings that replace the default policy's, such as 'tile_bytes=8192'.
    #[arg(long)]
    policy: Option<Policy>,
    /// Prints one JSON object.
    #[arg(long)]
    json: bool,
}

fn element_size(dtype: &str) -> Result<usize, String> {
    match dtype.trim().to_lowercase().as_str() {
        "u8" | "i8" | "f8" | "fp8" | "bool" | "uint8" | "int8" => Ok(1),
        "u16" | "i16" | "f16" | "bf16" | "uint16" | "int16" | "float16" | "bfloat16" => Ok(2),
        "u32" | "i32" | "f32" | "uint32" | "int32" | "float32" => Ok(4),
        "u64" | "i64" | "f64" | "c64" | "uint64" | "int64" | "float64" | "complex64" => Ok(8),
        "u128" | "i128" | "c128" | "complex128" => Ok(16),
        bytes => bytes
            .parse()
            .map_err(|_| "give a type such as u8, bf16 or f32, or a number of bytes".into()),
    }
}

pub fn run(arguments: &Arguments, out: &mut impl Write) -> Result<()> {
    let target = if arguments.device == Choice::Host { Target::host() } else { Target::h100() };
    let target = target.with_policy(arguments.policy.clone().unwrap_or_default());
    let plan = CopyPlan::new(&arguments.src, &arguments.dst, arguments.dtype, &target)?;
    if arguments.json {
        return Ok(writeln!(out, "{}", as_json(&plan))?);
    }
    let Arguments { src, dst, dtype, .. } = arguments;
    writeln!(out, "{:<14}{dtype:>2}-byte  {src} -> {dst}", "given")?;
    for (pass, pair) in plan.passes() {
        let [src, dst] = sides(&pair);
        writeln!(out, "{:<14}{:>2}-byte  {src} -> {dst}", pass.name(), pair.element())?;
    }
    writeln!(out, "\nkernel        {}: {}", plan.kernel(), plan.reason())?;
    if let Some(tile) = plan.tile() {
        writeln!(out, "tile          ({})", tile.iter().format(","))?;
    }
    if let Some(g) = plan.geometry() {
        writeln!(out, "vectors       {}-byte loads, {}-byte stores", g.load_bytes, g.store_bytes)?;
        let (blocks, threads, shared) = (g.blocks, g.threads, g.shared_bytes);
        writeln!(out, "launch        {blocks} blocks of {threads} threads, {shared} bytes shared")?;
        writeln!(out, "instance      {}", g.instance)?;
    }
    Ok(())
}

fn as_json(plan: &CopyPlan) -> Value {
    let passes = plan.passes().map(|(pass, pair)| {
        let [src, dst] = sides(&pair);
        json!({"pass": pass.name(), "elem": pair.element(), "src": src, "dst": dst})
    });
    let launch = plan.geometry().map(|g| {
        json!({
            "instance": g.instance,
            "blocks": g.blocks,
            "threads": g.threads,
            "shared_bytes": g.shared_bytes,
            "load_bytes": g.load_bytes,
            "store_bytes": g.store_bytes,
        })
    });
    json!({
        "kernel": plan.kernel().to_string(),
        "reason": plan.reason(),
        "passes": passes.collect_vec(),
        "tile": plan.tile(),
        "launch": launch,
    })
}

/// Both sides in the notation of layouts, counted in the pair's elements.
fn sides(pair: &Pair) -> [String; 2] {
    let element = pair.element() as isize;
    let side = |stride: fn(&Dim) -> isize, offset: isize| {
        let shape = pair.dims().iter().map(|dim| dim.extent).format(",");
        let strides = pair.dims().iter().map(|dim| stride(dim) / element).format(",");
        let offset = if offset == 0 { String::new() } else { format!("+{}", offset / element) };
        format!("({shape}):({strides}){offset}")
    };
    [side(|dim| dim.src, pair.src_offset()), side(|dim| dim.dst, pair.dst_offset())]
}
