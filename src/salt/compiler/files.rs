//! What the compilers last said of the files that renders have read.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::question::Question;

/// As in a compiler: not every change of a file begins an epoch.
const LASTS: Duration = Duration::from_secs(2);
/// A file that no render has asked about for this long is not looked at with the others.
const IN_USE: Duration = Duration::from_secs(600);

#[derive(Default)]
pub(super) struct Files {
    /// The epoch in which the answers were given, and when the first was asked for.
    since: Option<(u64, Instant)>,
    /// With when each was last needed.
    answers: HashMap<Arc<Question>, (Option<Arc<str>>, Instant)>,
}

impl Files {
    /// The answer as of `epoch` or later.
    pub fn get(&mut self, question: &Arc<Question>, epoch: u64) -> Option<Arc<str>> {
        let now = Instant::now();
        if self.since.is_some_and(|(known, at)| known < epoch || now - at > LASTS) {
            self.since = None;
            self.answers.retain(|_, (_, needed)| now - *needed < IN_USE);
            self.answers.values_mut().for_each(|(answer, _)| *answer = None);
        }
        let (answer, needed) = self.answers.entry(question.clone()).or_insert((None, now));
        *needed = now;
        answer.clone()
    }

    /// So that one call answers for all that the next renders will ask.
    pub fn unanswered(&self) -> Vec<Arc<Question>> {
        let unanswered = self.answers.iter().filter(|(_, (answer, _))| answer.is_none());
        unanswered.map(|(question, _)| question.clone()).collect()
    }

    pub fn learn(&mut self, epoch: u64, answers: impl Iterator<Item = (Arc<Question>, Arc<str>)>) {
        let now = Instant::now();
        let since = self.since.get_or_insert((epoch, now));
        since.0 = since.0.min(epoch);
        for (question, answer) in answers {
            self.answers.entry(question).or_insert((None, now)).0 = Some(answer);
        }
    }

    /// Takes note of a file that a render read. Says whether it had changed since it was looked at.
    pub fn contradicts(&mut self, question: &Arc<Question>, seen: &str) -> bool {
        let (known, _) = self.answers.entry(question.clone()).or_insert((None, Instant::now()));
        known.as_deref().is_some_and(|known| known != seen)
    }
}
