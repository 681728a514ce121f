//! The dtype of a header, in each spelling that `numpy.load` takes.

use std::collections::HashSet;
use std::ffi::c_long;
use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use regex_lite::Regex;

use super::literal::Literal;

/// NumPy counts an element's bytes in a C `int`.
const MAX_BYTES: usize = i32::MAX as usize;
const LONG: usize = size_of::<c_long>();
const POINTER: usize = size_of::<usize>();
const LONG_DOUBLE: usize =
    if cfg!(any(windows, all(target_os = "macos", target_arch = "aarch64"))) { 8 } else { 16 };

/// Each kind and size, with its one-letter codes and its names.
const SPELLINGS: [(char, usize, &str, &str); 28] = [
    ('b', 1, "?", "bool bool_"),
    ('i', 1, "b", "int8 byte"),
    ('u', 1, "B", "uint8 ubyte"),
    ('i', 2, "h", "int16 short"),
    ('u', 2, "H", "uint16 ushort"),
    ('i', 4, "i", "int32 intc"),
    ('u', 4, "I", "uint32 uintc"),
    ('i', 8, "q", "int64 longlong"),
    ('u', 8, "Q", "uint64 ulonglong"),
    ('i', LONG, "l", "long"),
    ('u', LONG, "L", "ulong"),
    ('i', POINTER, "np", "int int_ intp"),
    ('u', POINTER, "NP", "uint uintp"),
    // NumPy saves the float8_e5m2 of ml_dtypes so, though it cannot load that.
    ('f', 1, "", ""),
    ('f', 2, "e", "float16 half"),
    ('f', 4, "f", "float32 single"),
    ('f', 8, "d", "float64 double float"),
    ('f', LONG_DOUBLE, "g", "longdouble"),
    ('f', 16, "", "float128"),
    ('c', 8, "F", "complex64 csingle"),
    ('c', 16, "D", "complex128 cdouble complex"),
    ('c', 2 * LONG_DOUBLE, "G", "clongdouble"),
    ('c', 32, "", "complex256"),
    ('M', 8, "Mm", ""),
    ('S', 1, "c", ""),
    ('S', 0, "S", "a bytes bytes_"),
    ('U', 0, "U", "str str_ unicode"),
    ('V', 0, "V", "void"),
];

/// What a copy needs to know of a dtype.
#[derive(Clone, Copy)]
pub struct Descr {
    /// NumPy's letter for its kind. Times are all `M`, and records `R`.
    pub kind: char,
    /// The bytes of one item.
    item: usize,
    /// How many items make up an element, if it is a subarray.
    pub items: Option<usize>,
    /// Whether its bytes are in the other order than this machine's.
    pub is_swapped: bool,
}

impl Descr {
    pub fn of(descr: &Literal) -> Result<Self> {
        let unknown = || format!("its dtype {:.80} is not one of NumPy's", descr.to_string());
        let found = match descr {
            Literal::String { text, .. } => Self::of_text(text)?,
            Literal::Tuple(parts) if parts.len() >= 2 => Self::of(&parts[0])?.repeated(&parts[1]),
            Literal::List(fields) => Self::of_fields(fields)?,
            _ => None,
        };
        found.filter(|descr| descr.size() <= MAX_BYTES).with_context(unknown)
    }

    pub fn size(self) -> usize {
        self.item.saturating_mul(self.items.unwrap_or(1))
    }

    fn new(kind: char, item: usize) -> Self {
        Self { kind, item, items: None, is_swapped: false }
    }

    /// A subarray of this shape. For text and raw bytes that have no length yet, it is their length.
    fn repeated(self, shape: &Literal) -> Option<Self> {
        // NumPy takes an empty subarray for such bytes too, and makes a dtype that it cannot save.
        if self.size() == 0 && self.items.is_some() {
            return None;
        }
        if self.size() == 0 && self.kind != 'R' {
            let unit = if self.kind == 'U' { 4 } else { 1 };
            return Some(Self { item: shape.as_count()?.checked_mul(unit)?, ..self });
        }
        let extents = shape.as_items().unwrap_or(std::slice::from_ref(shape));
        let times = |items: usize, extent: &Literal| {
            items.checked_mul(extent.as_count().filter(|&extent| extent <= MAX_BYTES)?)
        };
        let items = extents.iter().try_fold(self.items.unwrap_or(1), times)?;
        let items = if extents.is_empty() { self.items } else { Some(items) };
        (extents.len() <= restride::layout::MAX_RANK).then_some(Self { items, ..self })
    }

