//! Which states belong together, for running or judging part of a lowstate.

use std::collections::HashSet;

use super::graph::Graph;
use super::requisite::{Kind, references};
use super::{Chunk, listen};

/// The chunks that `wanted` (indices) need or trigger through requisites, themselves included, in their order.
///
/// It goes on from every chunk that it adds, since a change whose reaction is left out is never seen again.
/// A state that merely requires one of them is left out.
pub fn related(chunks: &[Chunk], wanted: &[usize]) -> Vec<Chunk> {
    gather(chunks, wanted, true)
}

/// As [`related`], without the chunks that they trigger.
pub fn required(chunks: &[Chunk], wanted: &[usize]) -> Vec<Chunk> {
    gather(chunks, wanted, false)
}

fn gather(chunks: &[Chunk], wanted: &[usize], with_triggered: bool) -> Vec<Chunk> {
    let graph = Graph::new(chunks, &[], true);
    let mut brings = vec![Vec::new(); graph.nodes.len()];
    let mut linked = HashSet::new();
    for (node, own) in graph.nodes.iter().enumerate() {
        for need in &own.needs {
            brings[node].extend(need.targets());
            if with_triggered && (need.kind.is_condition() || need.kind.base() == Kind::Watch) {
                need.targets().iter().for_each(|&target| brings[target].push(node));
            }
        }
        for link in listen::links(&graph, node)
            .into_iter()
            .filter(|l| with_triggered && linked.insert((l.listener, l.source)))
        {
            let listeners = listen::find(&graph, link.listener);
            for source in listen::find(&graph, link.source) {
                brings[source].extend(&listeners);
                listeners.iter().for_each(|&listener| brings[listener].push(source));
            }
        }
    }
    let mut kept = vec![false; graph.nodes.len()];
    let mut open: Vec<usize> =
        wanted.iter().filter_map(|&index| graph.sequence.get(index).copied()).collect();
    while let Some(node) = open.pop() {
        if !std::mem::replace(&mut kept[node], true) {
            open.extend(&brings[node]);
        }
    }
    chunks
        .iter()
        .zip(&graph.sequence)
        .filter(|&(_, &node)| kept[node])
        .map(|(chunk, _)| chunk.clone())
        .collect()
}

/// Whether a chunk runs only on another's change or failure, so that drift must not judge it alone.
pub fn is_conditional(chunk: &Chunk) -> bool {
    Kind::ALL
        .into_iter()
        .any(|kind| kind.is_condition() && references(chunk, kind.keyword()).next().is_some())
}
