//! Finds the states of one object that would undo each other.

use std::collections::HashMap;

use super::{Seen, State, Want};
use crate::settings::Setting;

#[derive(Debug, PartialEq)]
pub struct Conflict {
    /// Places in the list of states.
    pub first: usize,
    pub second: usize,
    pub path: String,
}

/// Two states conflict when what each would write to one setting fails the other. One that cannot be judged is left out.
pub fn conflicts(states: &[&dyn State], seen: &Seen) -> Vec<Conflict> {
    let (mut by_path, mut found) = (HashMap::<String, Vec<(usize, Want)>>::new(), Vec::<Conflict>::new());
    for (second, state) in states.iter().enumerate() {
        for want in state.wants(seen).unwrap_or_default() {
            let path = want.family.path(&want.key);
            let held = seen.table(&want.family).ok().and_then(|table| table.get(&want.key));
            let earlier = by_path.entry(path.clone()).or_default();
            for (first, other) in earlier.iter().filter(|(first, _)| *first != second) {
                if undoes(&want, other, held) && undoes(other, &want, held) {
                    found.push(Conflict { first: *first, second, path: path.clone() });
                }
            }
            earlier.push((second, want));
        }
    }
    found
}

fn undoes(writer: &Want, other: &Want, held: Option<&Setting>) -> bool {
    match writer.rule.to_write(held.unwrap_or(&writer.like)) {
        Ok(None) if writer.rule.accept.is_some() => false,
        Ok(written) => other.rule.passes(written.as_ref()) == Ok(false),
        Err(_) => false,
    }
}
