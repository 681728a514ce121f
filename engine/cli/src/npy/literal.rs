//! The Python literals that a header is written in. Each character is read once.
//!
//! The .npy crates parse with `py_literal` 0.4, which refuses headers that NumPy loads, such as Python 2's
//! `3L` and `u'a'`, and takes seconds for 16 nested lists.

use std::fmt;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;

/// Reading recurses once for each bracket.
const MAX_NESTING: usize = 16;

/// It prints as Python that means what was read.
#[derive(Clone)]
pub enum Literal {
    /// What the string says, and how it was written. Rust's strings cannot hold all of Python's, so
    /// it is the second that is printed.
    String {
        text: String,
        source: String,
    },
    Integer(i128),
    Bool(bool),
    /// `None`, a float or bytes, as they were written. Only a field's title can be one.
    Other(String),
    Tuple(Vec<Self>),
    List(Vec<Self>),
    Dict(Vec<(Self, Self)>),
}

impl Literal {
    pub fn parse(text: &str) -> Result<Self> {
        let mut reader = Reader { rest: text };
        let value = reader.value(0)?;
        ensure!(reader.peek().is_none(), reader.unexpected());
        Ok(value)
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::String { text, .. } = self { Some(text) } else { None }
    }

    pub fn as_count(&self) -> Option<usize> {
        if let &Self::Integer(number) = self { number.try_into().ok() } else { None }
    }

    /// The items of a tuple or a list.
    pub fn as_items(&self) -> Option<&[Self]> {
        if let Self::Tuple(items) | Self::List(items) = self { Some(items) } else { None }
    }
}

impl fmt::Display for Literal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::String { source, .. } | Self::Other(source) => f.write_str(source),
            Self::Integer(number) => write!(f, "{number}"),
            Self::Bool(truth) => f.write_str(if *truth { "True" } else { "False" }),
            Self::Tuple(items) if items.len() == 1 => write!(f, "({},)", items[0]),
            Self::Tuple(items) => write!(f, "({})", items.iter().format(", ")),
            Self::List(items) => write!(f, "[{}]", items.iter().format(", ")),
            Self::Dict(entries) => {
                let entries = entries.iter().map(|(key, value)| format!("{key}: {value}"));
                write!(f, "{{{}}}", entries.format(", "))
            }
        }
    }
}

struct Reader<'a> {
    rest: &'a str,
}

impl<'a> Reader<'a> {
    /// The next character that is not a space or in a comment.
    fn peek(&mut self) -> Option<char> {
        loop {
            self.rest = self.rest.trim_start_matches([' ', '\t', '\n', '\r', '\x0c']);
            if self.rest.starts_with('#') {
                self.take_while(|symbol| !matches!(symbol, '\n' | '\r'));
            } else if self.rest.starts_with("\\\n") || self.rest.starts_with("\\\r") {
                self.rest = &self.rest[1..];
            } else {
                return self.rest.chars().next();
            }
        }
    }

    fn take(&mut self, wanted: char) -> bool {
        let is_there = self.peek() == Some(wanted);
        self.rest = &self.rest[usize::from(is_there)..];
        is_there
    }

