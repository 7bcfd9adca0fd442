//! Calls one state: dry or for real, with its retries, numbered and timed.

use serde_json::Value;
use tokio::time::Instant;

use super::keywords::{Retry, as_flag, unsupported};
use super::report::Entry;
use super::{Backend, Chunk, Options, Outcome};
use crate::salt::data::{python_str, truthy};
use crate::states::{review, testing};

const MASK: &str = "**********";

#[derive(Clone, Copy)]
pub enum Action<'a> {
    Apply,
    /// `mod_watch`, with the watched states that changed.
    React(&'a [String]),
}

pub struct Caller<'a> {
    backend: &'a dyn Backend,
    pub options: &'a Options,
    next_number: usize,
}

pub fn has_watch(chunk: &Chunk, backend: &dyn Backend) -> bool {
    chunk.state() == "test" || backend.has_watch(chunk)
}

impl<'a> Caller<'a> {
    pub fn new(backend: &'a dyn Backend, options: &'a Options) -> Self {
        Caller { backend, options, next_number: 0 }
    }

    /// The next `__run_num__`. Retries and `mod_watch` each take one, so a return can have gaps.
    pub fn number(&mut self) -> usize {
        self.next_number += 1;
        self.next_number - 1
    }

    /// A numbered result that no state function gave.
    pub fn entry(&mut self, outcome: Outcome) -> Entry {
        Entry::new(outcome, self.number())
    }

    /// A result that does not use up its number.
    pub fn unnumbered(&self, outcome: Outcome) -> Entry {
        Entry::new(outcome, self.next_number)
    }

    /// Whether this result ends the run.
    pub fn fails_hard(&self, chunk: &Chunk, entry: &Entry) -> bool {
        !self.options.test
            && entry.outcome.result == Some(false)
            && as_flag(chunk.get("failhard")).unwrap_or(self.options.failhard)
    }

    /// The dry run that a `prereq` asks for. It takes no number and is never retried.
    pub async fn probe(&self, chunk: &Chunk) -> Entry {
        self.unnumbered(self.once(chunk, Action::Apply, true).await)
    }

    pub async fn call(&mut self, chunk: &Chunk, action: Action<'_>) -> Entry {
        // A state's own `test` can make it dry, but never makes it write in a dry run.
        let test = self.options.test || as_flag(chunk.get("test")) == Some(true);
        let refusal = self.refusal(chunk, action);
        let mut entry = self.entry(Outcome::default());
        if let Some(refusal) = refusal {
            return Entry { outcome: refusal, ..entry };
        }
        let started = Instant::now();
        let mut outcome = self.once(chunk, action, test).await;
        match Retry::of(chunk).ok().flatten() {
            None => {}
            Some(retry) if test => outcome.comment = format!("{}  {}", outcome.comment, retry.describe()),
            Some(retry) => {
                let mut history = String::new();
                for attempt in 1..retry.attempts {
                    if outcome.result == Some(retry.until) {
                        break;
                    }
                    history += &format!(
                        "Attempt {attempt}: Returned a result of \"{}\", with the following comment: \"{}\"\n",
                        python_str(&outcome.result.into()),
                        outcome.comment
                    );
                    tokio::time::sleep(retry.pause()).await;
                    outcome = self.once(chunk, action, test).await;
                    entry.number = self.number();
                }
                outcome.comment.insert_str(0, &history);
            }
        }
        Entry { outcome, duration: started.elapsed(), ..entry }
    }

    /// A failure that no call and no retry could mend.
    fn refusal(&self, chunk: &Chunk, action: Action) -> Option<Outcome> {
        match action {
            Action::React(_) if !has_watch(chunk, self.backend) => {
                Some(Outcome::not_found(&format!("{}.mod_watch", chunk.state()), chunk.sls()))
            }
            _ => unsupported(chunk).map(Outcome::failed),
        }
    }

    async fn once(&self, chunk: &Chunk, action: Action<'_>, test: bool) -> Outcome {
        if let Some(outcome) = self.backend.instead(chunk) {
            return outcome;
        }
        let mut outcome = match (self.refusal(chunk, action), action, chunk.state()) {
            (Some(refusal), ..) => return refusal,
            (_, Action::Apply, "test") => testing::call(chunk, test, self.backend.pillar()),
            (_, Action::React(changed), "test") => testing::on_watch(chunk, changed),
            (_, Action::Apply, _) => {
                review::attest(chunk, self.backend.pillar(), self.backend.call(chunk, test).await)
            }
            (_, Action::React(_), _) => self.backend.on_watch(chunk, test).await,
        };
        if as_flag(chunk.get("no_log")) == Some(true) {
            outcome.changes.values_mut().for_each(mask);
            let texts = outcome.warnings.iter_mut().chain([&mut outcome.comment]);
            texts.filter(|text| !text.is_empty()).for_each(|text| *text = MASK.into());
        }
        outcome
    }
}

/// The name that a result shows.
pub fn shown_name(chunk: &Chunk) -> &str {
    if as_flag(chunk.get("no_log")) == Some(true) { MASK } else { chunk.name() }
}

fn mask(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(mask),
        Value::Object(map) => map.values_mut().for_each(mask),
        scalar if truthy(scalar) => *scalar = MASK.into(),
        _ => {}
    }
}
