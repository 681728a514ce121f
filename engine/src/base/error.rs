//! The crate's one error.

use restride_kernels::Dtype;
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

    #[error("destination {layout} puts two elements at one address; give each its own")]
    #[non_exhaustive]
    SelfOverlap { layout: String },

    #[error(
        "the strides of destination {layout} interleave in too many ways to show that no two \
         elements share an address; copy it in parts"
    )]
    #[non_exhaustive]
    UndecidedOverlap { layout: String },

    #[error("views {first} and {second} of this call may share memory; {remedy}")]
    #[non_exhaustive]
    Aliased { first: String, second: String, remedy: &'static str },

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

    #[error("{} holds {src} and {} {dst}, but they must have one type; {remedy}", names[0], names[1])]
    #[non_exhaustive]
    DtypeMismatch { names: [&'static str; 2], src: Dtype, dst: Dtype, remedy: &'static str },

    #[error("an untyped view has no numbers to work on; make it with of_dtype")]
    NoDtype,

    #[error("{src} does not convert to {dst}, which would lose a part; view the real parts alone")]
    #[non_exhaustive]
    ComplexToReal { src: Dtype, dst: Dtype },

    #[error("{dst} does not hold every {src}; fold into a type that does, or convert first")]
    #[non_exhaustive]
    Narrowing { src: Dtype, dst: Dtype },

    #[error("the {name} is {dtype}, but must be a real number")]
    #[non_exhaustive]
    ComplexFactor { name: &'static str, dtype: Dtype },

    #[error("the {name} has shape {shape:?}, which does not broadcast to {dst:?}")]
    #[non_exhaustive]
    FactorShape { name: &'static str, shape: Vec<usize>, dst: Vec<usize> },

    #[error(
        "the {name} is on {buffer}, but is read where the copy runs, on {stream}; move it there"
    )]
    #[non_exhaustive]
    FactorPlace { name: &'static str, buffer: Place, stream: Place },

    #[error("the {name} may share memory with the destination; copy it to a separate buffer first")]
    #[non_exhaustive]
    FactorOverlap { name: &'static str },

    #[error(
        "this call takes numbers only in this machine's byte order; first make a converted copy \
         in that order"
    )]
    ByteOrder,

    #[error(
        "a copy from GPU {src} to GPU {dst} is not supported; go through pinned memory, or give each GPU a rank and use Reshard"
    )]
    #[non_exhaustive]
    TwoGpus { src: usize, dst: usize },

    #[error("a CUDA graph cannot capture a copy of pageable memory; use pinned memory")]
    PageableInGraph,

    #[error(
        "a CUDA graph cannot allocate on this GPU, which has no memory pools; make the call outside \
         the graph, or in Rust lend the call {needed} bytes by WithScratch"
    )]
    #[non_exhaustive]
    ScratchInGraph { needed: usize },

    #[error("a placeholder has no memory, so a call on it can only be explained; give it a buffer")]
    Placeholder,

    #[error(
        "{function} is not defined for {dtype}; convert the items to another type, such as f32, first"
    )]
    #[non_exhaustive]
    NoFunction { function: &'static str, dtype: Dtype },

    #[error("{what} must hold integers of 32 or 64 bits, not {given}; pass a converted copy")]
    #[non_exhaustive]
    NotIndices { what: &'static str, given: String },

    #[error("an element must have at least 1 byte")]
    EmptyElement,

    #[error("{} has elements of {src} bytes and {} of {dst}; they must match", names[0], names[1])]
    #[non_exhaustive]
    ElementMismatch { names: [&'static str; 2], src: usize, dst: usize },

    #[error("{name} has shape {shape:?}, but must have one dimension; reshape or copy it first")]
    #[non_exhaustive]
    NotOneDimensional { name: &'static str, shape: Vec<usize> },

    #[error("{name}, {layout}, must have no gaps and run forwards; copy it first")]
    #[non_exhaustive]
    NotDense { name: &'static str, layout: String },

    #[error("the result has {needed} items, but the output has room for {len}; give it {needed}")]
    #[non_exhaustive]
    OutputTooShort { needed: u64, len: usize },

    #[error(
        "{count} of the buffers {} outside the source or the destination; pass a count as skipped \
         to skip such buffers",
        if *count == 1 { "reaches" } else { "reach" }
    )]
    #[non_exhaustive]
    BadBuffers { count: u64 },

    #[error("{name} must be at least 1")]
    #[non_exhaustive]
    NotPositive { name: &'static str },

    #[error("there are {} {} but {} {}; they must match", first.1, first.0, second.1, second.0)]
    #[non_exhaustive]
    LengthMismatch { first: (&'static str, usize), second: (&'static str, usize) },

    #[error("a run among {len} items could overflow {dtype}; use 64 bits for lengths and offsets")]
    #[non_exhaustive]
    NarrowLengths { len: usize, dtype: Dtype },

    #[error(
        "the {side}'s index has the entry {entry}, but there are {rows} rows; set skip_negative if \
         negative entries are padding, or pass a count as skipped to skip bad entries"
    )]
    #[non_exhaustive]
    NoSuchRow { side: &'static str, entry: i128, rows: usize },

    #[error("the {side} has shape {shape:?}, but {wanted}")]
    #[non_exhaustive]
    IndexShape { side: &'static str, shape: Vec<usize>, wanted: String },

    #[error("a count must lie at a multiple of 8 bytes, not at {address:#x}")]
    #[non_exhaustive]
    MisalignedCount { address: u64 },

    #[error("the call needs {needed} bytes of scratch, but was lent {len}; see scratch_bytes")]
    #[non_exhaustive]
    ScratchTooSmall { needed: usize, len: usize },

    #[error("a buffer is on {buffer} but the stream runs on {stream}; {remedy}")]
    #[non_exhaustive]
    WrongPlace { buffer: Place, stream: Place, remedy: String },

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
    /// This error of one piece of a list.
    #[cold]
    pub(crate) fn of_piece(self, position: usize) -> Self {
        Self::Piece { position, cause: self.into() }
    }

    /// The same, unless it is the only one of `count`.
    pub(crate) fn of_piece_among(self, position: usize, count: usize) -> Self {
        if count > 1 { self.of_piece(position) } else { self }
    }

    /// The error of a batch of which so many buffers were skipped, for a binding that read the count.
    #[doc(hidden)]
    pub fn bad_buffers(count: u64) -> Self {
        Self::BadBuffers { count }
    }

    /// For a call that would work as it is on a stream of the buffer's.
    pub(crate) fn wrong_stream(buffer: Place, stream: Place) -> Self {
        Self::WrongPlace { buffer, stream, remedy: format!("use a stream of {buffer}") }
    }

    /// For a call whose buffers must all lie where it runs.
    pub(crate) fn out_of_reach(buffer: Place, stream: Place) -> Self {
        let remedy = format!(
            "give this call a buffer on {stream}, and move data between the host and a GPU by copy, \
             on that GPU's stream"
        );
        Self::WrongPlace { buffer, stream, remedy }
    }

    /// Refuses two views that must have an item for each other. Each comes with its name.
    pub(crate) fn check_lengths(
        first: (&'static str, usize),
        second: (&'static str, usize),
    ) -> Result<(), Self> {
        if first.1 == second.1 { Ok(()) } else { Err(Self::LengthMismatch { first, second }) }
    }

    /// The extent and the stride of a layout that must have one dimension.
    pub(crate) fn only_axis(name: &'static str, layout: &Layout) -> Result<(usize, isize), Self> {
        match (layout.shape(), layout.strides()) {
            (&[extent], &[stride]) => Ok((extent, stride)),
            _ => Err(Self::NotOneDimensional { name, shape: layout.shape().into() }),
        }
    }

    pub(crate) fn check_limit(what: &'static str, needed: usize, limit: usize) -> Result<(), Self> {
        if needed <= limit { Ok(()) } else { Err(Self::OverLimit { what, needed, limit }) }
    }
}
