//! Feeds the index from the returns on the bus.

use std::sync::Arc;
use std::time::{Duration, Instant};

use indexmap::IndexMap;
use serde_json::Value;
use tokio::sync::mpsc;

use super::{Index, harvest};
use crate::input::items;
use crate::salt::arguments::Arguments;
use crate::salt::bus::Event;

/// State jobs whose start is remembered.
const REMEMBERED: usize = 1000;
/// A burst of returns shares one look at the files.
const LOOK_LASTS: Duration = Duration::from_millis(100);

/// The scheduler reports named arguments as a plain map. No function that is read here takes a map by position.
fn arguments_of(returned: &Value) -> Arguments {
    let mut given = returned.get("fun_args").unwrap_or(&returned["arg"]).clone();
    for named in given.as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut) {
        named.insert("__kwarg__".into(), true.into());
    }
    Arguments::split(&given)
}

impl Index {
    pub(super) async fn ingest(&self, mut events: mpsc::Receiver<Event>) {
        // A return shows the files as they were when its job began, so that is when they are looked at.
        let mut began: IndexMap<String, Arc<str>> = IndexMap::new();
        let mut looked = None;
        while let Some(event) = events.recv().await {
            // Returns under our own ids are ours, or forged; either way we know better.
            let is_ours =
                event.tag.split_once("/ret/").is_some_and(|(_, id)| self.inventory.is_registered(id));
            let Some(data) = (!is_ours).then(|| event.data()).flatten().filter(Value::is_object) else {
                continue;
            };
            let function = data["fun"].as_str().unwrap_or_default();
            match event.tag.splitn(5, '/').collect::<Vec<_>>()[1..] {
                ["key"] => {
                    self.inventory.keys_changed();
                    let deleted = data["id"].as_str().filter(|_| data["act"] == "delete");
                    if let Some(id) = deleted.filter(|id| !self.inventory.is_registered(id)) {
                        self.forget(id);
                    }
                }
                ["minion", id, "start"] => self.backfill.came_back(id),
                ["job", jid, "new"] if function.starts_with("state.") => {
                    self.backfill.set_busy(items(&data["minions"]).iter().filter_map(Value::as_str), true);
                    if began.len() == REMEMBERED {
                        began.drain(..REMEMBERED / 2);
                    }
                    began.insert(jid.into(), self.look(&mut None).await);
                }
                ["job", jid, "ret", id] if data["id"] == id => {
                    let arguments = arguments_of(&data);
                    if function == super::backfill::WRAPPER {
                        self.backfill.deliver(id, &arguments, &data["return"]);
                    } else if function.starts_with("state.") {
                        self.backfill.set_busy([id].into_iter(), false);
                        let Some(lesson) = harvest::lesson(
                            function,
                            !arguments.positional.is_empty(),
                            &arguments.named,
                            &data["return"],
                        ) else {
                            continue;
                        };
                        let revision = match began.get(jid) {
                            Some(revision) => revision.clone(),
                            None => self.look(&mut looked).await,
                        };
                        self.learn(id, lesson, revision, false).await;
                    }
                }
                _ => {}
            }
        }
    }

    /// The files' revision now; or, while the compilers are busy, the last one known, which errs towards stale.
    pub(super) async fn look(&self, looked: &mut Option<Instant>) -> Arc<str> {
        if looked.is_none_or(|at| at.elapsed() > LOOK_LASTS) {
            let _ = tokio::time::timeout(Duration::from_millis(500), self.compiler.revision()).await;
            *looked = Some(Instant::now());
        }
        self.compiler.files_digest()
    }
}
