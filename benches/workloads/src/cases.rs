//! Files of copies, one JSON object a line.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use encoding_rs::UTF_8;
use itertools::Itertools;
use restride::{CopyPlan, Dtype, Layout, Target};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::case::Case;
use crate::workload::{Group, Workload};

const MAX_FILE_BYTES: u64 = 64 << 20;

/// Strides and offsets count elements. A skew is the bytes by which a buffer is misaligned.
#[derive(Deserialize)]
#[serde(expecting = "a case, which is a JSON object")]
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
    src_dtype: Option<String>,
    dst_dtype: Option<String>,
    #[serde(flatten)]
    others: Map<String, Value>,
}

/// Reads and validates every file before any case runs.
pub fn load(paths: &[PathBuf]) -> Result<Vec<Group>> {
    let name = |path: &Path| path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    paths.iter().map(|path| Ok(group(name(path), of_file(path)?))).collect()
}

pub fn built_in() -> Result<Group> {
    Ok(group("built-in".into(), parse(include_str!("built_in.jsonl"))?))
}

pub(crate) fn of_file(path: &Path) -> Result<Vec<Case>> {
    read(path)
        .and_then(|text| parse(&text))
        .with_context(|| format!("cannot read {}", path.display()))
}

fn group(name: String, cases: Vec<Case>) -> Group {
    Group {
        name,
        workloads: cases.into_iter().map(|case| Box::new(case) as Box<dyn Workload>).collect(),
    }
}

fn read(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_FILE_BYTES, "it is over the limit of {MAX_FILE_BYTES} bytes");
    // This follows a byte order mark, to UTF-16 too.
    let (text, _, damaged) = UTF_8.decode(&bytes);
    ensure!(!damaged && !text.contains('\0'), "it is not UTF-8 text; save it as that");
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// Cases may also span lines or be listed in an array, and lines between them may be comments.
fn parse(text: &str) -> Result<Vec<Case>> {
    let (mut cases, mut rest) = (Vec::new(), text);
    loop {
        // Files that were joined have a byte order mark inside.
        rest = rest.trim_start_matches(|c: char| c.is_whitespace() || ",[]\u{feff}".contains(c));
        if ["#", "//", "```"].iter().any(|comment| rest.starts_with(comment)) {
            rest = rest.split_once('\n').map_or("", |(_, after)| after);
            continue;
        }
        let mut values = serde_json::Deserializer::from_str(rest).into_iter::<Value>();
        let Some(value) = values.next() else { break };
        let line = || format!("line {}", 1 + text[..text.len() - rest.len()].matches('\n').count());
        cases.push(value.map_err(problem).and_then(case).with_context(line)?);
        rest = &rest[values.byte_offset()..];
    }
    ensure!(!cases.is_empty(), "it has no cases");
    Ok(cases)
}

/// The message, without a place that would count from the start of the case.
fn problem(error: serde_json::Error) -> anyhow::Error {
    anyhow!("{:.300}", error.to_string().split(" at line ").next().unwrap_or_default())
}

/// Reads `4.0` as 4, as spreadsheets and data frames write it.
fn make_whole(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(make_whole),
        Value::Object(fields) => fields.values_mut().for_each(make_whole),
        _ if value.is_f64() => {
            let exact = value.as_f64().filter(|n| n.fract() == 0.0 && n.abs() < 2_f64.powi(53));
            exact.into_iter().for_each(|number| *value = Value::from(number as i64));
        }
        _ => {}
    }
}

fn case(mut value: Value) -> Result<Case> {
    make_whole(&mut value);
    let line = serde_path_to_error::deserialize::<_, Line>(value)
        .map_err(|error| anyhow!("{:.300}", error.to_string()))?;
    // Other fields are the user's notes, unless they look like a misspelt one that is optional.
    let is_suspect =
        |key: &&String| ["src", "dst", "off"].iter().any(|part| key.to_lowercase().contains(part));
    if let Some(key) = line.others.keys().find(is_suspect) {
        bail!(
            "unknown field `{key:.80}`; the optional ones are src_offset, dst_offset, \
             src_skew, dst_skew, src_dtype and dst_dtype"
        );
    }
    let src = Layout::new(&line.shape, &line.src_strides, line.src_offset).context("the source")?;
    let dst =
        Layout::new(&line.shape, &line.dst_strides, line.dst_offset).context("the destination")?;
    let dtypes = dtypes(&line)?;
    let widest = dtypes.map_or(line.elem, |[from, to]| from.size().max(to.size()));
    CopyPlan::new(&src, &dst, widest, &Target::host())?;
    let skews = [line.src_skew.into(), line.dst_skew.into()];
    Ok(Case { name: line.name, element: line.elem, dtypes, src, dst, skews })
}

fn dtypes(line: &Line) -> Result<Option<[Dtype; 2]>> {
    let names = match (&line.src_dtype, &line.dst_dtype) {
        (None, None) => return Ok(None),
        (Some(src), Some(dst)) => [src, dst],
        _ => bail!("give both src_dtype and dst_dtype, or neither"),
    };
    let [from, to] = names.map(|name| {
        let found =
            Dtype::ALL.iter().find(|dtype| dtype.to_string().eq_ignore_ascii_case(name.trim()));
        found.copied().with_context(|| {
            format!("dtype {name:.80?} is none of {}", Dtype::ALL.iter().join(", "))
        })
    });
    let (from, to) = (from?, to?);
    ensure!(from.size() == line.elem, "elem must be {}, the size of src_dtype", from.size());
    let loses_a_part = from.is_complex() && !to.is_complex() && to != Dtype::Bool;
    ensure!(!loses_a_part, "{from} does not convert to {to}");
    Ok(Some([from, to]))
}
