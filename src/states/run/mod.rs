//! The state run: order, requisites, retries and `failhard`, with the results that Salt gives.
//!
//! Salt's compiler has already sorted the chunks and turned `require_in` and its kin into plain
//! requisites. What is left is to find the states that a requisite names, to run them first, and `listen`.
//! `docs/requisites.md` lists where a run differs from a minion's.

mod call;
mod chunk;
mod graph;
mod keywords;
mod listen;
mod presort;
mod related;
mod report;
mod requisite;
#[cfg(test)]
mod tests;
mod verdict;
mod walk;

use async_trait::async_trait;
use serde_json::{Map, Value};

pub use self::chunk::{Chunk, Error};
use self::graph::Graph;
pub use self::keywords::unsupported;
pub use self::related::{is_conditional, related, required};
pub use self::report::Report;
use self::walk::Walk;

/// What one call of a state came to. `result` is `None` when a dry run would change something.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outcome {
    pub result: Option<bool>,
    pub comment: String,
    pub changes: Map<String, Value>,
    pub warnings: Vec<String>,
    /// The highest among its changes.
    pub risk: Option<crate::settings::Risk>,
    /// The type of the fault that vSphere raised.
    pub fault: Option<String>,
    /// Whether any write was sent to vSphere.
    pub sent: bool,
}

impl Outcome {
    /// Success with no changes.
    pub fn passed(comment: impl Into<String>) -> Outcome {
        Outcome { result: Some(true), comment: comment.into(), ..Outcome::default() }
    }

    /// Failure with no changes.
    pub fn failed(comment: impl Into<String>) -> Outcome {
        Outcome { result: Some(false), comment: comment.into(), ..Outcome::default() }
    }

    /// Salt's answer for a state function that does not exist.
    pub fn not_found(function: &str, sls: Option<&str>) -> Outcome {
        Outcome::failed(match sls {
            Some(sls) => {
                format!(
                    "State '{function}' was not found in SLS '{sls}'\nReason: '{function}' is not available.\n"
                )
            }
            None => format!("Specified state '{function}' was not found\n"),
        })
    }
}

/// The object that a run acts on. It is never asked about `test.*`, nor about an [`unsupported`] chunk.
#[async_trait]
pub trait Backend: Send + Sync {
    /// With `test`, nothing may be written. A real run asks for that too, for `prereq`.
    async fn call(&self, chunk: &Chunk, test: bool) -> Outcome;
    /// mod_watch; only called when `has_watch`.
    async fn on_watch(&self, chunk: &Chunk, test: bool) -> Outcome;
    fn has_watch(&self, chunk: &Chunk) -> bool;
    /// An answer that stands in for calling the state, whatever its module.
    fn instead(&self, _chunk: &Chunk) -> Option<Outcome> {
        None
    }
    /// The object's pillar, for `test.check_pillar`.
    fn pillar(&self) -> &Value;
    /// Every SLS that was rendered. Before 3008 a requisite may name one that has no states.
    fn rendered_sls(&self) -> &[String] {
        &[]
    }
}

#[derive(Clone, Debug)]
pub struct Options {
    pub test: bool,
    pub failhard: bool,
    /// 3006, 3007 or 3008: the line that compiled the chunks.
    pub salt_line: u16,
}

impl Options {
    /// From 3008 on, Salt sorts by requisites before it runs anything.
    fn presorted(&self) -> bool {
        self.salt_line >= 3008
    }
}

/// Runs the chunks one at a time. Dropping the future stops the run.
pub async fn run(chunks: &[Chunk], backend: &dyn Backend, options: &Options) -> Report {
    let mut graph = Graph::new(chunks, backend.rendered_sls(), options.presorted());
    graph.demote_watches(|chunk| call::has_watch(chunk, backend));
    if options.presorted() {
        presort::link_prereqs(&mut graph);
        let errors = presort::errors(&graph);
        if !errors.is_empty() {
            return Report::errors(errors);
        }
    }
    let mut walk = Walk::new(&graph, backend, options);
    walk.all().await;
    let (mut caller, ran, unprobed) = walk.finish();
    let late = listen::run(&graph, &ran, &unprobed, &mut caller).await;
    Report::new(&graph, ran, late)
}
