//! Everything that speaks to Salt.

pub mod bus;
pub mod matcher;
