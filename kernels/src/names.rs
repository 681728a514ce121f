//! The C++ types of the templates' instances.

use std::fmt;

use crate::blocks::Stored;
use crate::conversion::{Cast, FactorKind, Format};
use crate::dtype::Dtype;
use crate::instance::{Emitter, Marker, Segments};
use crate::kernel::{
    Copying, Kernel, Mover, Scaler, Sets, Table, Teams, TileResult, WinnersPass, Word,
};

impl fmt::Display for Copying {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self { sets: sets @ (Sets::InParams | Sets::InMemory), .. } => {
                let inner = Self { sets: Sets::One, ..*self };
                write!(f, "Repeated<{inner}, {}>", sets == Sets::InMemory)
            }
            Self { paged: Some(duplicates), .. } => {
                write!(f, "Paged<{}, Duplicates::{duplicates:?}>", Self { paged: None, ..*self })
            }
            Self { scaler: Some(scaler), mover, .. } => write!(f, "Scaled<{mover}, {scaler}>"),
            Self { mover, .. } => mover.fmt(f),
        }
    }
}

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Copy(copy) => copy.fmt(f),
            Self::Winners { pass: WinnersPass::ByTile, entry, max_rank } => {
                write!(f, "WinnersByTile<{}, {max_rank}>", bits(entry))
            }
            Self::Winners { pass, entry, max_rank } => {
                let strikes = pass == WinnersPass::Strike;
                write!(f, "WinnersByMarks<{}, {strikes}, {max_rank}>", bits(entry))
            }
            Self::List { word, table: Table::InMemory } => write!(f, "List<{word}, InMemory>"),
            Self::List { word, table: Table::InParams { pieces, shapes } } => {
                write!(f, "List<{word}, InParams<{pieces}, {shapes}>>")
            }
            Self::Interleave(word) => write!(f, "Interleave<{word}>"),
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
                    Emitter::Positions => "Positions".into(),
                    Emitter::Coordinates => "Coordinates".into(),
                    Emitter::KeysAndLengths(length) => {
                        format!("KeysAndLengths<{key}, {}>", bits(length))
                    }
                    Emitter::OffsetsAndLengths(length) => {
                        format!("OffsetsAndLengths<{}>", bits(length))
                    }
                };
                write!(f, "Compact<{marker}, {emitter}, {key}, {value}, {per_thread}>")
            }
            Self::Scan { segments, per_thread, has_lines } => {
                write!(f, "Scan<{}, {per_thread}, {has_lines}>", segments.arguments(1))
            }
            Self::RowScan { segments, vector, max_rank } => {
                write!(f, "RowScan<{}, {max_rank}>", segments.arguments(vector))
            }
            Self::ColumnScan {
                segments: Segments { accumulator, start, .. },
                vector,
                rows,
                max_rank,
            } => {
                let accumulator = accumulator.lanewise(vector);
                write!(f, "ColumnScan<{accumulator}, Start::{start:?}, {rows}, {max_rank}>")
            }
            Self::Reduce { accumulator, per_thread, .. } => {
                write!(f, "Reduce<{}, Second, {per_thread}>", accumulator.name())
            }
            Self::Survey { length, per_thread } => {
                write!(f, "Survey<{}, {per_thread}>", bits(length))
            }
            Self::Expand { key, length, per_thread } => {
                write!(f, "Expand<{key}, {}, {per_thread}>", bits(length))
            }
            Self::Maxima { src, lanes, index } => {
                write!(f, "Maxima<{}, Lanes::{lanes:?}, {}>", of_side(src), bits(index))
            }
            Self::MakeScales { index } => write!(f, "MakeScales<{}>", bits(index)),
            Self::Recode { src, dst, pass, lanes, index } => {
                let (src, dst, index) = (of_side(src), of_side(dst), bits(index));
                write!(f, "Recode<{src}, {dst}, Pass::{pass:?}, Lanes::{lanes:?}, {index}>")
            }
            Self::FusedQuantize { src, dst, lanes, held, teams, scatters } => {
                let (src, dst) = (of_side(src), of_side(dst));
                let teams = match teams {
                    Teams::Rows => "RowTeams",
                    Teams::UnalignedRows => "UnalignedRowTeams",
                    Teams::Boxes { index } => bits(index),
                };
                let fused = format!("FusedQuantize<{src}, {dst}, {lanes}, {held}, {teams}>");
                if scatters { write!(f, "Scattered<{fused}>") } else { f.write_str(&fused) }
            }
            Self::BlockTiles { src, first, second } => {
                let second = second.map_or("NoResult".into(), |it| it.to_string());
                write!(f, "BlockTiles<{}, {first}, {second}>", of_side(src))
            }
            Self::GatherSum { src, dst, weight, real, lanes, batch, index } => {
                let [src, dst, weight] = [src, dst, weight].map(of_side);
                let index = bits(index);
                write!(f, "GatherSum<{src}, {dst}, {weight}, {real}, {lanes}, {batch}, {index}>")
            }
            Self::GroupBy { places } => write!(f, "GroupBy<{places}>"),
            Self::RaggedIndex { to_padded, entry } => {
                write!(f, "RaggedIndex<{to_padded}, {}>", bits(entry))
            }
            Self::RaggedCopy { to_padded, word } => {
                write!(f, "RaggedCopy<{to_padded}, {}>", bits(word))
            }
        }
    }
}

