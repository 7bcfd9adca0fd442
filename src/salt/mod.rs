//! Everything that speaks to Salt.

pub mod arguments;
pub mod bridge;
pub mod bus;
pub mod compiler;
pub mod data;
pub mod freeze;
pub mod job;
pub mod link;
pub mod matcher;
pub mod pillar;
