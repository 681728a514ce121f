//! The template arguments of the kernels that select, scan and encode.

/// CUDA source that defines a type named `Function`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Function {
    /// The source.
    pub source: &'static str,
    /// The size of the items that it takes.
    pub item: u16,
    /// The size of its fields.
    pub captures: u8,
}

impl Function {
    /// The source of a function that exists only in Rust.
    pub const NO_SOURCE: &str = "";

    /// The source in a namespace of its own, with its type under `name`.
    pub(crate) fn declare(&self, name: &str) -> String {
        let Self { source, item, captures } = self;
        format!(
            "namespace of{name} {{\n#line 1 \"Function\"\n{source}\n}}\n\
             using {name} = Checked<of{name}::Function, {item}, {captures}>::Type;\n"
        )
    }
}

/// How items are folded. See `accumulators.cuh`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Accumulator {
    /// The operator on items.
    pub operator: Function,
    /// The size of the running value, if the operator is a built-in one of floats. Any other runs on
    /// its items as they are.
    pub floats: Option<u16>,
}

impl Accumulator {
    /// The size of the running value.
    pub fn running_bytes(self) -> usize {
        self.floats.unwrap_or(self.operator.item).into()
    }

    /// The C++ type, where the operator is named `First`.
    pub(crate) fn name(self) -> &'static str {
        if self.floats.is_some() { "Floats<First>" } else { "Direct<First>" }
    }

    /// The same for `vector` lines side by side.
    pub(crate) fn lanewise(self, vector: u8) -> String {
        if vector == 1 {
            self.name().into()
        } else {
            format!("Lanewise<{}, {vector}>", self.name())
        }
    }
}

/// The template arguments that both kernels of scans have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Segments {
    /// How the values are folded.
    pub accumulator: Accumulator,
    /// That of the keys, if there are any.
    pub equality: Option<Function>,
    /// How each segment starts.
    pub start: Start,
}

impl Segments {
    /// The arguments in C++, for `vector` lines side by side.
    pub(crate) fn arguments(self, vector: u8) -> String {
        let accumulator = self.accumulator.lanewise(vector);
        let equality = if self.equality.is_some() { "Second" } else { "None" };
        format!("{accumulator}, {equality}, Start::{:?}", self.start)
    }
}

/// Which positions are picked. See `markers.cuh`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Marker {
    /// Those whose key passes a predicate.
    Passing(Function),
    /// Those whose bit is set.
    SetBits,
    /// The first of each run of keys, by an equality.
    Heads(Function),
    /// The edges of the runs that are longer than one.
    LongRunEdges(Function),
}

impl Marker {
    pub(crate) fn function(self) -> Option<Function> {
        match self {
            Self::Passing(f) | Self::Heads(f) | Self::LongRunEdges(f) => Some(f),
            Self::SetBits => None,
        }
    }
}

/// What is written, with the size of a length. See `emitters.cuh`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Emitter {
    /// The keys to the first output, and any values to the second.
    Items,
    /// The values to the second output.
    Values,
    /// The positions to the first output, as `u64`.
    Positions,
    /// The coordinates of each position to a row of the first output, as `u64`. The second output gives
    /// the length and the stride of a row. Only a GPU has this one.
    Coordinates,
    /// Each run's key and length.
    KeysAndLengths(u8),
    /// Each long run's offset and length.
    OffsetsAndLengths(u8),
}

impl Emitter {
    /// The size of the one item that it writes, if `NarrowItems` does that.
    pub fn narrow_item(self, key: u16, value: u16) -> Option<u16> {
        match (self, key, value) {
            (Self::Items, item @ ..=2, 0) | (Self::Values, _, item @ ..=2) => Some(item),
            _ => None,
        }
    }
}

/// How each segment starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Start {
    /// With its first item.
    Inclusive,
    /// With the initial value and its first item.
    InclusiveFrom,
    /// With the initial value.
    Exclusive,
}
