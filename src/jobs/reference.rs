//! `sys.doc`, `sys.state_doc` and the reference page, all from the definitions that run.

use std::fmt::Write;

use indexmap::{IndexMap, IndexSet};

use super::functions::{self, On};
use crate::input::join;
use crate::kind::Kind;
use crate::states::{catalogue, testing};
use crate::vsphere::esxcli::ReadCommand;

/// A line for each state and judge that it has passed. `tests/test_outside_judges.py` writes it from the tests' tables.
const JUDGES: &str = include_str!("judges.txt");

const KEY_TO_JUDGES: &str = "\
No state has run against a real vCenter. Each one that reads vSphere is tested against Halosphere's own [simulator](simulator.md).
The column \"Also checked by\" names the checks that were not written for this project:

| Check | Means |
|---|---|
| pyvmomi | Each write that the state sends in the tests is the request that VMware's Python SDK makes for that call |
| pyvmomi in part | The same, except for its esxcli commands. pyvmomi has neither esxcli nor the REST API |
| recordings | Its reader gives the right values on recordings of real hosts and vCenters, which hold an example of what it reads |
| govmomi | It predicts, makes and keeps a change on the simulator in VMware's Go SDK |
";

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

    /// Its cells, in a table of the page.
    fn row(&self) -> String {
        let names = join(self.names.iter().map(|name| format!("`{name}`")));
        let arguments = join(self.arguments.iter().map(|name| format!("`{name}`")));
        format!("| {names} | {} | {arguments} | {} |", self.kind.map_or("any", Kind::as_str), self.doc)
    }

    fn judges(&self) -> String {
        let passed = JUDGES.lines().filter_map(|line| line.split_once(' '));
        let own = passed.filter(|(state, _)| self.names.iter().any(|name| name == state));
        join(IndexSet::<_>::from_iter(own.map(|(_, judge)| judge)))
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
    let _ = write!(page, "\n## States\n\n{KEY_TO_JUDGES}");
    page.push_str("\n| State | For | Arguments | Meaning | Also checked by |\n|---|---|---|---|---|\n");
    for state in states() {
        let _ = writeln!(page, "{} {} |", state.row(), state.judges());
    }
    page.push_str("\n## Functions\n\n| Function | For | Arguments | Meaning |\n|---|---|---|---|\n");
    for function in functions() {
        let _ = writeln!(page, "{}", function.row());
    }
    page.push_str(
        "\n## esxcli commands that only read\n\n`vmware_esxi.esxcli` and `vmware_esxi.esxcli_matches` take these \
         and no others. They also run under `read_only`.\n\n| Under | Commands |\n|---|---|\n",
    );
    let mut namespaces = IndexMap::<&str, Vec<String>>::new();
    for (namespace, rest) in ReadCommand::all().filter_map(|command| command.split_once(' ')) {
        namespaces.entry(namespace).or_default().push(format!("`{rest}`"));
    }
    for (namespace, commands) in namespaces {
        let _ = writeln!(page, "| `{namespace}` | {} |", join(commands));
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
