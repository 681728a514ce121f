//! restride for C and C++. Each function turns its tensors into views, and calls the library.
//!
//! All have the one condition of safety that C's functions do: each pointer is null or valid, and a
//! tensor describes memory that lasts until the call's work is done.
#![expect(clippy::missing_safety_doc, reason = "it is stated above")]

mod call;
mod copies;
mod indexed;
mod lists;
mod options;
mod quantize;
mod routing;
mod sequences;
mod status;
mod tensor;

pub use self::copies::*;
pub use self::indexed::*;
pub use self::lists::*;
pub use self::quantize::*;
pub use self::routing::*;
pub use self::sequences::*;
pub use self::status::restride_last_error;
