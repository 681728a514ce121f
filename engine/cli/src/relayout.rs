//! `copy`: re-lays a NumPy file.

use std::fs::File;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use itertools::Itertools;
use memmap2::{Mmap, MmapOptions};
use restride::{
    BufferMut, ConvertOptions, Dtype, Error, Layout, Pattern, Plans, Stream, Target, View, ViewMut,
};
use restride_workloads::{Device, size};

use crate::device::Choice;
use crate::dtype::{ScalingFlags, parse_number};
use crate::indexing::{apply_index, axes, items};
use crate::note::note;
use crate::npy::Header;
use crate::output::Output;
use crate::tiles::{Tile, Tiles};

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
    /// Converts to this type, such as f32, bf16 or f8e4m3, by the rules of Rust's `as`. With a factor it
    /// rounds to the nearest value, and integers need it to be given.
    #[arg(long, value_parser = parse_number)]
    dtype: Option<Dtype>,
    /// What the input's bytes are, where the file does not say: bf16, f8e4m3, f8e5m2 or f8e8m0.
    #[arg(long, value_name = "DTYPE", value_parser = parse_number)]
    input_dtype: Option<Dtype>,
    #[command(flatten)]
    scaling: ScalingFlags,
    /// The output's order in memory.
    #[arg(long, value_enum, ignore_case = true, default_value = "c")]
    order: Order,
    /// The most bytes of either file that are copied at a time.
    #[arg(long, value_name = "BYTES", default_value_t = 64 << 20)]
    tile_bytes: usize,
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
    let (mapped, mut header) =
        open(input).with_context(|| format!("cannot read {}", input.display()))?;
    let (src, shape) = arguments.view(header.layout()?)?;
    let (options, element) = (arguments.scaling.options(), header.element_size());
    let converts =
        arguments.dtype.or(arguments.input_dtype).is_some() || arguments.scaling.is_scaled();
    let numbers = converts
        .then(|| header.numbers(arguments.input_dtype))
        .transpose()
        .with_context(|| format!("cannot convert {}", input.display()))?;
    if let Some((from, _)) =
        numbers.filter(|_| arguments.dtype.is_none() && arguments.scaling.is_scaled())
    {
        ensure!(
            !from.is_integer() && from != Dtype::Bool,
            "{} holds {from}, in which scaled numbers would be rounded to integers; give the \
             result's type, such as --dtype f32 or --dtype {}",
            input.display(),
            if from == Dtype::Bool { Dtype::U8 } else { from }
        );
    }
    let dtypes = numbers.map(|(from, _)| (from, arguments.dtype.unwrap_or(from)));
    dtypes.into_iter().try_for_each(|(_, to)| header.set_dtype(to))?;
    (header.shape, header.fortran_order) = (shape, arguments.order == Order::F);
    let dst = header.layout()?.reshape(src.shape())?;
    let dst_bytes = dst.len() * header.element_size();
    let cannot_write = || format!("cannot write {}", output.display());
    let saved = Output::check(output).with_context(cannot_write)?;

    let device = arguments.device.open()?;
    let numbers = dtypes.zip(numbers.map(|(_, is_swapped)| is_swapped));
    let job = Job { input: mapped, elements: [element, header.element_size()], numbers, options };
    let mut report = "nothing to copy".into();
    saved
        .write(|file| {
            header.write(file)?;
            if dst_bytes > 0 {
                let room = arguments.tile_bytes / element.max(header.element_size());
                report = job.run(&Tiles::new(&src, &dst, room)?, &device, (file, dst_bytes))?;
            }
            Ok(())
        })
        .with_context(cannot_write)?;

    let (shape, name) = (header.shape.iter().format(","), device.name()?);
    Ok(writeln!(out, "{}: ({shape}), {}, on {name}: {report}", output.display(), size(dst_bytes))?)
}

/// What is done to each tile.
struct Job {
    input: Mmap,
    /// Their sizes in the input and in the output.
    elements: [usize; 2],
    /// Their types if they convert, and whether the input's bytes are in the other order.
    numbers: Option<((Dtype, Dtype), bool)>,
    options: ConvertOptions<'static>,
}

impl Job {
    /// Writes `bytes` bytes at the position of `file`, and says how fast the copies were.
    fn run(
        self,
        tiles: &Tiles,
        device: &Device,
        (file, bytes): (&mut File, usize),
    ) -> Result<String> {
        let (start, stream, [from, to]) = (file.stream_position()?, device.stream(), self.elements);
        let [mut block] = device.allocate([tiles.room() * to])?;
        let style = ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}, {eta} left")?;
        let progress = ProgressBar::new(bytes as u64).with_style(style);
        let (mut seconds, mut kernel) = (0.0, None);
        for tile in tiles.iter() {
            let (tile, target) = (tile?, Target::of(stream)?);
            let own = 0..tile.dense.len() * to;
            let mut copy = |on: &dyn Stream| self.copy(&tile, block.buffer_mut(own.clone()), on);
            let plans = Plans::new(&target, &mut copy)?;
            kernel = kernel.or(plans.explain().steps().last().map(|step| step.kernel()));
            // Compiling would be most of the time.
            plans.compile(stream)?;
            seconds += device.time(|| Ok(copy(stream)?))?;
            block.read(own.clone(), |block| tile.write(block, file, start))?;
            progress.inc(own.len() as u64);
        }
        let (ms, speed) = (seconds * 1e3, (bytes / to * from + bytes) as f64 / seconds / 1e9);
        let kernel = kernel.context("the copy has no kernel")?;
        Ok(format!("{kernel} kernel, {ms:.3} ms, {speed:.1} GB/s read and written"))
    }

    fn copy(
        &self,
        tile: &Tile,
        block: BufferMut<'_, u8>,
        stream: &dyn Stream,
    ) -> Result<(), Error> {
        let (input, src, dst) = (&self.input[..], tile.src.clone(), tile.dense.clone());
        let Some(((from, to), is_swapped)) = self.numbers else {
            let src = View::untyped(input, self.elements[0], src)?;
            return restride::copy(src, ViewMut::untyped(block, self.elements[1], dst)?, stream);
        };
        let src = View::of_dtype(input, from, src)?;
        let src = if is_swapped { src.byte_swapped()? } else { src };
        restride::convert_with(src, ViewMut::of_dtype(block, to, dst)?, &self.options, stream)
    }
}

/// The file's elements, and its header.
fn open(path: &Path) -> Result<(Mmap, Header)> {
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
    let start = file.stream_position()?;
    // SAFETY: the bytes are only copied. If the file shrinks meanwhile, a signal ends the command.
    let elements = unsafe { MmapOptions::new().offset(start).len(needed as usize).map(&file)? };
    Ok((elements, header))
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
