//! The methods that may be called without the executor.

/// A method that changes no setting. Any other takes the executor's [`Permit`](crate::changes::Permit).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ReadMethod(&'static str);

/// How vSphere names the methods that only read. A `Refresh…` call changes vCenter's copy, and not the host.
const STARTS: [&str; 11] = [
    "Query",
    "Retrieve",
    "Refresh",
    "Read",
    "Has",
    "Find",
    "Get",
    "fetch",
    "CurrentTime",
    "EvcManager",
    "HostImageConfigGet",
];

impl ReadMethod {
    /// Use it in a `const` or `static`, where the name of a method that writes stops the build.
    pub const fn new(name: &'static str) -> Self {
        let mut index = 0;
        while !has_at(name, 0, STARTS[index]) {
            index += 1;
            assert!(index < STARTS.len(), "this is not the name of a method that only reads");
        }
        assert!(!ends_with(name, "_Task"), "a method that starts a task is a write");
        Self(name)
    }

    pub fn name(self) -> &'static str {
        self.0
    }
}

const fn ends_with(text: &str, part: &str) -> bool {
    text.len() >= part.len() && has_at(text, text.len() - part.len(), part)
}

pub(super) const fn has_at(text: &str, at: usize, part: &str) -> bool {
    let (text, part, mut index) = (text.as_bytes(), part.as_bytes(), 0);
    while index < part.len() && at + index < text.len() && text[at + index] == part[index] {
        index += 1;
    }
    index == part.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_method_that_writes_cannot_be_named_as_one_that_reads() {
        for name in ["UpdateOptions", "RemovePortGroup", "RefreshSoftwareAdapter_Task", "Que"] {
            assert!(std::panic::catch_unwind(|| ReadMethod::new(name)).is_err(), "{name}");
        }
        assert_eq!(ReadMethod::new("QueryOptions").name(), "QueryOptions");
    }
}
