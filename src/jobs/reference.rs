//! `sys.doc`, `sys.state_doc` and the reference page, all from the definitions that run.

use std::fmt::Write;

use super::functions::{self, On};
use crate::input::join;
use crate::kind::Kind;
use crate::states::{catalogue, testing};

pub struct Entry {
    pub names: Vec<String>,
    kind: Option<Kind>,
    arguments: Vec<&'static str>,
    doc: &'static str,
}

impl Entry {
    pub fn text(&self, name: &str) -> String {
        let kind = self.kind.map_or("any object".into(), |kind| format!("a {}", kind.noun()));
        format!("{name}({})\n\n{}\n\nFor {kind}.", join(&self.arguments), self.doc)
    }
}

pub fn functions() -> Vec<Entry> {
    let entry = |function: &functions::Function| Entry {
        names: vec![function.name.into()],
        kind: if let On::VSphere(kind) = function.on { kind } else { None },
        arguments: function.parameters.to_vec(),
        doc: function.doc,
    };
    functions::all().map(entry).collect()
}

pub fn states() -> Vec<Entry> {
    let ours = catalogue::STATES.iter().map(|state| Entry {
        names: state.names.iter().map(|name| name.to_string()).collect(),
        kind: state.kind,
        arguments: [&["name"], state.arguments].concat(),
        doc: state.doc,
    });
    let name = |name: &str| format!("test.{}", name.trim_start_matches("test."));
    let salts = testing::FUNCTIONS.iter().map(|(function, doc)| Entry {
        names: vec![name(function)],
        kind: None,
        arguments: vec!["name"],
        doc,
    });
    ours.chain(salts).collect()
}

/// The text of `docs/reference.md`.
pub fn page() -> String {
    let mut page = String::from(
        "# Reference\n\nEvery state and function that vSphere objects have. [States](states.md) explains `accept`, scope and results.\n\
         `halosphere reference` prints this page from the definitions that also give `sys.doc` and `sys.state_doc`.\n",
    );
    for (title, entries) in [("State", states()), ("Function", functions())] {
        let _ = write!(page, "\n## {title}s\n\n| {title} | For | Arguments | Meaning |\n|---|---|---|---|\n");
        for entry in entries {
            let names = join(entry.names.iter().map(|name| format!("`{name}`")));
            let arguments = join(entry.arguments.iter().map(|name| format!("`{name}`")));
            let _ = writeln!(
                page,
                "| {names} | {} | {arguments} | {} |",
                entry.kind.map_or("any", Kind::as_str),
                entry.doc
            );
        }
    }
    page
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_reference_page_is_current() {
        let saved =
            std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/reference.md")).unwrap();
        assert!(saved == super::page(), "run: cargo run -- reference > docs/reference.md");
    }
}
