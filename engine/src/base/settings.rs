//! How a policy is declared, and how its settings read and print.

/// The values that a setting may take.
pub enum Allowed {
    Any,
    UpTo(usize),
    /// The powers of two from the first to the second.
    Powers(usize, usize),
    /// Names for 0, 1, 2 and so on.
    Names(&'static [&'static str]),
}

impl Allowed {
    pub fn read(&self, text: &str) -> Result<usize, String> {
        let number = text.parse::<usize>().ok();
        use Allowed::{Any, Names, Powers, UpTo};
        match *self {
            Any => number.ok_or("it must be a whole number".into()),
            UpTo(high) => number
                .filter(|&number| number <= high)
                .ok_or(format!("it must be a whole number up to {high}")),
            Powers(low, high) => number
                .filter(|number| number.is_power_of_two() && (low..=high).contains(number))
                .ok_or(format!("it must be a power of two from {low} to {high}")),
            Names(names) => (names.iter().position(|&name| name == text))
                .ok_or(format!("it must be one of {}", names.join(", "))),
        }
    }

    pub fn show(&self, value: usize) -> String {
        if let Self::Names(names) = self { names[value].into() } else { value.to_string() }
    }
}

/// Defines `Policy`, and a struct in it for each family of kernels. A setting is written
/// `field = default, "key", allowed`. Constants are facts of an architecture, and have no key.
macro_rules! families {
    ($(
        $(#[doc = $about:literal])+
        $family:ident: $type:ident {
            settings {
                $($(#[doc = $doc:literal])+ $field:ident = $default:expr, $key:literal, $allowed:expr;)*
            }
            $(constants {
                $($(#[doc = $fact:literal])+ $constant:ident: $of_type:ty = $value:expr;)*
            })?
        }
    )*) => {
        $(
            $(#[doc = $about])+
            #[derive(Clone, Debug, PartialEq)]
            pub(crate) struct $type {
                $($(#[doc = $doc])+ pub $field: usize,)*
                $($($(#[doc = $fact])+ pub $constant: $of_type,)*)?
            }
        )*

        /// The thresholds and sizes by which planners choose. A policy changes no result, except
        /// for the rounding of floating-point scans on a GPU.
        ///
        /// The default is tuned on an H100, and a GPU's stream takes the one for its architecture. A
        /// policy prints as `name=value` settings with commas between them, and parses from any of
        /// those; the rest keep their defaults. Defaults may change between releases, and a setting
        /// may lose its effect, but it will still parse.
        ///
        /// ```
        /// let policy: restride::Policy = "copy_kernel=generic, flat_threads=128".parse()?;
        /// assert_eq!(policy.to_string().parse(), Ok(policy));
        /// # Ok::<(), restride::Error>(())
        /// ```
        ///
        /// # Settings
        ///
        $($(#[doc = concat!("- `", $key, "`:")] $(#[doc = $doc])+)*)*
        #[derive(Clone, Debug, PartialEq)]
        pub struct Policy {
            $(pub(crate) $family: $type,)*
        }

        impl Policy {
            pub(crate) const DEFAULT: Self = Self {
                $($family: $type { $($field: $default,)* $($($constant: $value,)*)? },)*
            };

            pub(super) fn settings(&mut self) -> impl Iterator<Item = (&'static str, &mut usize, Allowed)> {
                [$($(($key, &mut self.$family.$field, $allowed),)*)*].into_iter()
            }
        }
    };
}
pub(super) use families;
