//! Visits the states in order, running first whatever each one needs.
//!
//! The stack is explicit, so a chain of any length is safe.

use std::fmt::Write;

use indexmap::{IndexMap, IndexSet};

use super::call::{Action, Caller};
use super::graph::{Graph, Need};
use super::report::Entry;
use super::requisite::Kind;
use super::verdict::{Verdict, judge};
use super::{Backend, Options, Outcome};

const CYCLE: &str = "Recursive requisite found";
/// How often Salt comes back to a state whose requisites stay unmet before it calls that a cycle.
const MAX_RETURNS: u8 = 20;
/// A `prereq` enters a state again while it waits. Any deeper than this is a cycle.
const MAX_NESTING: u8 = 4;

#[derive(Clone, Default)]
struct Marks {
    /// Its next call is the dry run for a `prereq`.
    probing: bool,
    /// Before 3008: the target of its `prereq` is waiting for it.
    awaited: bool,
    /// Before 3008: the last turn of the main sequence in which it was entered.
    entered: Option<usize>,
    nesting: u8,
    /// What a `prereq` on it sees.
    probe: Option<Entry>,
}

enum Step {
    Visit {
        node: usize,
        returns: u8,
    },
    /// Run `needed[next..]`, then come back to `node`.
    Gather {
        node: usize,
        returns: u8,
        needed: Vec<usize>,
        next: usize,
        visited: Option<usize>,
    },
    CheckFailhard(usize),
}

pub struct Walk<'a> {
    graph: &'a Graph<'a>,
    caller: Caller<'a>,
    presorted: bool,
    results: IndexMap<usize, Entry>,
    marks: Vec<Marks>,
    stack: Vec<Step>,
    turn: usize,
    /// Visits left in this turn. Only cycles through `prereq` can use them up.
    fuel: usize,
    halted: bool,
}

impl<'a> Walk<'a> {
    pub fn new(graph: &'a Graph<'a>, backend: &'a dyn Backend, options: &'a Options) -> Self {
        let marks =
            graph.nodes.iter().map(|n| Marks { probing: n.probe_needs.is_some(), ..Marks::default() });
        Walk {
            graph,
            caller: Caller::new(backend, options),
            presorted: options.presorted(),
            results: IndexMap::new(),
            marks: marks.collect(),
            stack: Vec::new(),
            turn: 0,
            fuel: 0,
            halted: false,
        }
    }

    /// The caller, the results by node, and which nodes still wait for their dry run.
    pub fn finish(self) -> (Caller<'a>, IndexMap<usize, Entry>, Vec<bool>) {
        (self.caller, self.results, self.marks.iter().map(|marks| marks.probing).collect())
    }

    pub async fn all(&mut self) {
        let graph = self.graph;
        let edges: usize = graph.nodes.iter().flat_map(|n| &n.needs).map(|need| need.targets().len()).sum();
        for (turn, &node) in graph.sequence.iter().enumerate() {
            if self.halted {
                return;
            }
            if self.results.contains_key(&node) {
                continue;
            }
            (self.turn, self.fuel) = (turn, 2 * usize::from(MAX_RETURNS) * (graph.nodes.len() + edges));
            self.stack = vec![Step::CheckFailhard(node), Step::Visit { node, returns: 0 }];
            while let Some(step) = self.stack.pop() {
                match step {
                    Step::Visit { node, returns } => self.visit(node, returns).await,
                    Step::CheckFailhard(node) => self.halted |= self.fails_hard(node),
                    Step::Gather { node, returns, needed, next, visited } => {
                        self.marks[node].nesting -= 1;
                        if visited.is_some_and(|visited| self.fails_hard(visited)) {
                            self.halted = true;
                        } else {
                            self.gather(node, returns, needed, next).await;
                        }
                    }
                }
            }
            tokio::task::coop::consume_budget().await;
        }
    }

    fn fails_hard(&self, node: usize) -> bool {
        self.results
            .get(&node)
            .is_some_and(|entry| self.caller.fails_hard(self.graph.nodes[node].chunk, entry))
    }

