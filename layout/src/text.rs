//! Layouts and slices as text.

use std::fmt;
use std::num::IntErrorKind;
use std::str::FromStr;

use itertools::Itertools;

use crate::{Dim, Layout, LayoutError, Pair, Slice};

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shape = self.shape().iter().format(",");
        let strides = self.strides().iter().format(",");
        write!(f, "({shape}):({strides})")?;
        if self.offset() == 0 { Ok(()) } else { write!(f, "+{}", self.offset()) }
    }
}

impl fmt::Debug for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Pair {
    /// The source and the destination in the notation of layouts, each counted in its elements.
    pub fn sides(&self) -> [String; 2] {
        let side = |stride: fn(&Dim) -> isize, offset: isize, element: usize| {
            let shape = self.dims().iter().map(|dim| dim.extent).format(",");
            let strides = self.dims().iter().map(|dim| stride(dim) / element as isize).format(",");
            let offset =
                if offset == 0 { String::new() } else { format!("+{}", offset / element as isize) };
            format!("({shape}):({strides}){offset}")
        };
        [
            side(|dim| dim.src, self.src_offset(), self.src_element()),
            side(|dim| dim.dst, self.dst_offset(), self.element()),
        ]
    }
}

impl fmt::Display for Pair {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [src, dst] = self.sides();
        write!(f, "{:>2}-byte  {src} -> ", self.src_element())?;
        if self.element() != self.src_element() {
            write!(f, "{}-byte  ", self.element())?;
        }
        f.write_str(&dst)
    }
}

impl FromStr for Layout {
    type Err = LayoutError;

    fn from_str(text: &str) -> Result<Self, LayoutError> {
        let syntax = |problem| {
            syntax_error(text, format!("{problem}; a layout looks like (25,70):(1,25)+80"))
        };
        let (shape, rest) = tuple::<usize>(text, "an extent").map_err(syntax)?;
        let (strides, rest) = match rest.strip_prefix(':') {
            Some(rest) => tuple(rest, "a stride").map(|(all, rest)| (Some(all), rest)),
            None => Ok((None, rest)),
        }
        .map_err(syntax)?;
        let offset = match rest.strip_prefix('+') {
            Some(offset) => number(offset, "an offset").map_err(syntax)?,
            None if rest.is_empty() => 0,
            None => return Err(syntax(format!("{:?} is unexpected", excerpt(rest)))),
        };
        match strides {
            Some(strides) => Self::new(shape, strides, offset),
            None => Self::row_major(shape)?.with_offset(offset),
        }
    }
}

impl FromStr for Slice {
    type Err = LayoutError;

    fn from_str(text: &str) -> Result<Self, LayoutError> {
        let syntax =
            |problem| syntax_error(text, format!("{problem}; a slice looks like start:stop:step"));
        // A bound past every extent means the same however far past it is.
        let clamped = |part: &str| match part.parse::<isize>().map_err(|error| *error.kind()) {
            Err(IntErrorKind::PosOverflow) if is_whole_number(part) => Ok(isize::MAX),
            Err(IntErrorKind::NegOverflow) if is_whole_number(part) => Ok(isize::MIN),
            _ => number(part, "an index"),
        };
        let parts = text.split(':').map(|part| match part.trim() {
            "" | "None" => Ok(None),
            part => clamped(part).map(Some),
        });
        match parts.collect::<Result<Vec<_>, _>>().map_err(syntax)?[..] {
            [start, stop] => Ok(Self::new(start, stop)),
            [start, stop, step] => Ok(Self::new(start, stop).step(step.unwrap_or(1))),
            _ => Err(syntax("it needs one or two colons".into())),
        }
    }
}

/// Reads `(1, 2)` or `[1, 2]`, with Python's trailing comma allowed, and returns what follows.
fn tuple<'a, T: FromStr>(text: &'a str, what: &str) -> Result<(Vec<T>, &'a str), String> {
    let text = text.trim();
    let (inside, rest) = [('(', ')'), ('[', ']')]
        .iter()
        .find_map(|&(open, close)| text.strip_prefix(open)?.split_once(close))
        .ok_or_else(|| format!("{:?} is not a list in parentheses", excerpt(text)))?;
    let numbers = inside.trim().split_terminator(',').map(|part| number(part, what));
    Ok((numbers.try_collect()?, rest.trim()))
}

fn number<T: FromStr>(text: &str, what: &str) -> Result<T, String> {
    text.trim().parse().map_err(|_| format!("{:?} is not {what}", excerpt(text.trim())))
}

/// Parsing stops at an overflow, before it has seen every character.
fn is_whole_number(text: &str) -> bool {
    text.bytes().skip(1).all(|byte| byte.is_ascii_digit())
}

fn syntax_error(text: &str, problem: String) -> LayoutError {
    LayoutError::Syntax { text: excerpt(text), problem }
}

/// Keeps a message short whatever was typed.
fn excerpt(text: &str) -> String {
    match text.char_indices().nth(80) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.into(),
    }
}