    /// Each field is a name or a title and a name, a dtype, and perhaps a shape.
    fn of_fields(fields: &[Literal]) -> Result<Option<Self>> {
        let (mut bytes, mut names) = (0_usize, HashSet::new());
        for field in fields {
            let (label, descr) = match field.as_items() {
                Some([label, descr]) => (label, Some(Self::of(descr)?)),
                Some([label, descr, shape]) => (label, Self::of(descr)?.repeated(shape)),
                _ => return Ok(None),
            };
            let (title, name) = match label {
                Literal::Tuple(both) if both.len() == 2 => (both[0].as_str(), both[1].as_str()),
                name => (None, name.as_str()),
            };
            let Some((name, descr)) = name.zip(descr) else { return Ok(None) };
            let is_void = descr.kind == 'V' || descr.items.is_some();
            let is_padding = is_void && label.as_str() == Some("");
            for name in title.into_iter().chain([name]).filter(|_| !is_padding) {
                ensure!(names.insert(name), "its dtype has two fields named {name:.80?}");
            }
            bytes = bytes.saturating_add(descr.size());
        }
        Ok(Some(Self::new('R', bytes)))
    }

    /// One type, or a record such as `i4, (2,3)f8`. Each part may have a shape before it.
    fn of_text(text: &str) -> Result<Option<Self>> {
        static PART: LazyLock<Regex> = LazyLock::new(|| {
            let part =
                r"^([<>|=]?) *(\([ ,0-9]*\)|[0-9]*) *([<>|=]?)([\w?]+(?:\[[\wμ/]+\])?)\s*(,\s*|$)";
            Regex::new(part).expect("a pattern")
        });
        let (mut rest, mut bytes, mut is_record) = (text, 0_usize, false);
        while let Some(part) = PART.captures(rest) {
            let (_, [outer, shape, inner, code, comma]) = part.extract();
            let is_plain = !is_record && shape.is_empty() && comma.is_empty();
            let order = if inner.is_empty() { outer } else { inner };
            let is_clean = match is_plain {
                true => text.len() == order.len() + code.len(),
                false => !code.contains(['_', 'μ', '/']),
            };
            let agree = outer.is_empty() || outer == order;
            // A name takes no byte order, though NumPy drops this machine's before it looks.
            let has_order = is_other_order(order) || (is_plain && !order.is_empty());
            let Some(mut descr) = Self::of_code(code, has_order)?.filter(|_| is_clean && agree)
            else {
                break;
            };
            descr.is_swapped = is_other_order(order);
            if !shape.is_empty() {
                let shape = Literal::parse(shape).ok();
                let Some(subarray) = shape.and_then(|shape| descr.repeated(&shape)) else { break };
                descr = subarray;
            }
            (bytes, is_record) =
                (bytes.saturating_add(descr.size()), is_record || !comma.is_empty());
            rest = &rest[part[0].len()..];
            if rest.is_empty() {
                return Ok(Some(if is_record { Self::new('R', bytes) } else { descr }));
            }
        }
        Ok(None)
    }

    /// A letter, a kind and a size, or a name.
    fn of_code(code: &str, has_order: bool) -> Result<Option<Self>> {
        static TIME: LazyLock<Regex> = LazyLock::new(|| {
            let unit = r"\[(\d{0,9}([YMWDhms]|[mμunpfa]s)(/\d{1,9})?|generic)\]";
            Regex::new(&format!("^([Mm]8|datetime64|timedelta64)({unit})?$")).expect("a pattern")
        });
        if ["O", "O4", "O8", "T", "object", "object_"].contains(&code) {
            bail!("it holds Python objects, which have no fixed size");
        }
        if TIME.is_match(code) {
            return Ok(Some(Self::new('M', 8)));
        }
        let (letter, digits) = code.split_at(1);
        let size = digits.parse::<usize>().ok();
        Ok(match (letter, size) {
            ("S" | "a", Some(size)) => Some(Self::new('S', size)),
            ("U", Some(size)) => size.checked_mul(4).map(|size| Self::new('U', size)),
            ("V", Some(size)) => Some(Self::new('V', size)),
            _ => {
                let is_it = |&(kind, bytes, letters, names): &(char, usize, &str, &str)| match size
                {
                    Some(size) => letter.starts_with(kind) && size == bytes,
                    None if digits.is_empty() && letters.contains(letter) => true,
                    None => !has_order && names.split(' ').any(|name| name == code),
                };
                SPELLINGS.into_iter().find(is_it).map(|(kind, size, ..)| Self::new(kind, size))
            }
        })
    }
}

fn is_other_order(order: &str) -> bool {
    order == if cfg!(target_endian = "little") { ">" } else { "<" }
}
