//! `explain`: a plan, for people or as JSON.

use std::io::Write;

use anyhow::{Context, Result};
use itertools::Itertools;
use restride::{
    Buffer, BufferMut, Dtype, Explanation, Layout, Place, Policy, Step, Target, View, ViewMut,
    untyped,
};
use serde_json::{Value, json};

use crate::device::Choice;
use crate::dtype::{Element, ScalingFlags, parse_element, parse_number};

#[derive(clap::Args)]
pub struct Arguments {
    /// The source, as shape:strides+offset in elements, such as '(25,70):(1,25)+80'.
    src: Layout,
    /// The destination. A shape alone, such as '(25,70)', is row-major.
    dst: Layout,
    /// The element: a type such as u8, bf16, f32 or c128, or a number of bytes.
    #[arg(long, default_value = "f32", value_parser = parse_element)]
    dtype: Element,
    /// Converts to this type.
    #[arg(long, value_name = "DTYPE", value_parser = parse_number)]
    to: Option<Dtype>,
    #[command(flatten)]
    scaling: ScalingFlags,
    /// Matches the elements of two shapes in row-major order.
    #[arg(long, conflicts_with = "to", conflicts_with_all = ScalingFlags::STEPS)]
    reshape: bool,
    /// Both layouts are of one buffer.
    #[arg(long, conflicts_with_all = ["to", "reshape", "src_memory", "dst_memory"])]
    #[arg(conflicts_with_all = ScalingFlags::STEPS)]
    within: bool,
    /// Where the source lies.
    #[arg(long, value_enum, default_value = "device")]
    src_memory: Memory,
    /// Where the destination lies.
    #[arg(long, value_enum, default_value = "device")]
    dst_memory: Memory,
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

#[derive(Clone, Copy, clap::ValueEnum)]
enum Memory {
    /// That of --device.
    Device,
    Pinned,
    Pageable,
}

pub fn run(arguments: &Arguments, out: &mut impl Write) -> Result<()> {
    let explanation = arguments.explain()?;
    Ok(if arguments.json {
        writeln!(out, "{}", as_json(&explanation))
    } else {
        writeln!(out, "{explanation}")
    }?)
}

impl Arguments {
    fn explain(&self) -> Result<Explanation> {
        let target = if self.device == Choice::Host { Target::host() } else { Target::h100() };
        let target = target.with_policy(self.policy.clone().unwrap_or_default());
        let place = |memory| [target.place(), Place::Pinned, Place::Host][memory as usize];
        let from = Buffer::placeholder(place(self.src_memory), usize::MAX);
        let to = BufferMut::placeholder(place(self.dst_memory), usize::MAX);
        let src = self.src.clone();
        let dst = self.dst.clone();
        let explanation = if self.to.is_some() || self.scaling.is_scaled() {
            let dtype = self.dtype.dtype;
            let dtype = dtype.context("only numbers convert; give a --dtype such as u8 or f32")?;
            let src = View::of_dtype(from, dtype, src)?;
            let dst = ViewMut::of_dtype(to, self.to.unwrap_or(dtype), dst)?;
            let options = self.scaling.options();
            restride::explain(&target, |dry| restride::convert_with(src, dst, &options, dry))
        } else if self.within {
            restride::explain(&target, |dry| {
                untyped::copy_within(to, self.dtype.size, &src, &dst, dry)
            })
        } else {
            let src = View::untyped(from, self.dtype.size, src)?;
            let dst = ViewMut::untyped(to, self.dtype.size, dst)?;
            restride::explain(&target, |dry| match self.reshape {
                true => restride::copy_reshaped(src, dst, dry),
                false => restride::assign(src, dst, dry),
            })
        };
        Ok(explanation?)
    }
}

/// The fields of the last step stand at the top too, since most copies have only that one.
fn as_json(explanation: &Explanation) -> Value {
    let steps = explanation.steps().iter().map(step_as_json).collect_vec();
    let mut all = steps.last().cloned().unwrap_or_default();
    all["route"] = explanation.route().to_string().into();
    all["chunks"] = explanation.chunks().into();
    all["scratch_bytes"] = explanation.scratch_bytes().into();
    all["steps"] = steps.into();
    all
}

fn step_as_json(step: &Step) -> Value {
    let passes = step.passes().map(|(pass, pair)| {
        let [src, dst] = pair.sides();
        json!({
            "pass": pass.name(),
            "elem": pair.element(),
            "src_elem": pair.src_element(),
            "src": src,
            "dst": dst,
        })
    });
    let launch = step.geometry().map(|g| {
        json!({
            "instance": g.instance,
            "blocks": g.blocks,
            "threads": g.threads,
            "shared_bytes": g.shared_bytes,
            "load_bytes": g.load_bytes,
            "store_bytes": g.store_bytes,
        })
    });
    let host = step.host_method();
    let host = host.map(|m| json!({"simd": m.simd, "mover": m.mover, "streams": m.streams}));
    json!({
        "kernel": step.kernel().to_string(),
        "reason": step.reason(),
        "passes": passes.collect_vec(),
        "tile": step.tile(),
        "launch": launch,
        "host": host,
    })
}
