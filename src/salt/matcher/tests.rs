//! Claims about the matcher.