    fn take_while(&mut self, goes_on: impl Fn(char) -> bool) -> &'a str {
        let end = self.rest.find(|symbol| !goes_on(symbol)).unwrap_or(self.rest.len());
        let taken;
        (taken, self.rest) = self.rest.split_at(end);
        taken
    }

    fn unexpected(&self) -> String {
        match self.rest.trim_end().chars().take(20).collect::<String>().as_str() {
            "" => "it ends too soon".into(),
            next => format!("{next:?} is unexpected"),
        }
    }

    fn value(&mut self, depth: usize) -> Result<Literal> {
        ensure!(depth <= MAX_NESTING, "it nests over {MAX_NESTING} deep");
        let item = |reader: &mut Self| reader.value(depth + 1);
        if self.take('[') {
            Ok(Literal::List(self.sequence(']', item)?.0))
        } else if self.take('(') {
            Ok(match self.sequence(')', item)? {
                (mut only, false) if only.len() == 1 => only.remove(0),
                (items, _) => Literal::Tuple(items),
            })
        } else if self.take('{') {
            let entry = |reader: &mut Self| {
                let key = item(reader)?;
                ensure!(reader.take(':'), reader.unexpected());
                Ok((key, item(reader)?))
            };
            Ok(Literal::Dict(self.sequence('}', entry)?.0))
        } else if self.is_at_string() {
            self.strings()
        } else {
            self.word()
        }
    }

    /// The items up to `close`, and whether a comma followed the last.
    fn sequence<T>(
        &mut self,
        close: char,
        item: impl Fn(&mut Self) -> Result<T>,
    ) -> Result<(Vec<T>, bool)> {
        let (mut items, mut may_go_on) = (Vec::new(), true);
        while !self.take(close) {
            ensure!(may_go_on, self.unexpected());
            items.push(item(self)?);
            may_go_on = self.take(',');
        }
        Ok((items, may_go_on))
    }

    fn word(&mut self) -> Result<Literal> {
        let unexpected = self.unexpected();
        let sign = if self.take('-') { "-" } else { "" };
        if sign.is_empty() {
            self.take('+');
        }
        self.peek();
        let word =
            self.take_while(|symbol| symbol.is_ascii_alphanumeric() || "._+-".contains(symbol));
        // Python 2 put an `L` after long integers.
        let digits = word.strip_suffix('L').unwrap_or(word).replace('_', "").to_lowercase();
        let radixes = [("0x", 16), ("0o", 8), ("0b", 2), ("", 10)];
        let integer = radixes.into_iter().find_map(|(prefix, radix)| {
            i128::from_str_radix(&format!("{sign}{}", digits.strip_prefix(prefix)?), radix).ok()
        });
        let is_numeric = word.starts_with(|first: char| first.is_ascii_digit() || first == '.');
        Ok(match (sign, word, integer) {
            ("", "True" | "False", _) => Literal::Bool(word == "True"),
            ("", "None", _) => Literal::Other(word.into()),
            (_, _, Some(number)) if is_numeric => Literal::Integer(number),
            _ if is_numeric && word.parse::<f64>().is_ok() => {
                Literal::Other(format!("{sign}{word}"))
            }
            _ => bail!(unexpected),
        })
    }

    fn is_at_string(&mut self) -> bool {
        self.peek();
        ["", "u", "r", "b", "br", "rb"].into_iter().any(|prefix| {
            self.rest.split_at_checked(prefix.len()).is_some_and(|(start, rest)| {
                start.eq_ignore_ascii_case(prefix) && rest.starts_with(['\'', '"'])
            })
        })
    }

    /// Strings that stand side by side are one.
    fn strings(&mut self) -> Result<Literal> {
        let (mut text, mut sources, mut is_bytes) = (String::new(), Vec::new(), false);
        while self.is_at_string() {
            let start = self.rest;
            let prefix = self.take_while(|symbol| symbol.is_ascii_alphabetic()).to_lowercase();
            is_bytes |= prefix.contains('b');
            self.quoted(prefix.contains('r'), &mut text)?;
            sources.push(&start[..start.len() - self.rest.len()]);
        }
        let source = sources.join(" ");
        Ok(if is_bytes { Literal::Other(source) } else { Literal::String { text, source } })
    }

    /// Adds what stands between the quotes to `text`.
    fn quoted(&mut self, is_raw: bool, text: &mut String) -> Result<()> {
        let is_triple = self.rest.starts_with("'''") || self.rest.starts_with("\"\"\"");
        let quote;
        (quote, self.rest) = self.rest.split_at(if is_triple { 3 } else { 1 });
        while !self.rest.starts_with(quote) {
            match self.character()? {
                '\n' | '\r' if !is_triple => bail!("a string goes past the end of its line"),
                '\\' if is_raw => text.extend(['\\', self.character()?]),
                '\\' => self.escape(text)?,
                symbol => text.push(symbol),
            }
        }
        self.rest = &self.rest[quote.len()..];
        Ok(())
    }

    fn character(&mut self) -> Result<char> {
        let symbol = self.rest.chars().next().context("a string has no end")?;
        ensure!(symbol != '\0', "a string holds a NUL byte");
        self.rest = &self.rest[symbol.len_utf8()..];
        Ok(symbol)
    }

    /// Adds what a backslash and the characters after it stand for. One that gives a character by
    /// its Unicode name is kept as it is.
    fn escape(&mut self, text: &mut String) -> Result<()> {
        let octal =
            self.rest.bytes().take(3).take_while(|byte| (b'0'..b'8').contains(byte)).count();
        let (radix, digits) = match if octal > 0 { '0' } else { self.character()? } {
            '0' => (8, octal),
            'x' => (16, 2),
            'u' => (16, 4),
            'U' => (16, 8),
            '\n' => return Ok(()),
            letter => {
                match "abfnrtv\\'\"".find(letter) {
                    Some(k) => text.push(b"\x07\x08\x0c\n\r\t\x0b\\'\""[k].into()),
                    None => text.extend(['\\', letter]),
                }
                return Ok(());
            }
        };
        let code = self.rest.get(..digits).filter(|code| !code.starts_with('+'));
        let code = code.and_then(|code| u32::from_str_radix(code, radix).ok());
        let code =
            code.filter(|&code| code <= char::MAX.into()).context("a string has a bad escape")?;
        self.rest = &self.rest[digits..];
        match char::from_u32(code) {
            Some(symbol) => text.push(symbol),
            // Halves of surrogate pairs stay distinct.
            None => text.push_str(&format!("\\u{code:x}")),
        }
        Ok(())
    }
}
