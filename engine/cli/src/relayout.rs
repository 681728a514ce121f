//! `copy`: re-lays a NumPy file.

use std::fs::File;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use restride::{Dtype, Layout, Pattern, Plans, Slice, Stream, Target, View, ViewMut};
use restride_workloads::size;

use crate::device::Choice;
use crate::dtype::{ScalingFlags, parse_number};
use crate::note::note;
use crate::npy::Header;
use crate::output::Output;

#[derive(clap::Args)]
pub struct Arguments {
    /// The .npy file to read.
    input: PathBuf,
    /// The .npy file to write. It appears whole or not at all.
    output: PathBuf,
    /// A NumPy index such as '::2,10:20' or '...,0'.
    #[arg(long, allow_hyphen_values = true)]
    slice: Option<String>,
    /// The axes to reverse, such as 0,-1.
    #[arg(long, value_name = "AXES", allow_hyphen_values = true)]
    flip: Option<String>,
    /// The new order of the axes, such as 0,3,1,2.
    #[arg(long, value_name = "AXES", allow_hyphen_values = true)]
    permute: Option<String>,
    /// An einops pattern, such as 'b (h p) w -> b h (p w)'.
    #[arg(long, allow_hyphen_values = true)]
    pattern: Option<String>,
    /// The extents of the pattern's axes, such as p=16,q=16.
    #[arg(long, value_name = "AXIS=N,...", requires = "pattern")]
    extents: Option<String>,
    /// Converts to this type, such as f32, bf16 or f8e4m3, by the rules of Rust's `as`.
    #[arg(long, value_parser = parse_number)]
    dtype: Option<Dtype>,
    /// What the input's bytes are, where the file does not say: bf16, f8e4m3 or f8e5m2.
    #[arg(long, value_name = "DTYPE", value_parser = parse_number)]
    input_dtype: Option<Dtype>,
    #[command(flatten)]
    scaling: ScalingFlags,
    /// The output's order in memory.
    #[arg(long, value_enum, ignore_case = true, default_value = "c")]
    order: Order,
    /// Where to copy.
    #[arg(long, value_enum, default_value = "auto")]
    device: Choice,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Order {
    /// Row-major.
    C,
    /// Column-major, as in Fortran.
    F,
}

pub fn run(arguments: &Arguments, out: &mut impl Write) -> Result<()> {
    let (input, output) = (&arguments.input, &arguments.output);
    let (mut file, mut header, src_bytes) =
        open(input).with_context(|| format!("cannot read {}", input.display()))?;
    let (src, shape) = arguments.view(header.layout()?)?;
    let (options, element) = (arguments.scaling.options(), header.element_size());
    let converts =
        arguments.dtype.or(arguments.input_dtype).is_some() || arguments.scaling.is_scaled();
    let numbers = converts
        .then(|| header.numbers(arguments.input_dtype))
        .transpose()
        .with_context(|| format!("cannot convert {}", input.display()))?;
    // Bools that are only scaled become bytes.
    let kept =
        |from| if from == Dtype::Bool && arguments.scaling.is_scaled() { Dtype::U8 } else { from };
    let dtypes = numbers.map(|(from, _)| (from, arguments.dtype.unwrap_or(kept(from))));
    dtypes.into_iter().try_for_each(|(_, to)| header.set_dtype(to))?;
    (header.shape, header.fortran_order) = (shape, arguments.order == Order::F);
    let dst = header.layout()?.reshape(src.shape())?;
    let dst_bytes = dst.len() * header.element_size();
    let cannot_write = || format!("cannot write {}", output.display());
    let saved = Output::check(output).with_context(cannot_write)?;

    let device = arguments.device.open()?;
    let [mut from, mut to] = device.allocate([src_bytes, dst_bytes])?;
    from.read_from(&mut file, src_bytes)?;
    let mut copy = |stream: &dyn Stream| {
        let from = from.buffer(0..src_bytes);
        let to = to.buffer_mut(0..dst_bytes);
        let src = src.clone();
        let dst = dst.clone();
        match dtypes {
            Some(dtypes) => {
                let src = View::of_dtype(from, dtypes.0, src)?;
                let src =
                    if matches!(numbers, Some((_, true))) { src.byte_swapped()? } else { src };
                restride::convert_with(src, ViewMut::of_dtype(to, dtypes.1, dst)?, &options, stream)
            }
            None => restride::copy(
                View::untyped(from, element, src)?,
                ViewMut::untyped(to, element, dst)?,
                stream,
            ),
        }
    };
    let mut report = "nothing to copy".into();
    if dst_bytes > 0 {
        let plans = Plans::new(&Target::of(device.stream())?, &mut copy)?;
        let kernel = plans.explain().steps()[0].kernel();
        // Compiling would be most of the time.
        plans.compile(device.stream())?;
        let seconds = device.time(|| Ok(copy(device.stream())?))?;
        let ms = seconds * 1e3;
        let speed = (dst.len() * element + dst_bytes) as f64 / seconds / 1e9;
        report = format!("{kernel} kernel, {ms:.3} ms, {speed:.1} GB/s read and written");
    }
    saved
        .write(|file| header.write(file).and_then(|()| to.write_to(file, dst_bytes)))
        .with_context(cannot_write)?;

    let (shape, name) = (header.shape.iter().format(","), device.name()?);
    Ok(writeln!(out, "{}: ({shape}), {}, on {name}: {report}", output.display(), size(dst_bytes))?)
}

/// The file at its first element, its header, and the bytes of its elements.
fn open(path: &Path) -> Result<(File, Header, usize)> {
    let mut file = File::open(path)?;
    let about = file.metadata()?;
    ensure!(about.is_file(), "it is not a regular file");
    let header = Header::read(&mut file)?;
    let needed = header.layout()?.len() as u128 * header.element_size() as u128;
    let held = about.len().saturating_sub(file.stream_position()?);
    ensure!(needed <= held.into(), "its shape needs {needed} bytes of data, but it has {held}");
    if needed < held.into() {
        note(format_args!(
            "note: ignoring {} bytes after the first array",
            u128::from(held) - needed
        ));
    }
    Ok((file, header, needed as usize))
}

impl Arguments {
    /// The input's elements in the output's order, and the shape that merges their axes.
    fn view(&self, mut layout: Layout) -> Result<(Layout, Vec<usize>)> {
        if let Some(index) = &self.slice {
            layout = apply_index(layout, index).context("bad --slice")?;
        }
        if let Some(text) = &self.flip {
            for axis in axes(text, layout.rank()).context("bad --flip")? {
                layout = layout.flip(axis)?;
            }
        }
        if let Some(text) = &self.permute {
            let permuted = axes(text, layout.rank()).and_then(|axes| Ok(layout.permute(axes)?));
            layout = permuted.context("bad --permute")?;
        }
        let Some(text) = &self.pattern else { return Ok((layout.clone(), layout.shape().into())) };
        let mut pattern = Pattern::new(text)?;
        for item in self.extents.as_deref().map(items).unwrap_or_default() {
            let (axis, extent) = item.split_once('=').unwrap_or((item, ""));
            let problem = || format!("bad --extents: {item:?} is not like p=16");
            pattern =
                pattern.with(axis.trim(), extent.trim().parse().ok().with_context(problem)?)?;
        }
        Ok(pattern.apply(&layout)?)
    }
}

/// The items of a list as Python would write it, with or without brackets.
fn items(text: &str) -> Vec<&str> {
    let text = text.trim().trim_start_matches(['(', '[']).trim_end_matches([')', ']']);
    text.trim().split_terminator(',').map(str::trim).collect()
}

/// Reads a place among `count`, where a negative one counts from the end.
fn place(text: &str, what: &str, count: usize) -> Result<usize> {
    let number: i128 = text.parse().ok().with_context(|| format!("{text:?} is not an {what}"))?;
    let count = count as i128;
    ensure!(
        (-count..count).contains(&number),
        "{what} {number} is out of range: there are {count}"
    );
    Ok(number.rem_euclid(count) as usize)
}

fn axes(text: &str, rank: usize) -> Result<Vec<usize>> {
    let axes: Vec<usize> =
        items(text).into_iter().map(|item| place(item, "axis", rank)).try_collect()?;
    ensure!(axes.iter().all_unique(), "{text} names an axis twice");
    Ok(axes)
}

/// NumPy's basic indexing: slices, integers, `None` and one `...`.
fn apply_index(mut layout: Layout, index: &str) -> Result<Layout> {
    let index = index.trim();
    ensure!(
        !index.strip_prefix('[').unwrap_or(index).contains('['),
        "a list of indices, as in {index:.80}, is not supported; give a slice such as 0:3:2"
    );
    let items = items(index);
    let named = items.iter().filter(|item| !["...", "None"].contains(item)).count();
    let rank = layout.rank();
    ensure!(named <= rank, "it indexes {named} axes, but the array has {rank}");
    ensure!(items.iter().filter(|&&item| item == "...").count() <= 1, "it has ... twice");
    let mut axis = 0;
    for item in items {
        (layout, axis) = match item {
            "..." => (layout, axis + rank - named),
            "None" => (layout.unsqueeze(axis)?, axis + 1),
            _ if item.contains(':') => (layout.slice(axis, item.parse::<Slice>()?)?, axis + 1),
            _ => (layout.select(axis, place(item, "index", layout.shape()[axis])?)?, axis),
        };
    }
    Ok(layout)
}
