//! The kinds of function.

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
