//! The instances of the CUDA templates, and their source.

use std::fmt;

use crate::dtype::{Cast, Dtype};
use crate::instance::{Emitter, Function, Marker, Start};

macro_rules! headers {
    ($($name:ident)*) => {
        &[$((
            concat!(stringify!($name), ".cuh"),
            include_str!(concat!("../cuda/", stringify!($name), ".cuh")),
        )),*]
    };
}

/// The name and text of each file that a [`Kernel::source`] may include.
pub const HEADERS: &[(&str, &str)] = headers! {
    batch column compact convert decode emitters entry function index intrinsics markers memcpy
    numbers paged prefix rows scan sequence strided track transpose types vector walk
};

/// A CUDA template with its arguments. It prints as the C++ type.
///
/// No argument depends on a shape's exact extents, so a program needs few kernels. Sizes are in
/// bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the templates explain their arguments")]
pub enum Kernel {
    Copy(Copier),
    Paged { copier: Copier, number: u8 },
    Batch { offset: u8, length: u8, checked: bool, per_thread: u8, vectors_per_thread: u8 },
    Compact { marker: Marker, emitter: Emitter, key: u16, value: u16, per_thread: u8 },
    Scan { operator: Function, equality: Option<Function>, start: Start, per_thread: u8 },
    Survey { length: u8, per_thread: u8 },
    Expand { key: u16, length: u8, per_thread: u8 },
}

/// One of the three copy kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the templates explain their arguments")]
pub enum Copier {
    Memcpy { shifted: bool, index: u8, vectors_per_thread: u8, max_rank: u8 },
    Strided { word: Word, index: u8, words_per_thread: u8, max_rank: u8 },
    Transpose { word: Word, group: u8, staged: bool, max_rank: u8 },
}

/// What makes a word of the destination. It prints as the C++ type. See `convert.cuh`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Word {
    /// Its size.
    pub bytes: u8,
    /// It is so many copies of one word of the source.
    pub copies: u8,
    /// What becomes of each number.
    pub cast: Option<Cast>,
}

impl Word {
    /// One that is only moved.
    pub const fn kept(bytes: u8) -> Self {
        Self { bytes, copies: 1, cast: None }
    }
}

impl Kernel {
    /// How it moves a pair, if it is a kernel of strided copies.
    pub fn copier(&self) -> Option<Copier> {
        match *self {
            Self::Copy(copier) | Self::Paged { copier, .. } => Some(copier),
            _ => None,
        }
    }

    /// The translation unit, whose one kernel is named `entry`.
    pub fn source(&self) -> String {
        let (header, functions) = match *self {
            Self::Copy(Copier::Memcpy { .. }) => ("memcpy", [None, None]),
            Self::Copy(Copier::Strided { .. }) => ("strided", [None, None]),
            Self::Copy(Copier::Transpose { .. }) => ("transpose", [None, None]),
            Self::Paged { .. } => ("paged", [None, None]),
            Self::Batch { .. } => ("batch", [None, None]),
            Self::Compact { marker, .. } => ("compact", [marker.function(), None]),
            Self::Scan { operator, equality, .. } => ("scan", [Some(operator), equality]),
            Self::Survey { .. } | Self::Expand { .. } => ("decode", [None, None]),
        };
        let named = functions.iter().zip(["First", "Second"]);
        let functions: String =
            named.filter_map(|(f, name)| Some(f.as_ref()?.declare(name))).collect();
        format!(
            "#include \"{header}.cuh\"\n{functions}using Kernel = {self};\n#include \"entry.cuh\"\n"
        )
    }
}

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Copy(copier) => copier.fmt(f),
            Self::Paged { copier, number } => write!(f, "Paged<{copier}, {}>", bits(number)),
            Self::Batch { offset, length, checked, per_thread, vectors_per_thread } => {
                let (offset, length) = (bits(offset), bits(length));
                write!(
                    f,
                    "Batch<{offset}, {length}, {checked}, {per_thread}, {vectors_per_thread}>"
                )
            }
            Self::Compact { marker, emitter, key, value, per_thread } => {
                let marker = match marker {
                    Marker::Passing(_) => "Passing<First>",
                    Marker::SetBits => "SetBits",
                    Marker::Heads(_) => "Heads<First>",
                    Marker::LongRunEdges(_) => "LongRunEdges<First>",
                };
                let emitter = match emitter {
                    Emitter::Items if emitter.narrow_item(key, value).is_some() => {
                        format!("NarrowItems<{key}, false>")
                    }
                    Emitter::Values if emitter.narrow_item(key, value).is_some() => {
                        format!("NarrowItems<{value}, true>")
                    }
                    Emitter::Items => format!("Items<{key}, {value}>"),
                    Emitter::Values => format!("Items<0, {value}>"),
                    Emitter::KeysAndLengths(length) => {
                        format!("KeysAndLengths<{key}, {}>", bits(length))
                    }
                    Emitter::OffsetsAndLengths(length) => {
                        format!("OffsetsAndLengths<{}>", bits(length))
                    }
                };
                write!(f, "Compact<{marker}, {emitter}, {key}, {value}, {per_thread}>")
            }
            Self::Scan { equality, start, per_thread, .. } => {
                let equality = if equality.is_some() { "Second" } else { "None" };
                write!(f, "Scan<First, {equality}, Start::{start:?}, {per_thread}>")
            }
            Self::Survey { length, per_thread } => {
                write!(f, "Survey<{}, {per_thread}>", bits(length))
            }
            Self::Expand { key, length, per_thread } => {
                write!(f, "Expand<{key}, {}, {per_thread}>", bits(length))
            }
        }
    }
}

impl fmt::Display for Copier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Memcpy { shifted, index, vectors_per_thread, max_rank } => {
                write!(f, "Memcpy<{shifted}, {}, {vectors_per_thread}, {max_rank}>", bits(index))
            }
            Self::Strided { word, index, words_per_thread, max_rank } => {
                let index = bits(index);
                write!(f, "Strided<{word}, {index}, {words_per_thread}, {max_rank}>")
            }
            Self::Transpose { word, group, staged, max_rank } => {
                write!(f, "Transpose<{word}, {group}, {staged}, {max_rank}>")
            }
        }
    }
}

impl fmt::Display for Word {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { bytes, copies, cast } = *self;
        if copies > 1 {
            return write!(
                f,
                "Splat<{}, {copies}>",
                Self { bytes: bytes / copies, copies: 1, cast }
            );
        }
        let Some(Cast { from, to, through }) = cast else {
            return write!(f, "Keep<{}>", bits(bytes));
        };
        let name =
            |dtype: Dtype| if dtype == Dtype::Bool { "Flag".into() } else { dtype.to_string() };
        let (lanes, through) =
            (usize::from(bytes) / to.size(), through.map_or("void".into(), name));
        write!(f, "Convert<{}, {}, {through}, {lanes}>", name(from), name(to))
    }
}

/// The C++ type that holds so many bytes.
fn bits(bytes: u8) -> &'static str {
    ["u8", "u16", "u32", "u64", "Vector"][bytes.ilog2() as usize]
}
