//! Select, scan and run-length coding.

use pyo3::prelude::*;
use restride::untyped::{self, Comparison, Operation, Selection};
use restride::{Along, Scan};

use crate::call::{Call, Object};
use crate::value::{Value, by_name};

const OPERATIONS: [(&str, Operation); 4] = [
    ("sum", Operation::Sum),
    ("product", Operation::Product),
    ("min", Operation::Min),
    ("max", Operation::Max),
];

const COMPARISONS: [(&str, Comparison); 6] = [
    ("<", Comparison::Less),
    ("<=", Comparison::LessOrEqual),
    ("==", Comparison::Equal),
    ("!=", Comparison::NotEqual),
    (">=", Comparison::GreaterOrEqual),
    (">", Comparison::Greater),
];

#[pyfunction]
#[pyo3(signature = (src, dst, op, axis, exclusive, reverse, initial, keys, stream, /))]
#[expect(clippy::too_many_arguments, reason = "they are those of the Python function")]
pub fn scan<'py>(
    src: &Object<'py>,
    dst: &Object<'py>,
    op: &str,
    axis: isize,
    exclusive: bool,
    reverse: bool,
    initial: Option<&Object<'py>>,
    keys: Option<&Object<'py>>,
    stream: Option<&Object<'py>>,
) -> PyResult<()> {
    let mut call = Call::new(src.py(), stream)?;
    let (dst, src) = (call.writes(dst)?, call.reads(src)?);
    let keys = keys.map(|keys| call.reads(keys)).transpose()?;
    let (operation, dtype) = (by_name("op", &OPERATIONS, op)?, dst.element.number()?);
    let axis = dst.axis(axis)?;
    let along = if reverse { Along::reversed(axis) } else { axis.into() };
    let initial = initial.map(|number| Value::of(number, dtype)).transpose()?;
    let kind = match initial.as_ref().map(Value::bytes) {
        initial if exclusive => Scan::Exclusive(initial.unwrap_or_default()),
        initial => initial.map_or(Scan::Inclusive, Scan::InclusiveFrom),
    };
    let items = match src.element.is(&dst.element) {
        true => src.input_of(&dst)?,
        false => (src.numbers()?, dst.numbers_mut()?).into(),
    };
    let keys = keys.as_ref().map(|keys| keys.numbers()).transpose()?;
    call.run(|on| untyped::scan(items, along, operation, kind, keys, on))
}

#[pyfunction]
#[pyo3(signature = (keys, values, dst_keys, dst_values, op, count, stream, /))]
pub fn reduce_by_key<'py>(
    keys: &Object<'py>,
    values: &Object<'py>,
    dst_keys: &Object<'py>,
    dst_values: &Object<'py>,
    op: &str,
    count: Option<&Object<'py>>,
    stream: Option<&Object<'py>>,
) -> PyResult<Option<u64>> {
    let mut call = Call::new(keys.py(), stream)?;
    let (dst_keys, dst_values) = (call.writes(dst_keys)?, call.writes(dst_values)?);
    let (keys, values) = (call.reads(keys)?, call.reads(values)?);
    let count = count.map(|count| call.writes(count)).transpose()?;
    let operation = by_name("op", &OPERATIONS, op)?;
    let keys = keys.element.number().and_then(|_| keys.input_of(&dst_keys))?;
    let values = values.element.number().and_then(|_| values.input_of(&dst_values))?;
    call.run_counting(count.as_ref(), |count, on| {
        untyped::reduce_by_key(keys, values, operation, count, on)
    })
}

#[pyfunction]
#[pyo3(signature = (src, dst, count, stream, /))]
pub fn unique<'py>(
    src: &Object<'py>,
    dst: &Object<'py>,
    count: Option<&Object<'py>>,
    stream: Option<&Object<'py>>,
) -> PyResult<Option<u64>> {
    let mut call = Call::new(src.py(), stream)?;
    let (dst, src) = (call.writes(dst)?, call.reads(src)?);
    let count = count.map(|count| call.writes(count)).transpose()?;
    let items = src.element.number().and_then(|_| src.input_of(&dst))?;
    call.run_counting(count.as_ref(), |count, on| untyped::unique(items, None, count, on))
}

#[pyfunction]
#[pyo3(signature = (keys, values, dst_keys, dst_values, count, stream, /))]
pub fn unique_by_key<'py>(
    keys: &Object<'py>,
    values: &Object<'py>,
    dst_keys: &Object<'py>,
    dst_values: &Object<'py>,
    count: Option<&Object<'py>>,
    stream: Option<&Object<'py>>,
) -> PyResult<Option<u64>> {
    let mut call = Call::new(keys.py(), stream)?;
    let (dst_keys, dst_values) = (call.writes(dst_keys)?, call.writes(dst_values)?);
    let (keys, values) = (call.reads(keys)?, call.reads(values)?);
    let count = count.map(|count| call.writes(count)).transpose()?;
    let keys = keys.element.number().and_then(|_| keys.input_of(&dst_keys))?;
    let values = Some(values.input_of(&dst_values)?);
    call.run_counting(count.as_ref(), |count, on| untyped::unique(keys, values, count, on))
}

