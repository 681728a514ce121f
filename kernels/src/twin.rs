//! Structs that exist twice, in Rust and in CUDA C++.
//!
//! A kernel takes two: its `Operands`, which are bound when it runs, and its `Params`, which are a
//! part of the plan. The tests' emulator holds each field to its twin's name, offset and size.

use smallvec::SmallVec;

use crate::operand::Operand;

/// A field that has none inside it.
pub(crate) struct Leaf {
    /// As C++ names it, from the outermost struct.
    pub path: String,
    pub offset: usize,
    pub size: usize,
}

/// A type with the layout of one in C++.
///
/// # Safety
///
/// `BYTES` must count only bytes that are initialised.
pub(crate) unsafe trait Twin: Copy {
    /// The bytes of its fields. They are fewer than its size if it has padding.
    const BYTES: usize = size_of::<Self>();
    const ZERO: Self;

    /// Lists the fields of a value that lies at `offset`.
    fn leaves(path: String, offset: usize, all: &mut Vec<Leaf>) {
        all.push(Leaf { path, offset, size: size_of::<Self>() });
    }
}

macro_rules! numbers {
    ($($type:ty),*) => {$(
        // SAFETY: a number has no padding.
        unsafe impl Twin for $type {
            const ZERO: Self = 0 as Self;
        }
    )*};
}

numbers!(u32, u64, i32, i64, f32, f64);

// SAFETY: an array has only the padding of its items.
unsafe impl<T: Twin, const N: usize> Twin for [T; N] {
    const BYTES: usize = N * T::BYTES;
    const ZERO: Self = [T::ZERO; N];

    fn leaves(path: String, offset: usize, all: &mut Vec<Leaf>) {
        for k in [0, N - 1] {
            T::leaves(format!("{path}[{k}]"), offset + k * size_of::<T>(), all);
        }
    }
}

/// An array that starts with `items`, and goes on with zeros.
#[inline]
pub(crate) fn padded<T: Twin, const N: usize>(items: impl IntoIterator<Item = T>) -> [T; N] {
    let mut array = [T::ZERO; N];
    let mut places = array.iter_mut();
    for item in items {
        *places.next().expect("a kernel has room for all that it is given") = item;
    }
    array
}

/// Words that start with `bytes`, and go on with zeros.
pub(crate) fn words<const N: usize>(bytes: &[u8]) -> [u64; N] {
    let mut words = [0; N];
    bytemuck::cast_slice_mut(&mut words)[..bytes.len()].copy_from_slice(bytes);
    words
}

/// The bytes of `items` as words, of which the last ends with zeros.
pub(crate) fn as_words<T: Twin>(items: &[T]) -> impl Iterator<Item = u64> {
    const { assert!(T::BYTES == size_of::<T>(), "name the padding") };
    // SAFETY: the items have no padding.
    let bytes = unsafe { std::slice::from_raw_parts(items.as_ptr().cast(), size_of_val(items)) };
    bytes.chunks(8).map(|word| words::<1>(word)[0])
}

/// Defines `#[repr(C)]` structs that are [`Twin`]s. One may hold twins of any types, `for A, B`.
macro_rules! twins {
    ($(
        $(#[$about:meta])*
        $vis:vis struct $name:ident $(<$(const $length:ident: usize),+>)? $(for $($inner:ident),+)? {
            $($(#[$field_about:meta])* $field:ident: $type:ty,)*
        }
    )*) => {$(
        $(#[$about])*
        #[derive(Clone, Copy)]
        #[repr(C)]
        $vis struct $name<$($(const $length: usize,)+)? $($($inner),+)?> {
            $($(#[$field_about])* pub $field: $type,)*
        }

        // SAFETY: the bytes are those of the fields.
        unsafe impl<$($(const $length: usize,)+)? $($($inner: $crate::twin::Twin),+)?> $crate::twin::Twin
            for $name<$($($length,)+)? $($($inner),+)?>
        {
            const BYTES: usize = 0 $(+ <$type as $crate::twin::Twin>::BYTES)*;
            const ZERO: Self = Self { $($field: $crate::twin::Twin::ZERO),* };

            fn leaves(path: String, offset: usize, all: &mut Vec<$crate::twin::Leaf>) {$(
                let field = format!("{path}.{}", stringify!($field));
                let offset_of_field = offset + std::mem::offset_of!(Self, $field);
                <$type as $crate::twin::Twin>::leaves(field, offset_of_field, all);
            )*}
        }
    )*};
}
pub(crate) use twins;

/// The twin of a struct of 64-bit fields, each of which a run fills from a slot.
pub(crate) trait Operands {
    const NAMES: &[&str];

    /// The fields, in order.
    fn list(self) -> SmallVec<[Operand; 8]>;
}

/// Defines a struct that is [`Operands`].
macro_rules! operands {
    ($(#[$about:meta])* $vis:vis struct $name:ident { $($field:ident: $type:ty,)* }) => {
        $(#[$about])*
        $vis struct $name {
            $(pub $field: $type,)*
        }

        impl $crate::twin::Operands for $name {
            const NAMES: &[&str] = &[$(stringify!($field)),*];

            #[inline]
            fn list(self) -> smallvec::SmallVec<[$crate::operand::Operand; 8]> {
                smallvec::SmallVec::from_slice(&[$(self.$field.into()),*])
            }
        }
    };
}
pub(crate) use operands;
