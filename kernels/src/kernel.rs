//! The instances of the CUDA templates, and their source.

use std::fmt;

macro_rules! headers {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("../cuda/", $name)))),*] };
}

/// The name and text of each file that a [`Kernel::source`] may include.
pub const HEADERS: &[(&str, &str)] = headers![
    "entry.cuh",
    "index.cuh",
    "intrinsics.cuh",
    "memcpy.cuh",
    "strided.cuh",
    "transpose.cuh",
    "types.cuh",
    "vector.cuh",
];

/// A CUDA template with its arguments. It prints as the C++ type.
///
/// No argument depends on a shape's exact extents, so a program needs few kernels.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the templates explain their arguments")]
pub enum Kernel {
    Memcpy { shifted: bool, index_bytes: u8, vectors_per_thread: u8, max_rank: u8 },
    Strided { word: u8, index_bytes: u8, words_per_thread: u8, max_rank: u8 },
    Transpose { word: u8, max_rank: u8 },
}

impl Kernel {
    /// The translation unit, whose one kernel is named `entry`.
    pub fn source(&self) -> String {
        let header = match self {
            Self::Memcpy { .. } => "memcpy",
            Self::Strided { .. } => "strided",
            Self::Transpose { .. } => "transpose",
        };
        format!("#include \"{header}.cuh\"\nusing Kernel = {self};\n#include \"entry.cuh\"\n")
    }
}

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Memcpy { shifted, index_bytes, vectors_per_thread, max_rank } => {
                let index = bits(index_bytes);
                write!(f, "Memcpy<{shifted}, {index}, {vectors_per_thread}, {max_rank}>")
            }
            Self::Strided { word, index_bytes, words_per_thread, max_rank } => {
                let (word, index) = (bits(word), bits(index_bytes));
                write!(f, "Strided<{word}, {index}, {words_per_thread}, {max_rank}>")
            }
            Self::Transpose { word, max_rank } => {
                write!(f, "Transpose<{}, {max_rank}>", bits(word))
            }
        }
    }
}

/// The C++ type that holds so many bytes.
fn bits(bytes: u8) -> &'static str {
    ["u8", "u16", "u32", "u64", "Vector"][bytes.ilog2() as usize]
}
