//! States, and the run that applies them.

pub mod run;
pub mod testing;
