//! DLPack's names for types and places.

use dlpark::ffi::{DLDataType, DLDataTypeCode as Code, DLDeviceType};
use restride::{Dtype, Error, Place};

use crate::gpu::owner_of;

/// The numbers that convert. The others' names are their own.
const NUMBERS: [(Code, Dtype); 18] = [
    (Code::FLOAT, Dtype::F32),
    (Code::BFLOAT, Dtype::Bf16),
    (Code::FLOAT, Dtype::F16),
    (Code::FLOAT, Dtype::F64),
    (Code::UINT, Dtype::U8),
    (Code::UINT, Dtype::U16),
    (Code::UINT, Dtype::U32),
    (Code::UINT, Dtype::U64),
    (Code::INT, Dtype::I8),
    (Code::INT, Dtype::I16),
    (Code::INT, Dtype::I32),
    (Code::INT, Dtype::I64),
    (Code::BOOL, Dtype::Bool),
    (Code::FLOAT8_E4M3FN, Dtype::F8E4M3),
    (Code::FLOAT8_E5M2, Dtype::F8E5M2),
    (Code::FLOAT8_E8M0FNU, Dtype::F8E8M0),
    (Code::COMPLEX, Dtype::C64),
    (Code::COMPLEX, Dtype::C128),
];

/// The type, if it is a number that converts.
#[inline]
pub fn dtype(DLDataType { code, bits, lanes }: DLDataType) -> Option<Dtype> {
    let is_it =
        |&(own, dtype): &(Code, Dtype)| (own, 8 * dtype.size(), 1) == (code, bits.into(), lanes);
    NUMBERS.into_iter().find(is_it).map(|(_, dtype)| dtype)
}

/// The types that do not convert, but that libraries know by name.
pub const OTHER_FLOATS: [(&str, Code); 6] = [
    ("float8_e3m4", Code::FLOAT8_E3M4),
    ("float8_e4m3", Code::FLOAT8_E4M3),
    ("float8_e4m3b11fnuz", Code::FLOAT8_E4M3B11FNUZ),
    ("float8_e4m3fnuz", Code::FLOAT8_E4M3FNUZ),
    ("float8_e5m2fnuz", Code::FLOAT8_E5M2FNUZ),
    ("float4_e2m1fn", Code::FLOAT4_E2M1FN),
];

/// What a message calls a type.
pub fn name(named: DLDataType) -> String {
    let DLDataType { code, bits, lanes } = named;
    match (dtype(named), OTHER_FLOATS.into_iter().find(|other| other.1 == code)) {
        (Some(dtype), _) => dtype.to_string(),
        (_, Some((name, _))) if lanes == 1 => name.into(),
        (_, Some((name, _))) => format!("{name}_x{lanes}"),
        _ => format!("DLPack's type of code {}, {bits} bits and {lanes} lanes", code.0),
    }
}

/// DLPack's code for a type.
pub fn code(dtype: Dtype) -> Code {
    NUMBERS.into_iter().find(|number| number.1 == dtype).expect("each has a code").0
}

/// Where memory at this address lies, if that is a CPU or an NVIDIA GPU.
#[inline]
pub fn place((kind, ordinal): (DLDeviceType, i32), address: usize) -> Result<Option<Place>, Error> {
    Ok(match kind {
        DLDeviceType::CPU => Some(Place::Host),
        DLDeviceType::CUDAHOST => Some(Place::Pinned),
        DLDeviceType::CUDA => usize::try_from(ordinal).ok().map(Place::Gpu),
        // DLPack gives all such memory the number 0.
        DLDeviceType::CUDAMANAGED => Some(Place::Gpu(owner_of(address)?)),
        _ => None,
    })
}
