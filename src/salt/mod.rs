//! Everything that speaks to Salt.

pub mod bus;
pub mod data;
pub mod matcher;
