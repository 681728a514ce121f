//! The crate's one error.

use std::fmt::Display;

use restride_layout::{Layout, LayoutError};

use super::place::Place;

/// What messages call the two sides of a copy.
pub const SIDES: [&str; 2] = ["the source", "the destination"];

/// Why a call did nothing. Only [`Error::Nccl`] and [`Error::OutputTooShort`] come after a part was
/// written. Layouts in messages are written `shape:strides+offset`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its fields are")]
pub enum Error {
    #[error(transparent)]
    Layout(#[from] LayoutError),

    #[error("{layout} needs a buffer of {needed} elements, but this one has {len}")]
    #[non_exhaustive]
    OutOfBounds { layout: String, needed: usize, len: usize },

    /// A destination may share memory with itself, or with another view of the call.
    #[error("{message}")]
    #[non_exhaustive]
    Overlap { message: String },

    #[error("piece {position}: {cause}")]
    #[non_exhaustive]
    Piece { position: usize, cause: Box<Error> },

    #[error(
        "the destination of piece {writer} {} memory with the {side} of piece {other}; {}",
        if *is_certain { "shares" } else { "may share" },
        if *side == "source" { "make two calls" } else { "give each its own" }
    )]
    #[non_exhaustive]
    PiecesOverlap { writer: usize, other: usize, side: &'static str, is_certain: bool },

    /// The types do not suit the operation, or each other.
    #[error("{message}")]
    #[non_exhaustive]
    Dtype { message: String },

    #[error("an untyped view has no numbers to work on; make it with of_dtype")]
    NoDtype,

    /// The views' shapes or lengths do not suit the operation.
    #[error("{message}")]
    #[non_exhaustive]
    Shape { message: String },

    #[error(
        "this call takes numbers only in this machine's byte order; first make a converted copy \
         in that order"
    )]
    ByteOrder,

    /// A CUDA graph cannot capture the call.
    #[error("{message}")]
    #[non_exhaustive]
    Capture { message: String },

    #[error("a placeholder has no memory, so a call on it can only be explained; give it a buffer")]
    Placeholder,

    #[error("an element must have at least 1 byte")]
    EmptyElement,

    #[error("the result has {needed} items, but the output has room for {len}; give it {needed}")]
    #[non_exhaustive]
    OutputTooShort { needed: u64, len: usize },

    /// Another argument is wrong.
    #[error("{message}")]
    #[non_exhaustive]
    Invalid { message: String },

    /// An entry of an index, or a descriptor of a buffer, points outside its array.
    #[error("{message}")]
    #[non_exhaustive]
    BadIndex { message: String },

    #[error("the call needs {needed} bytes of scratch, but was lent {len}; see scratch_bytes")]
    #[non_exhaustive]
    ScratchTooSmall { needed: usize, len: usize },

    /// A buffer lies where the call cannot use it.
    #[error("{message}")]
    #[non_exhaustive]
    WrongPlace { message: String },

    #[error("the plan is for {planned}, but was given {given}; make a plan for that")]
    #[non_exhaustive]
    PlanMismatch { planned: String, given: String },

    #[error(
        "the call needs {needed} {what}, over the limit of {limit}; do the work in smaller parts"
    )]
    #[non_exhaustive]
    OverLimit { what: &'static str, needed: usize, limit: usize },

    #[error("cannot read policy setting {setting:?}: {problem}")]
    #[non_exhaustive]
    Policy { setting: String, problem: String },

    #[error("no usable NVIDIA driver ({cause}); install one for CUDA 12 or newer, or use the host")]
    #[non_exhaustive]
    NoDriver { cause: String },

    #[error("there is no GPU {ordinal}: the driver sees {count}")]
    #[non_exhaustive]
    NoSuchGpu { ordinal: usize, count: usize },

    #[error("the GPU has compute capability {major}.{minor}, but 7.5 or newer is needed")]
    #[non_exhaustive]
    OldGpu { major: u32, minor: u32 },

    #[error(
        "NVRTC, which compiles the kernels, was not found ({cause}); install the CUDA toolkit, or \
         run `pip install --target FOLDER {wheel}` and set RESTRIDE_NVRTC=FOLDER"
    )]
    #[non_exhaustive]
    NoNvrtc { cause: String, wheel: &'static str },

    #[error("NCCL was not found ({cause}); install it, and put libnccl.so on the loader's path")]
    #[non_exhaustive]
    NoNccl { cause: String },

    #[error("NCCL failed: {message}; set NCCL_DEBUG=WARN to see why")]
    #[non_exhaustive]
    Nccl { code: u32, message: String },

    #[error(
        "rank {rank} has other boxes, types or settings than this one, or its own call is wrong; \
         make the same plan on every rank"
    )]
    #[non_exhaustive]
    RanksDisagree { rank: usize },

    #[error("a kernel did not compile:\n{log}")]
    #[non_exhaustive]
    Compile { log: String },

    #[error("out of memory; free some and call again")]
    OutOfMemory,

    #[error("the CUDA driver failed: {message}")]
    #[non_exhaustive]
    Driver { code: u32, message: String },
}

