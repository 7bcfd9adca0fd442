//! A Salt master engine that makes every vSphere object a Salt target.
//!
//! `docs/architecture.md` describes how the modules fit together.

pub mod cli;
pub mod salt;
pub mod simulator;
pub mod states;
