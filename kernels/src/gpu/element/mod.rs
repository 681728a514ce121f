//! What happens to a number on its way.

pub mod factors;
pub mod scaled;
