//! Claims about the run.
