//! What every floor speaks of: errors, places, targets and policies.
#![forbid(unsafe_code)]

pub mod error;
pub mod names;
pub mod place;
pub mod policy;
mod policy_text;
pub mod scaling;
pub mod settings;
pub mod target;
