//! Files of copies, one JSON object a line.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use encoding_rs::UTF_8;
use restride::{CopyPlan, Layout, Target};
use serde::Deserialize;

use super::copy::Case;
use super::{Group, Workload};

const MAX_FILE_BYTES: u64 = 64 << 20;

/// Strides and offsets count elements. A skew is the bytes by which a buffer is misaligned.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a case: one JSON object on one line")]
struct Line {
    name: String,
    elem: usize,
    shape: Vec<usize>,
    src_strides: Vec<isize>,
    dst_strides: Vec<isize>,
    #[serde(default)]
    src_offset: usize,
    #[serde(default)]
    dst_offset: usize,
    #[serde(default)]
    src_skew: u8,
    #[serde(default)]
    dst_skew: u8,
}

/// Reads and validates every file before any case runs.
pub fn load(paths: &[PathBuf]) -> Result<Vec<Group>> {
    let group =
        |path: &Path| parse(&path.file_stem().unwrap_or_default().to_string_lossy(), &read(path)?);
    paths
        .iter()
        .map(|path| group(path).with_context(|| format!("cannot read {}", path.display())))
        .collect()
}

pub fn built_in() -> Result<Group> {
    parse("built-in", include_str!("built_in.jsonl"))
}

fn read(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_FILE_BYTES, "it is over the limit of {MAX_FILE_BYTES} bytes");
    // This follows a byte order mark, to UTF-16 too.
    let (text, _, damaged) = UTF_8.decode(&bytes);
    ensure!(!damaged && !text.contains('\0'), "it is not UTF-8 text; save it as that");
    Ok(text.replace("\r\n", "\n"))
}

fn parse(name: &str, text: &str) -> Result<Group> {
    // Files that were joined have a byte order mark inside.
    let lines = text.split(['\n', '\r']).map(|line| line.trim_start_matches('\u{feff}'));
    let lines = lines.zip(1_usize..).filter(|(line, _)| !line.trim().is_empty());
    let cases = lines.map(|(line, number)| case(line).with_context(|| format!("line {number}")));
    let workloads = cases.collect::<Result<Vec<_>>>()?;
    ensure!(!workloads.is_empty(), "it has no cases");
    Ok(Group { name: name.into(), workloads })
}

fn case(text: &str) -> Result<Box<dyn Workload>> {
    let line: Line = serde_json::from_str(text.trim_end()).map_err(|error| {
        anyhow!("{:.300}", error.to_string().replace(" line 1 column", " column"))
    })?;
    let src = Layout::new(&line.shape, &line.src_strides, line.src_offset).context("the source")?;
    let dst =
        Layout::new(&line.shape, &line.dst_strides, line.dst_offset).context("the destination")?;
    CopyPlan::new(&src, &dst, line.elem, &Target::host())?;
    let skews = [line.src_skew.into(), line.dst_skew.into()];
    Ok(Box::new(Case { name: line.name, element: line.elem, src, dst, skews }))
}