    /// A dry run does not wait for the states that asked for it.
    fn needs(&self, node: usize) -> &'a [Need<'a>] {
        let own = &self.graph.nodes[node];
        match &own.probe_needs {
            _ if !self.marks[node].probing => &own.needs,
            Some(needs) => needs,
            None => &own.needs[..own.needs.partition_point(|need| need.kind != Kind::Prerequired)],
        }
    }

    fn verdict(&self, node: usize) -> Verdict {
        judge(self.needs(node), |kind, target| match kind {
            Kind::Prereq => self.marks[target].probe.as_ref(),
            _ => self.results.get(&target),
        })
    }

    async fn visit(&mut self, node: usize, returns: u8) {
        self.fuel = self.fuel.saturating_sub(1);
        if !self.presorted && self.graph.nodes[node].needs.last().is_none_or(|n| n.kind != Kind::Prerequired)
        {
            self.marks[node].entered = Some(self.turn);
        }
        match self.verdict(node) {
            Verdict::Unmet => self.seek(node, returns).await,
            Verdict::Failed => self.blocked(node),
            Verdict::NothingAhead => self.skip(node, Outcome::passed("No changes detected"), true),
            Verdict::NothingFailed => {
                self.skip(
                    node,
                    Outcome::passed("State was not run because onfail req did not change"),
                    false,
                );
            }
            Verdict::NothingChanged => {
                let comment = "State was not run because none of the onchanges reqs changed";
                self.skip(node, Outcome::passed(comment), false);
            }
            _ if self.marks[node].probing => self.marks[node].probe = Some(self.probe(node).await),
            verdict => {
                let chunk = self.graph.nodes[node].chunk;
                let mut entry = self.caller.call(chunk, Action::Apply).await;
                if verdict == Verdict::Watched && entry.outcome.changes.is_empty() {
                    let changed = self.watched_changes(node);
                    entry = self.caller.call(chunk, Action::React(&changed)).await;
                }
                self.results.insert(node, entry);
            }
        }
    }

    async fn probe(&mut self, node: usize) -> Entry {
        self.marks[node].probing = false;
        self.caller.probe(self.graph.nodes[node].chunk).await
    }

    fn watched_changes(&self, node: usize) -> Vec<String> {
        let watches = self.needs(node).iter().filter(|need| need.kind == Kind::Watch);
        let mut watched: Vec<usize> = watches.flat_map(Need::targets).copied().collect();
        if self.presorted {
            watched = watched.into_iter().collect::<IndexSet<_>>().into_iter().collect();
        }
        watched
            .retain(|target| self.results.get(target).is_some_and(|entry| !entry.outcome.changes.is_empty()));
        let chunks = watched.into_iter().map(|target| self.graph.nodes[target].chunk);
        chunks.map(|chunk| format!("{}: {}", chunk.state(), chunk.id())).collect()
    }

    /// Records a state that did not run. `as_run`: before 3008, other requisites take it as having run.
    fn skip(&mut self, node: usize, outcome: Outcome, as_run: bool) {
        let entry = Entry { ran: as_run && !self.presorted, ..self.caller.entry(outcome) };
        if entry.ran || self.presorted && self.marks[node].probing {
            self.marks[node].probe = Some(entry.clone());
        }
        self.results.insert(node, entry);
    }

    /// A requisite failed. A state that was already tried dry reports that, without its changes.
    fn blocked(&mut self, node: usize) {
        if let Some(probe) = &mut self.marks[node].probe {
            probe.outcome.changes.clear();
            probe.number = self.caller.number();
            self.results.insert(node, probe.clone());
            return;
        }
        let failed = self.needs(node).iter().flat_map(Need::targets).filter(|&&target| {
            let entry = self.marks[target].probe.as_ref().or_else(|| self.results.get(&target));
            entry.is_some_and(|entry| entry.outcome.result == Some(false))
        });
        let names: IndexSet<_> = failed
            .map(|&target| self.graph.nodes[target].chunk)
            .map(|chunk| format!("{}.{}", chunk.sls().unwrap_or("None"), chunk.id()))
            .collect();
        let comment = format!("One or more requisite failed: {}", Vec::from_iter(names).join(", "));
        self.skip(node, Outcome::failed(comment), true);
    }

    fn cycle(&mut self, node: usize) {
        let entry = self.caller.entry(Outcome::failed(CYCLE));
        self.results.insert(node, entry);
    }

    /// Starts on the requisites that have not run.
    async fn seek(&mut self, node: usize, returns: u8) {
        let needs = self.needs(node);
        if self.fuel == 0 || self.marks[node].nesting == MAX_NESTING {
            return self.cycle(node);
        }
        for need in needs.iter().filter(|_| !self.presorted) {
            for &target in need.targets() {
                self.marks[target].probing |= need.kind == Kind::Prereq;
                self.marks[target].awaited |= need.kind == Kind::Prerequired;
            }
        }
        if let Some(comment) = lost(needs) {
            let entry = self.caller.entry(Outcome::failed(comment));
            match self.marks[node].probing {
                true => self.marks[node].probe = Some(entry),
                false => _ = self.results.insert(node, entry),
            }
            return;
        }
        // Before 3008, Salt does not fetch what `onfail_all` names, and crashes if that is all there is.
        let skips_all = !self.presorted && needs.iter().any(|need| need.kind != Kind::OnfailAll);
        let fetched = needs.iter().filter(|need| !(skips_all && need.kind == Kind::OnfailAll));
        self.gather(node, returns, fetched.flat_map(Need::targets).copied().collect(), 0).await;
    }

    async fn gather(&mut self, node: usize, returns: u8, needed: Vec<usize>, from: usize) {
        let Some(at) = (from..needed.len()).find(|&at| !self.results.contains_key(&needed[at])) else {
            let last = needed.last().filter(|_| !self.presorted);
            self.stack.push(Step::CheckFailhard(*last.unwrap_or(&node)));
            return self.resume(node, returns).await;
        };
        let target = needed[at];
        if self.marks[target].entered != Some(self.turn) {
            self.marks[node].nesting += 1;
            self.stack.push(Step::Gather { node, returns, needed, next: at + 1, visited: Some(target) });
            self.stack.push(Step::Visit { node: target, returns: 0 });
        } else if !self.marks[target].awaited {
            self.cycle(node);
        } else if self.marks[node].probe.is_none() {
            self.marks[target].probe = Some(self.probe(node).await);
        }
    }

    /// Comes back to a state whose requisites have had their turn.
    async fn resume(&mut self, node: usize, returns: u8) {
        if !self.marks[node].probing {
            match returns + 1 {
                MAX_RETURNS => {
                    // Salt gives this result the number of the next.
                    self.results.insert(node, self.caller.unnumbered(Outcome::failed(CYCLE)));
                }
                returns => self.stack.push(Step::Visit { node, returns }),
            }
            return;
        }
        let verdict = self.verdict(node);
        let mut entry = if verdict == Verdict::NothingAhead && self.caller.options.salt_line != 3007 {
            Entry { ran: false, ..self.caller.entry(Outcome::passed("No changes detected")) }
        } else {
            self.probe(node).await
        };
        if verdict == Verdict::Watched && entry.outcome.changes.is_empty() {
            entry.outcome.changes.insert("watch".into(), "watch".into());
            entry.outcome.result = None;
        }
        self.marks[node].probe = Some(entry);
    }
}

/// Salt's comment on requisites that name nothing, if there are any.
fn lost(needs: &[Need]) -> Option<String> {
    let lost: Vec<_> = needs.iter().filter(|need| need.is_lost()).collect();
    let mut comment = String::from("The following requisites were not found:\n");
    for group in lost.chunk_by(|a, b| a.kind == b.kind) {
        _ = writeln!(comment, "{:19}{}:", "", group[0].kind.keyword());
        for need in group {
            _ = writeln!(comment, "{:23}{}: {}", "", need.reference.scope(), need.reference.value);
        }
    }
    (!lost.is_empty()).then_some(comment)
}
