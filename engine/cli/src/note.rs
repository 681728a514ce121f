//! Remarks for the user.

use std::io::{self, Write};

/// Prints a line to stderr, if anything listens there. `eprintln!` would panic.
pub fn note(line: std::fmt::Arguments<'_>) {
    writeln!(io::stderr(), "{line}").ok();
}
