//! Finds the states that each requisite names.

use std::collections::HashMap;
use std::sync::Arc;

use super::Chunk;
use super::requisite::{Kind, Reference, references};
use crate::salt::matcher::Glob;

/// One item of a requisite, resolved.
#[derive(Clone, Debug)]
pub struct Need<'a> {
    pub kind: Kind,
    pub reference: Reference<'a>,
    /// Shared by every item with the same reference. `None` if it names nothing.
    pub found: Option<Arc<[usize]>>,
}

impl Need<'_> {
    pub fn targets(&self) -> &[usize] {
        self.found.as_deref().unwrap_or_default()
    }

    pub fn is_lost(&self) -> bool {
        self.found.is_none()
    }
}

/// One state. Chunks with the same tag are one state.
#[derive(Debug)]
pub struct Node<'a> {
    pub chunk: &'a Chunk,
    /// Sorted by kind.
    pub needs: Vec<Need<'a>>,
    /// From 3008 on: what the dry run for another state's `prereq` needs, if there is one.
    pub probe_needs: Option<Vec<Need<'a>>>,
}

#[derive(Debug)]
pub struct Graph<'a> {
    pub nodes: Vec<Node<'a>>,
    /// The node of each chunk. Salt 3008 lists the target of a `prereq` twice: its dry run, then its run.
    pub sequence: Vec<usize>,
    by_label: HashMap<&'a str, Vec<usize>>,
}

impl<'a> Graph<'a> {
    pub fn new(chunks: &'a [Chunk], rendered: &[String], presorted: bool) -> Graph<'a> {
        let mut graph = Graph { nodes: Vec::new(), sequence: Vec::new(), by_label: HashMap::new() };
        let mut by_tag = HashMap::new();
        let mut by_sls: HashMap<&str, Vec<usize>> = HashMap::new();
        for chunk in chunks {
            let next = graph.nodes.len();
            let node = *by_tag.entry((chunk.function(), chunk.id(), chunk.name())).or_insert(next);
            graph.sequence.push(node);
            if node == next {
                graph.nodes.push(Node { chunk, needs: Vec::new(), probe_needs: None });
                file(&mut graph.by_label, [chunk.id(), chunk.name()], node);
                file(&mut by_sls, chunk.sls().into_iter().chain(chunk.included_from()), node);
            }
        }
        let mut resolved = HashMap::new();
        for node in 0..graph.nodes.len() {
            let chunk = graph.nodes[node].chunk;
            for kind in Kind::ALL {
                for reference in references(chunk, kind.keyword()) {
                    let (scope, value) = (reference.scope(), reference.value);
                    let found = resolved.entry((scope, value)).or_insert_with(|| match scope {
                        "sls" => graph.find_sls(value, &by_sls, rendered, presorted),
                        _ => graph.find(scope, value),
                    });
                    graph.nodes[node].needs.push(Need { kind, reference, found: found.clone() });
                }
            }
        }
        graph
    }

    /// The states whose ID or name is exactly this.
    pub fn labelled(&self, label: &str) -> &[usize] {
        self.by_label.get(label).map_or(&[], Vec::as_slice)
    }

    fn select(&self, keep: impl Fn(&Chunk) -> bool) -> Vec<usize> {
        (0..self.nodes.len()).filter(|&node| keep(self.nodes[node].chunk)).collect()
    }

    fn find(&self, scope: &str, value: &str) -> Option<Arc<[usize]>> {
        let glob = Glob::new(value);
        let mut found = match glob.literal() {
            Some(label) => self.labelled(label).to_vec(),
            None => self.select(|chunk| glob.matches(chunk.id()) || glob.matches(chunk.name())),
        };
        found.retain(|&node| scope == "id" || self.nodes[node].chunk.state() == scope);
        (!found.is_empty()).then(|| found.into())
    }

    fn find_sls(
        &self,
        value: &str,
        by_sls: &HashMap<&str, Vec<usize>>,
        rendered: &[String],
        presorted: bool,
    ) -> Option<Arc<[usize]>> {
        let glob = Glob::new(value);
        let found = match glob.literal() {
            Some(sls) => by_sls.get(sls).cloned().unwrap_or_default(),
            None => self.select(|chunk| {
                chunk
                    .sls()
                    .into_iter()
                    .chain(chunk.included_from().filter(|_| presorted))
                    .any(|s| glob.matches(s))
            }),
        };
        let may_be_empty = || {
            if presorted { glob.literal().is_none() } else { rendered.iter().any(|sls| glob.matches(sls)) }
        };
        (!found.is_empty() || may_be_empty()).then(|| found.into())
    }

    /// On a state that has nothing to do when watching, `watch` is `require`.
    pub fn demote_watches(&mut self, has_watch: impl Fn(&Chunk) -> bool) {
        for node in &mut self.nodes {
            for need in node.needs.iter_mut().filter(|need| need.kind.base() == Kind::Watch) {
                if !has_watch(node.chunk) {
                    need.kind = if need.kind == Kind::Watch { Kind::Require } else { Kind::RequireAny };
                }
            }
            node.needs.sort_by_key(|need| need.kind);
        }
    }
}

fn file<'a>(index: &mut HashMap<&'a str, Vec<usize>>, keys: impl IntoIterator<Item = &'a str>, node: usize) {
    for key in keys {
        let nodes = index.entry(key).or_default();
        if nodes.last() != Some(&node) {
            nodes.push(node);
        }
    }
}
