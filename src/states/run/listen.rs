//! `listen` and `listen_in`: reactions that wait for the end of the run.
//!
//! Unlike other requisites they take a module and an exact ID or name: no glob, `id` or `sls`.

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use super::Outcome;
use super::call::{Action, Caller, shown_name};
use super::chunk::tag;
use super::graph::Graph;
use super::report::Entry;
use super::requisite::{Reference, references};

/// A state module, and an ID or name.
pub type Address<'a> = (&'a str, &'a str);

/// `listener` reacts to a change of `source`.
pub struct Link<'a> {
    pub listener: Address<'a>,
    pub source: Address<'a>,
}

/// The links that one state declares. A bare ID that names nothing is passed over, as in Salt.
pub fn links<'a>(graph: &Graph<'a>, node: usize) -> Vec<Link<'a>> {
    let chunk = graph.nodes[node].chunk;
    let own = (chunk.state(), chunk.id());
    let address = |reference: Reference<'a>| match reference.key {
        Some(state) => Some((state, reference.value)),
        None => graph
            .labelled(reference.value)
            .first()
            .map(|&n| graph.nodes[n].chunk)
            .map(|c| (c.state(), c.id())),
    };
    let sources =
        references(chunk, "listen").filter_map(address).map(|source| Link { listener: own, source });
    let listeners = references(chunk, "listen_in").filter_map(address);
    sources.chain(listeners.map(|listener| Link { listener, source: own })).collect()
}

pub fn find(graph: &Graph, (state, label): Address) -> Vec<usize> {
    graph.labelled(label).iter().copied().filter(|&node| graph.nodes[node].chunk.state() == state).collect()
}

/// Runs each listener whose source changed, once, and gives their results by tag.
pub async fn run(
    graph: &Graph<'_>,
    results: &IndexMap<usize, Entry>,
    unprobed: &[bool],
    caller: &mut Caller<'_>,
) -> Vec<(String, Value)> {
    let (mut woken, mut missing) = (IndexSet::new(), IndexSet::new());
    let mut changed: IndexMap<Address, bool> = IndexMap::new();
    for link in (0..graph.nodes.len()).flat_map(|node| links(graph, node)) {
        let changed = *changed.entry(link.source).or_insert_with(|| {
            let sources = find(graph, link.source);
            if sources.is_empty() {
                missing.insert(link.source);
            }
            sources.iter().filter_map(|node| results.get(node)).any(|entry| !entry.outcome.changes.is_empty())
        });
        if changed && woken.insert(link.listener) && find(graph, link.listener).is_empty() {
            missing.insert(link.listener);
        }
    }
    let listeners: IndexSet<usize> = woken.into_iter().flat_map(|address| find(graph, address)).collect();
    let mut late = Vec::new();
    // Salt drops the listener of a state that was skipped before a `prereq` could try it.
    for node in listeners.into_iter().filter(|&node| !unprobed[node]) {
        let chunk = graph.nodes[node].chunk;
        let id = format!("listener_{}", chunk.id());
        let entry = caller.call(chunk, Action::React(&[])).await;
        let halt = caller.fails_hard(chunk, &entry);
        let value = entry.into_value(&id, shown_name(chunk), chunk.sls());
        late.push((tag(chunk.state(), &id, chunk.name(), "mod_watch"), value));
        if halt {
            break;
        }
    }
    for (state, label) in missing {
        let entry =
            caller.entry(Outcome::failed(format!("Referenced state {state}: {label} does not exist")));
        let id = format!("listen_{label}");
        let value = entry.into_value(&id, &format!("listen_{state}:{label}"), None);
        late.push((tag("Listen_Error", &id, &format!("listen_{state}"), "Listen_Error"), value));
    }
    late
}
