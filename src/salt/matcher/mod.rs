//! Salt's target matching.
