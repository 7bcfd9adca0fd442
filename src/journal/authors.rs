//! Remembers our own writes, so that the changes that follow carry the job and its Salt user.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::settings::{Action, Change, Setting};

/// How long after a write its change may arrive and still be taken for ours.
const GRACE: Duration = Duration::from_secs(15);

#[derive(Clone, Debug)]
pub struct Author {
    pub jid: String,
    pub user: Option<String>,
}

tokio::task_local! {
    static AUTHOR: Author;
    static MENDING: ();
}

impl Author {
    /// Puts this author's name to every write that `work` makes.
    pub fn signs<F: Future>(self, work: F) -> impl Future<Output = F::Output> {
        AUTHOR.scope(self, work)
    }

    /// Marks every write that `work` makes as a mend.
    pub fn signs_mend<F: Future>(work: F) -> impl Future<Output = F::Output> {
        MENDING.scope((), work)
    }
}

/// Whose a write is. Stored as JSON: add fields with defaults, and never rename one.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Signature {
    pub jid: String,
    /// A mend has none: the reactor's jobs run as the master's user, who chose nothing.
    pub user: Option<String>,
    pub mend: bool,
}

impl Signature {
    pub fn current() -> Self {
        let mend = MENDING.try_with(|()| ()).is_ok();
        let sign = |author: &Author| Self {
            jid: author.jid.clone(),
            user: author.user.clone().filter(|_| !mend),
            mend,
        };
        AUTHOR.try_with(sign).unwrap_or_default()
    }
}

enum Effect {
    /// The setting at this path gets this value.
    Value(String, Option<Setting>),
    /// The setting at this path comes (true) or goes with its item.
    WithItem(String, bool),
}

struct Expected {
    effect: Effect,
    author: Signature,
    /// `None` while the write is under way.
    ended: Option<Instant>,
}

#[derive(Default)]
pub struct Authors(Mutex<HashMap<i64, Vec<Expected>>>);

/// Held for as long as a write is under way.
pub struct Writing(Arc<Authors>, i64);

impl Authors {
    pub fn expect(self: &Arc<Self>, object: i64, author: &Signature, changes: &[Change]) -> Writing {
        let effects = |change: &Change| -> Vec<_> {
            let path = |field: &str| change.family.path(&change.key(field));
            match (change.action(), change.family.resource()) {
                (Action::Create | Action::Delete, Some(resource)) => {
                    let later =
                        change.edits.iter().map(|edit| Effect::Value(path(&edit.field), edit.new.clone()));
                    resource
                        .fields
                        .iter()
                        .map(|field| Effect::WithItem(path(field.name), change.action() == Action::Create))
                        .chain(later)
                        .collect()
                }
                _ => change
                    .edits
                    .iter()
                    .map(|edit| Effect::Value(path(&edit.field), edit.new.clone()))
                    .collect(),
            }
        };
        let mut all = self.0.lock();
        let own = all.entry(object).or_default();
        own.retain(Expected::is_fresh);
        own.extend(changes.iter().flat_map(effects).map(|effect| Expected {
            effect,
            author: author.clone(),
            ended: None,
        }));
        Writing(self.clone(), object)
    }

    /// Who wrote exactly this, if we did. Each write explains one change. `came` is `None` if the setting stayed.
    pub(super) fn claim(
        &self,
        object: i64,
        path: &str,
        came: Option<bool>,
        is_new: impl Fn(Option<&Setting>) -> bool,
    ) -> Option<Signature> {
        let mut all = self.0.lock();
        let own = all.get_mut(&object)?;
        let explains = |write: &Expected| match &write.effect {
            Effect::Value(known, value) => known == path && is_new(value.as_ref()),
            Effect::WithItem(known, comes) => known == path && came == Some(*comes),
        };
        let index = own.iter().rposition(|write| write.is_fresh() && explains(write))?;
        let author = own.remove(index).author;
        own.retain(|write| {
            !(matches!(write.effect, Effect::WithItem(..))
                && write.author.jid == author.jid
                && explains(write))
        });
        Some(author)
    }
}

impl Expected {
    fn is_fresh(&self) -> bool {
        self.ended.is_none_or(|ended| ended.elapsed() < GRACE)
    }
}

impl Drop for Writing {
    fn drop(&mut self) {
        for write in self.0.0.lock().get_mut(&self.1).into_iter().flatten() {
            write.ended.get_or_insert_with(Instant::now);
        }
    }
}
