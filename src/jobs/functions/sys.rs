//! `sys.*`.

use serde_json::Map;

use super::{Function, value};
use crate::input;
use crate::jobs::Call;
use crate::jobs::reference::{self, Entry};
use crate::salt::matcher::Glob;
use crate::states::Result;

pub const FUNCTIONS: &[Function] = &[
    Function::new(
        "sys.doc",
        &["*names"],
        "Describes the functions named, by name, module or glob; all by default.",
        value!(|call| docs(chosen(&call, reference::functions())?)),
    ),
    Function::new(
        "sys.state_doc",
        &["*names"],
        "As `sys.doc`, for states.",
        value!(|call| docs(chosen(&call, reference::states())?)),
    ),
    Function::new(
        "sys.list_functions",
        &["*names"],
        "Lists the functions.",
        value!(|call| names(chosen(&call, reference::functions())?)),
    ),
    Function::new(
        "sys.list_state_functions",
        &["*names"],
        "Lists the states.",
        value!(|call| names(chosen(&call, reference::states())?)),
    ),
];

fn chosen(call: &Call, entries: Vec<Entry>) -> Result<Vec<(String, String)>> {
    let patterns = call.args.need("names", input::list)?;
    let picks = |name: &str, pattern: &String| {
        Glob::new(pattern).matches(name) || name.split('.').next() == Some(pattern.trim_end_matches('.'))
    };
    let named =
        entries.iter().flat_map(|entry| entry.names.iter().map(|name| (name.clone(), entry.text(name))));
    let mut named: Vec<_> = named
        .filter(|(name, _)| patterns.is_empty() || patterns.iter().any(|pattern| picks(name, pattern)))
        .collect();
    named.sort();
    Ok(named)
}

fn docs(entries: Vec<(String, String)>) -> Map<String, serde_json::Value> {
    entries.into_iter().map(|(name, text)| (name, text.into())).collect()
}

fn names(entries: Vec<(String, String)>) -> Vec<String> {
    entries.into_iter().map(|(name, _)| name).collect()
}