impl fmt::Display for Mover {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Dense { word, times, packs_per_thread, evicts_source } => {
                write!(f, "Dense<{word}, {times}, {packs_per_thread}, {evicts_source}>")
            }
            Self::Memcpy { shifted, index, vectors_per_thread, max_rank } => {
                write!(f, "Memcpy<{shifted}, {}, {vectors_per_thread}, {max_rank}>", bits(index))
            }
            Self::Strided { word, index, words_per_thread, max_rank } => {
                let index = bits(index);
                write!(f, "Strided<{word}, {index}, {words_per_thread}, {max_rank}>")
            }
            Self::Gather { word, index, words_per_thread, shares, duplicates, max_rank } => {
                let index = bits(index);
                write!(
                    f,
                    "Gather<{word}, {index}, {words_per_thread}, Shares::{shares:?}, \
                     Duplicates::{duplicates:?}, {max_rank}>"
                )
            }
            Self::Transpose { word, group, pack, staged, max_rank } => {
                write!(f, "Transpose<{word}, {group}, {pack}, {staged}, {max_rank}>")
            }
            Self::SimpleTranspose { word, scatters, lanes: [load, store], words_per_thread } => {
                write!(
                    f,
                    "SimpleTranspose<{word}, {scatters}, {load}, {store}, {words_per_thread}>"
                )
            }
        }
    }
}

impl fmt::Display for TileResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { dst, lines, is_transposed } = *self;
        write!(f, "TileResult<{}, BlockLines::{lines:?}, {is_transposed}>", of_side(dst))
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
        let Some(Cast { from, to, overflows }) = cast else {
            return write!(f, "Keep<{}>", bits(bytes));
        };
        let lanes = usize::from(bytes) / to.dtype.size();
        let overflowing = if overflows { "::Overflowing" } else { "" };
        write!(f, "Convert<{}, {}{overflowing}, {lanes}>", stored(from), stored(to))
    }
}

impl fmt::Display for Scaler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [scale, offset, divisor] = self.kinds.map(|kind| match kind {
            FactorKind::Absent => "Absent".into(),
            FactorKind::Constant => "Constant".into(),
            FactorKind::View(format) => stored(format),
        });
        write!(f, "{}, {scale}, {offset}, {divisor}, Varies::{:?}", self.real, self.varies)
    }
}

/// The C++ type of a format.
fn stored(Format { dtype, is_swapped, is_unaligned }: Format) -> String {
    let number = if dtype == Dtype::Bool { "Flag".into() } else { dtype.to_string() };
    let ordered = if is_swapped { format!("Swapped<{number}>") } else { number };
    if is_unaligned { format!("Unaligned<{ordered}>") } else { ordered }
}

/// The same for numbers that may be nibbles.
fn of_side(numbers: Stored) -> String {
    match numbers {
        Stored::Number(format) => stored(format),
        Stored::Nibble(nibble) => nibble.to_string(),
    }
}

/// The C++ type that holds `bytes` bytes.
fn bits(bytes: u8) -> &'static str {
    ["u8", "u16", "u32", "u64", "Vector"][bytes.ilog2() as usize]
}
