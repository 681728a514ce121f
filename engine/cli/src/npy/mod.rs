//! The header of a NumPy `.npy` file.

mod descr;
mod literal;

use std::io::{Read, Write};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use restride::{Dtype, Layout, LayoutError};

use self::descr::Descr;
use self::literal::Literal;
use crate::dtype::numpy_names;

const MAGIC: &[u8] = b"\x93NUMPY";
const MAX_HEADER_BYTES: usize = 1 << 20;

#[derive(Clone)]
pub struct Header {
    /// The dtype. A plain copy needs only its size, so every dtype passes through unchanged.
    descr: Literal,
    element: Descr,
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
        let Literal::Dict(entries) = Literal::parse(text).context("its header is not Python")?
        else {
            bail!("its header is not a Python dictionary");
        };
        // Of a key that is repeated, Python keeps the last.
        let entry = |name: &str| {
            let found = entries.iter().rfind(|(key, _)| key.as_str() == Some(name));
            found.map(|(_, value)| value).with_context(|| format!("its header has no '{name}'"))
        };
        let &Literal::Bool(fortran_order) = entry("fortran_order")? else {
            bail!("its order is not a bool");
        };
        let shape: Option<Vec<_>> = match entry("shape")? {
            Literal::Tuple(extents) => extents.iter().map(Literal::as_count).collect(),
            _ => None,
        };
        let shape = shape.context("its shape is not a tuple of extents")?;
        let descr = entry("descr")?.clone();
        let element = Descr::of(&descr)?;
        ensure!(
            element.items.unwrap_or(1) == 1 || shape.contains(&0),
            "its dtype {:.80} is itself an array, which NumPy does not load",
            descr.to_string()
        );
        Ok(Self { descr, element, fortran_order, shape })
    }

    pub fn write(&self, file: &mut impl Write) -> Result<()> {
        // NumPy refuses even an empty array if its other extents are too large.
        let mut extents = self.shape.iter().map(|&extent| extent.max(1));
        let bytes = extents.try_fold(self.element_size().max(1), usize::checked_mul);
        ensure!(bytes.is_some_and(|bytes| bytes <= isize::MAX as usize), "its shape overflows");

        let (descr, order) = (&self.descr, Literal::Bool(self.fortran_order));
        let shape = self.shape.iter().map(|&extent| Literal::Integer(extent as i128));
        let shape = Literal::Tuple(shape.collect());
        let text = format!("{{'descr': {descr}, 'fortran_order': {order}, 'shape': {shape}, }}");
        let latin1: Result<Vec<u8>, _> = text.chars().map(u8::try_from).collect();
        let (major, length_bytes, mut text) = match latin1 {
            Ok(bytes) if bytes.len() < 65_000 => (1, 2, bytes),
            Ok(bytes) => (2, 4, bytes),
            Err(_) => (3, 4, text.into_bytes()),
        };
        let before = MAGIC.len() + 2 + length_bytes;
        let length = (before + text.len() + 1).next_multiple_of(64) - before;
        text.resize(length - 1, b' ');
        let length = &length.to_le_bytes()[..length_bytes];
        Ok(file.write_all(&[MAGIC, &[major, 0], length, &text, b"\n"].concat())?)
    }

    pub fn element_size(&self) -> usize {
        self.element.size()
    }

    /// The type of its numbers, and whether their bytes are in the other order than this machine's.
    /// `stated` is what the user says that they are.
    pub fn numbers(&self, stated: Option<Dtype>) -> Result<(Dtype, bool)> {
        let (kind, size, descr) = (self.element.kind, self.element_size(), self.descr.to_string());
        let of_its_size = || Dtype::ALL.iter().copied().filter(|dtype| dtype.size() == size);
        let named = of_its_size().find(|&dtype| kind != 'V' && numpy_names(dtype).1 == kind);
        let Some(dtype) = stated.or(named) else {
            let choices = of_its_size().filter(|&dtype| numpy_names(dtype).1 == 'V').join(" or ");
            ensure!(
                matches!(kind, 'V' | 'f')
                    && of_its_size().next().is_some()
                    && (kind, size) != ('f', 16),
                "its dtype {descr:.80} is none of {}",
                Dtype::ALL.iter().join(", ")
            );
            let choices = if choices.is_empty() { of_its_size().join(" or ") } else { choices };
            bail!(
                "its dtype {descr:.80} does not say what its bytes are; give --input-dtype {choices}"
            );
        };
        ensure!(
            dtype.size() == size,
            "--input-dtype {dtype} has {} bytes, but its dtype {descr:.80} has {size}",
            dtype.size()
        );
        Ok((dtype, self.element.is_swapped))
    }

    pub fn set_dtype(&mut self, dtype: Dtype) -> Result<()> {
        let order = match dtype.size() {
            1 => '|',
            _ if cfg!(target_endian = "little") => '<',
            _ => '>',
        };
        self.descr = Literal::parse(&format!("'{order}{}{}'", numpy_names(dtype).1, dtype.size()))?;
        self.element = Descr::of(&self.descr)?;
        Ok(())
    }

    pub fn layout(&self) -> Result<Layout, LayoutError> {
        match self.fortran_order {
            true => Layout::column_major(&self.shape),
            false => Layout::row_major(&self.shape),
        }
    }
}
