//! The header of a NumPy `.npy` file.

use std::io::{Read, Write};

use anyhow::{Context, Result, bail, ensure};
use py_literal::Value;
use restride::{Dtype, Layout, LayoutError};

use crate::dtype::numpy_names;

const MAGIC: &[u8] = b"\x93NUMPY";
const MAX_HEADER_BYTES: usize = 1 << 20;
/// The parser recurses, and goes back over what it has read at each level.
const MAX_NESTING: usize = 16;

#[derive(Clone)]
pub struct Header {
    /// The dtype. A plain copy needs only its size, so every dtype passes through unchanged.
    descr: Value,
    pub fortran_order: bool,
    pub shape: Vec<usize>,
}

impl Header {
    /// Leaves `file` at the first element.
    pub fn read(file: &mut impl Read) -> Result<Self> {
        let mut take = |count: usize| {
            let mut bytes = vec![0; count];
            file.read_exact(&mut bytes).context("it ends inside its header").map(|()| bytes)
        };
        let start = take(8)?;
        ensure!(!start.starts_with(b"PK"), "it is a .npz or zip archive; unpack it first");
        ensure!(start.starts_with(MAGIC), "it does not start with \\x93NUMPY");
        let (major, minor) = (start[6], start[7]);
        ensure!((1..=3).contains(&major), "its format is version {major}.{minor}, not 1 to 3");
        let length = take(if major == 1 { 2 } else { 4 })?;
        let length = length.iter().rfold(0, |length, &byte| length << 8 | usize::from(byte));
        ensure!(
            length <= MAX_HEADER_BYTES,
            "its header has {length} bytes, over {MAX_HEADER_BYTES}"
        );
        match take(length)? {
            utf8 if major == 3 => Self::parse(&String::from_utf8(utf8)?),
            latin1 => Self::parse(&latin1.into_iter().map(char::from).collect::<String>()),
        }
    }

    fn parse(text: &str) -> Result<Self> {
        let Ok(Value::Dict(entries)) = modernize(text.trim())?.parse() else {
            bail!("its header is not a Python dictionary");
        };
        let entry = |name: &str| {
            let found =
                entries.iter().find(|(key, _)| key.as_string().is_some_and(|key| key == name));
            found.map(|(_, value)| value).with_context(|| format!("its header has no '{name}'"))
        };
        let header = Self {
            descr: entry("descr")?.clone(),
            fortran_order: entry("fortran_order")?
                .as_boolean()
                .context("its order is not a bool")?,
            shape: extents(entry("shape")?).context("its shape is not a tuple of extents")?,
        };
        header.element_size().map(|_| header)
    }

    pub fn write(&self, file: &mut impl Write) -> Result<()> {
        let descr = self.descr.format_ascii()?;
        let order = Value::Boolean(self.fortran_order);
        let shape = Value::Tuple(self.shape.iter().map(|&n| Value::Integer(n.into())).collect());
        let text = format!("{{'descr': {descr}, 'fortran_order': {order}, 'shape': {shape}, }}");
        let (major, length_bytes) = if text.len() < 65_000 { (1, 2) } else { (2, 4) };
        let before = MAGIC.len() + 2 + length_bytes;
        let length = (before + text.len() + 1).next_multiple_of(64) - before;
        let padding = " ".repeat(length - text.len() - 1);
        file.write_all(&[MAGIC, &[major, 0], &length.to_le_bytes()[..length_bytes]].concat())?;
        Ok(writeln!(file, "{text}{padding}")?)
    }

    pub fn element_size(&self) -> Result<usize> {
        dtype_size(&self.descr)
    }

    /// The type of its numbers, and whether their bytes are in the other order than this machine's.
    pub fn numbers(&self) -> Result<(Dtype, bool)> {
        let descr = self.descr.as_string().map_or("", String::as_str);
        let code = descr.trim_start_matches(['<', '>', '|', '=']).replace("b1", "u1");
        let dtype =
            Dtype::ALL.iter().find(|&&dtype| dtype != Dtype::Bf16 && numpy_names(dtype).1 == code);
        let dtype = dtype.with_context(|| {
            format!("its dtype {:.80} is not an integer, a float or a bool", self.descr.to_string())
        })?;
        Ok((*dtype, descr.starts_with(if cfg!(target_endian = "little") { '>' } else { '<' })))
    }

    pub fn set_dtype(&mut self, dtype: Dtype) {
        let order = if dtype.size() == 1 {
            '|'
        } else if cfg!(target_endian = "little") {
            '<'
        } else {
            '>'
        };
        self.descr = Value::String(format!("{order}{}", numpy_names(dtype).1));
    }

    pub fn layout(&self) -> Result<Layout, LayoutError> {
        match self.fortran_order {
            true => Layout::column_major(&self.shape),
            false => Layout::row_major(&self.shape),
        }
    }
}

/// Drops the `L` that Python 2 put after integers, and bounds the nesting.
fn modernize(text: &str) -> Result<String> {
    let mut result = String::new();
    let mut depth = 0_usize;
    let mut quote = None;
    let mut escaped = false;
    for symbol in text.chars() {
        match (quote, symbol) {
            (Some(end), _) if symbol == end && !escaped => quote = None,
            (None, '\'' | '"') => quote = Some(symbol),
            (None, '(' | '[' | '{') => depth += 1,
            (None, ')' | ']' | '}') => depth = depth.saturating_sub(1),
            (None, 'L') if result.ends_with(|last: char| last.is_ascii_digit()) => continue,
            _ => {}
        }
        ensure!(depth <= MAX_NESTING, "its header nests over {MAX_NESTING} deep");
        escaped = symbol == '\\' && !escaped;
        result.push(symbol);
    }
    Ok(result)
}

fn extents(shape: &Value) -> Option<Vec<usize>> {
    shape.as_tuple()?.iter().map(|extent| extent.as_integer()?.try_into().ok()).collect()
}

fn dtype_size(descr: &Value) -> Result<usize> {
    let size = match descr {
        Value::String(code) => {
            let code = code.trim_start_matches(['<', '>', '|', '=']);
            ensure!(
                !code.starts_with(['O', 'T']),
                "it holds Python objects, which have no fixed size"
            );
            // Dates end in their unit, as in M8[ns].
            let count = code.strip_prefix(|kind| "biufcmMSaUV".contains(kind));
            let count = count.and_then(|count| count.split('[').next()?.parse::<usize>().ok());
            count.and_then(|count| count.checked_mul(if code.starts_with('U') { 4 } else { 1 }))
        }
        // Fields, with padding as fields that have no name.
        Value::List(fields) => {
            let mut sum = Some(0_usize);
            for field in fields {
                let dtype = field.as_tuple().and_then(|parts| parts.get(1..)).unwrap_or(&[]);
                sum = sum.zip(subarray_size(dtype)?).and_then(|(sum, size)| sum.checked_add(size));
            }
            sum
        }
        Value::Tuple(parts) => subarray_size(parts)?,
        _ => None,
    };
    size.with_context(|| format!("its dtype {:.80} is not one of NumPy's", descr.to_string()))
}

fn subarray_size(parts: &[Value]) -> Result<Option<usize>> {
    Ok(match parts {
        [dtype] => Some(dtype_size(dtype)?),
        [dtype, shape] => {
            let size = dtype_size(dtype)?;
            extents(shape).and_then(|shape| shape.into_iter().try_fold(size, usize::checked_mul))
        }
        _ => None,
    })
}