impl Error {
    #[cold]
    pub(crate) fn wrong_place(message: impl Display) -> Self {
        Self::WrongPlace { message: message.to_string() }
    }

    #[cold]
    pub(crate) fn overlap(message: impl Display) -> Self {
        Self::Overlap { message: message.to_string() }
    }

    #[cold]
    pub(crate) fn dtype(message: impl Display) -> Self {
        Self::Dtype { message: message.to_string() }
    }

    #[cold]
    pub(crate) fn shape(message: impl Display) -> Self {
        Self::Shape { message: message.to_string() }
    }

    #[cold]
    pub(crate) fn capture(message: impl Display) -> Self {
        Self::Capture { message: message.to_string() }
    }

    #[cold]
    pub(crate) fn bad_index(message: impl Display) -> Self {
        Self::BadIndex { message: message.to_string() }
    }

    #[cold]
    pub(crate) fn invalid(message: impl Display) -> Self {
        Self::Invalid { message: message.to_string() }
    }

    /// This error of one piece of a list.
    #[cold]
    pub(crate) fn of_piece(self, position: usize) -> Self {
        Self::Piece { position, cause: self.into() }
    }

    /// The same, unless it is the only one of `count`.
    pub(crate) fn of_piece_among(self, position: usize, count: usize) -> Self {
        if count > 1 { self.of_piece(position) } else { self }
    }

    /// The error of a batch of which `count` buffers were skipped, for a binding that read the count.
    #[doc(hidden)]
    pub fn bad_buffers(count: u64) -> Self {
        Self::bad_index(format_args!(
            "{count} of the buffers {} outside the source or the destination; pass a count as skipped \
             to skip such buffers",
            if count == 1 { "reaches" } else { "reach" }
        ))
    }

    pub(crate) fn aliased(first: &Layout, second: &Layout, remedy: &str) -> Self {
        Self::overlap(format_args!(
            "views {first} and {second} of this call may share memory; {remedy}"
        ))
    }

    pub(crate) fn element_mismatch(names: [&str; 2], src: usize, dst: usize) -> Self {
        Self::dtype(format_args!(
            "{} has elements of {src} bytes and {} of {dst}; they must match",
            names[0], names[1]
        ))
    }

    /// For a call that would work as it is on a stream of the buffer's.
    pub(crate) fn wrong_stream(buffer: Place, stream: Place) -> Self {
        Self::elsewhere(buffer, stream, &format!("use a stream of {buffer}"))
    }

    /// For a call whose buffers must all lie where it runs.
    pub(crate) fn out_of_reach(buffer: Place, stream: Place) -> Self {
        let remedy = format!(
            "give this call a buffer on {stream}, and move data between the host and a GPU by copy, \
             on that GPU's stream"
        );
        Self::elsewhere(buffer, stream, &remedy)
    }

    fn elsewhere(buffer: Place, stream: Place, remedy: &str) -> Self {
        Self::wrong_place(format_args!(
            "a buffer is on {buffer} but the stream runs on {stream}; {remedy}"
        ))
    }

    /// Refuses two views that must have an item for each other. Each comes with its name.
    pub(crate) fn check_lengths(
        first: (&'static str, usize),
        second: (&'static str, usize),
    ) -> Result<(), Self> {
        if first.1 == second.1 {
            Ok(())
        } else {
            Err(Self::shape(format_args!(
                "there are {} {} but {} {}; they must match",
                first.1, first.0, second.1, second.0
            )))
        }
    }

    /// The extent and the stride of a layout that must have one dimension.
    pub(crate) fn only_axis(name: &'static str, layout: &Layout) -> Result<(usize, isize), Self> {
        match (layout.shape(), layout.strides()) {
            (&[extent], &[stride]) => Ok((extent, stride)),
            _ => Err(Self::shape(format_args!(
                "{name} has shape {shape:?}, but must have one dimension; reshape or copy it first",
                shape = layout.shape()
            ))),
        }
    }

    pub(crate) fn check_limit(what: &'static str, needed: usize, limit: usize) -> Result<(), Self> {
        if needed <= limit { Ok(()) } else { Err(Self::OverLimit { what, needed, limit }) }
    }
}
