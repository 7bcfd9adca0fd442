//! The vSphere data model and its XML form. It shares nothing with the client, so that the two
//! cannot be wrong together.

pub mod decode;
pub mod encode;
mod fault;
pub mod schema;
#[cfg(test)]
mod tests;
mod value;
pub mod xml;

pub use fault::{Fault, Outcome};
pub(crate) use value::data;
pub use value::{Ref, Value};
