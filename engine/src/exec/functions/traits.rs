//! The kinds of function.

use restride_kernels::gpu::Function;
use restride_kernels::host::Folding;

/// What the kernels know of an operator. Users cannot name it, so theirs are all `Unknown`.
#[derive(Clone, Copy)]
pub enum Nature {
    Unknown,
    /// Every grouping gives the same bits.
    Exact,
    /// A sum or a product of floats, which has a running value of its own.
    Floats {
        running_bytes: u16,
        host: &'static dyn Folding,
    },
}

macro_rules! function_trait {
    ($(#[$about:meta])* $name:ident { $($method:tt)* }) => {
        $(#[$about])*
        ///
        /// # Safety
        ///
        /// `CUDA` runs on the GPU as it is written. It must have no undefined behaviour, touch no
        /// memory but its own, and return only valid values.
        pub unsafe trait $name<T>: Sync {
            /// Source that defines `Function`. See [the module](crate::functions).
            const CUDA: &'static str;

            $($method)*

            /// The fields of `Function`.
            fn captures(&self) -> &[u8] {
                &[]
            }
        }
    };
}

function_trait! {
    /// Folds two items into one. It must be associative, and need not be commutative.
    Operator {
        #[doc(hidden)]
        const NATURE: Nature = Nature::Unknown;

        /// The twin of `T Function::operator()(T earlier, T later) const`.
        fn combine(&self, earlier: T, later: T) -> T;
    }
}

function_trait! {
    /// Says whether an item continues the run of the input's item before it.
    Equality {
        /// The twin of `bool Function::operator()(T previous, T item) const`.
        fn equal(&self, previous: T, item: T) -> bool;
    }
}

function_trait! {
    /// Says whether an item is kept.
    Predicate {
        /// The twin of `bool Function::operator()(T item) const`.
        fn passes(&self, item: T) -> bool;
    }
}

// SAFETY: a closure has no source, and so no plan for a GPU takes it.
unsafe impl<T, F: Fn(T, T) -> T + Sync> Operator<T> for F {
    const CUDA: &'static str = Function::NO_SOURCE;

    #[inline]
    fn combine(&self, earlier: T, later: T) -> T {
        self(earlier, later)
    }
}

// SAFETY: as above.
unsafe impl<T, F: Fn(T, T) -> bool + Sync> Equality<T> for F {
    const CUDA: &'static str = Function::NO_SOURCE;

    #[inline]
    fn equal(&self, previous: T, item: T) -> bool {
        self(previous, item)
    }
}

// SAFETY: as above.
unsafe impl<T, F: Fn(T) -> bool + Sync> Predicate<T> for F {
    const CUDA: &'static str = Function::NO_SOURCE;

    #[inline]
    fn passes(&self, item: T) -> bool {
        self(item)
    }
}