#[pyfunction]
#[pyo3(signature = (src, dst, op, value, count, stream, /))]
pub fn select_if<'py>(
    src: &Object<'py>,
    dst: &Object<'py>,
    op: &str,
    value: &Object<'py>,
    count: Option<&Object<'py>>,
    stream: Option<&Object<'py>>,
) -> PyResult<Option<u64>> {
    let mut call = Call::new(src.py(), stream)?;
    let (dst, src) = (call.writes(dst)?, call.reads(src)?);
    let count = count.map(|count| call.writes(count)).transpose()?;
    let value = Value::of(value, src.element.number()?)?;
    let (items, selection) =
        (src.input_of(&dst)?, Selection::If(by_name("op", &COMPARISONS, op)?, value.bytes()));
    call.run_counting(count.as_ref(), |count, on| untyped::select(items, selection, count, on))
}

#[pyfunction]
#[pyo3(signature = (src, flags, dst, count, stream, /))]
pub fn select_flagged<'py>(
    src: &Object<'py>,
    flags: &Object<'py>,
    dst: &Object<'py>,
    count: Option<&Object<'py>>,
    stream: Option<&Object<'py>>,
) -> PyResult<Option<u64>> {
    let mut call = Call::new(src.py(), stream)?;
    let (dst, src, flags) = (call.writes(dst)?, call.reads(src)?, call.reads(flags)?);
    let count = count.map(|count| call.writes(count)).transpose()?;
    let (items, selection) = (src.input_of(&dst)?, Selection::Flagged(flags.numbers()?));
    call.run_counting(count.as_ref(), |count, on| untyped::select(items, selection, count, on))
}

#[pyfunction]
#[pyo3(signature = (mask, dst, count, stream, /))]
pub fn nonzero<'py>(
    mask: &Object<'py>,
    dst: &Object<'py>,
    count: Option<&Object<'py>>,
    stream: Option<&Object<'py>>,
) -> PyResult<Option<u64>> {
    let mut call = Call::new(mask.py(), stream)?;
    let (dst, mask) = (call.writes(dst)?, call.reads(mask)?);
    let count = count.map(|count| call.writes(count)).transpose()?;
    let (flags, dst) = (mask.numbers()?, dst.numbers_mut()?);
    call.run_counting(count.as_ref(), |count, on| untyped::nonzero(flags, dst, count, on))
}

#[pyfunction]
#[pyo3(signature = (src, mask, dst, bit_offset, count, stream, /))]
pub fn select_masked<'py>(
    src: &Object<'py>,
    mask: &Object<'py>,
    dst: &Object<'py>,
    bit_offset: usize,
    count: Option<&Object<'py>>,
    stream: Option<&Object<'py>>,
) -> PyResult<Option<u64>> {
    let mut call = Call::new(src.py(), stream)?;
    let (dst, src, mask) = (call.writes(dst)?, call.reads(src)?, call.reads(mask)?);
    let count = count.map(|count| call.writes(count)).transpose()?;
    let (items, selection) = (src.input_of(&dst)?, Selection::Masked(mask.mask()?, bit_offset));
    call.run_counting(count.as_ref(), |count, on| untyped::select(items, selection, count, on))
}

#[pyfunction]
#[pyo3(signature = (src, keys, lengths, count, stream, /))]
pub fn run_length_encode<'py>(
    src: &Object<'py>,
    keys: &Object<'py>,
    lengths: &Object<'py>,
    count: Option<&Object<'py>>,
    stream: Option<&Object<'py>>,
) -> PyResult<Option<u64>> {
    let mut call = Call::new(src.py(), stream)?;
    let (keys, lengths, src) = (call.writes(keys)?, call.writes(lengths)?, call.reads(src)?);
    let count = count.map(|count| call.writes(count)).transpose()?;
    let (items, keys, lengths) = (src.numbers()?, keys.numbers_mut()?, lengths.numbers_mut()?);
    call.run_counting(count.as_ref(), |count, on| {
        untyped::run_length_encode(items, keys, lengths, count, on)
    })
}

#[pyfunction]
#[pyo3(signature = (src, offsets, lengths, count, stream, /))]
pub fn non_trivial_runs<'py>(
    src: &Object<'py>,
    offsets: &Object<'py>,
    lengths: &Object<'py>,
    count: Option<&Object<'py>>,
    stream: Option<&Object<'py>>,
) -> PyResult<Option<u64>> {
    let mut call = Call::new(src.py(), stream)?;
    let (offsets, lengths, src) = (call.writes(offsets)?, call.writes(lengths)?, call.reads(src)?);
    let count = count.map(|count| call.writes(count)).transpose()?;
    let (items, offsets, lengths) =
        (src.numbers()?, offsets.numbers_mut()?, lengths.numbers_mut()?);
    call.run_counting(count.as_ref(), |count, on| {
        untyped::non_trivial_runs(items, offsets, lengths, count, on)
    })
}

#[pyfunction]
#[pyo3(signature = (keys, lengths, dst, count, stream, /))]
pub fn run_length_decode<'py>(
    keys: &Object<'py>,
    lengths: &Object<'py>,
    dst: &Object<'py>,
    count: Option<&Object<'py>>,
    stream: Option<&Object<'py>>,
) -> PyResult<Option<u64>> {
    let mut call = Call::new(keys.py(), stream)?;
    let (dst, keys, lengths) = (call.writes(dst)?, call.reads(keys)?, call.reads(lengths)?);
    let count = count.map(|count| call.writes(count)).transpose()?;
    let taken = keys.items_to(&dst)?;
    let (keys, lengths, items) =
        (keys.view_as(&taken)?, lengths.numbers()?, dst.view_mut_as(&taken)?);
    call.run_counting(count.as_ref(), |count, on| {
        untyped::run_length_decode(keys, lengths, items, count, on)
    })
}
