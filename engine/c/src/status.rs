//! Errors as a status and a message.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use restride::{Error, LayoutError};

/// How a call ended. `restride_last_error` says more. Later versions may add values.
#[derive(Clone, Copy)]
#[repr(C)]
pub enum RestrideStatus {
    /// The work is done, or queued.
    Ok,
    /// A tensor or an option is wrong, or they do not fit together.
    InvalidArgument,
    /// There is too little memory for scratch.
    OutOfMemory,
    /// There is no usable driver, GPU or NVRTC.
    Unavailable,
    /// The driver or the compiler failed.
    Cuda,
    /// restride has a bug.
    Internal,
}

pub struct Failure(RestrideStatus, String);

impl Failure {
    pub fn invalid(message: impl Into<String>) -> Self {
        Self(RestrideStatus::InvalidArgument, message.into())
    }

    /// This failure of one tensor of a list.
    pub fn of_piece(self, position: usize) -> Self {
        Self(self.0, format!("piece {position}: {}", self.1))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = match if let Error::Piece { cause, .. } = &error { cause } else { &error } {
            Error::OutOfMemory => RestrideStatus::OutOfMemory,
            Error::NoDriver { .. }
            | Error::NoSuchGpu { .. }
            | Error::OldGpu { .. }
            | Error::NoNvrtc { .. } => RestrideStatus::Unavailable,
            Error::Compile { .. } | Error::Driver { .. } => RestrideStatus::Cuda,
            _ => RestrideStatus::InvalidArgument,
        };
        Self(status, error.to_string())
    }
}

impl From<LayoutError> for Failure {
    fn from(error: LayoutError) -> Self {
        Error::from(error).into()
    }
}

thread_local!(static LAST_ERROR: RefCell<CString> = RefCell::default());

/// The message of this thread's last call that failed. It lasts until the next one that does.
#[unsafe(no_mangle)]
pub extern "C" fn restride_last_error() -> *const c_char {
    LAST_ERROR.try_with(|last| last.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// Runs the body of a function, from which no panic gets out.
#[inline]
pub fn guarded(body: impl FnOnce() -> Result<(), Failure>) -> RestrideStatus {
    let panicked =
        |_| Err(Failure(RestrideStatus::Internal, "restride panicked; see stderr".into()));
    let Err(Failure(status, message)) =
        catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(panicked)
    else {
        return RestrideStatus::Ok;
    };
    // A thread that is ending may have lost its message.
    LAST_ERROR.try_with(|last| last.replace(CString::new(message).unwrap_or_default())).ok();
    status
}
