//! Feeds the index from the returns on the bus.

use std::sync::Arc;
use std::time::{Duration, Instant};

use indexmap::IndexMap;
use serde_json::Value;

use super::harvest::Lesson;
use super::missed::Suspects;
use super::{Index, harvest};
use crate::input::items;
use crate::salt::arguments::Arguments;
use crate::salt::bus::{Inbox, Missed};

/// State jobs whose start is remembered.
const REMEMBERED: usize = 1000;
/// A burst of returns shares one look at the files.
const LOOK_LASTS: Duration = Duration::from_millis(100);
/// With more events than this waiting, the files are not looked at.
const BEHIND: usize = 1000;

/// The scheduler reports named arguments as a plain map. No function that is read here takes a map by position.
fn arguments_of(returned: &Value) -> Arguments {
    let mut given = returned.get("fun_args").unwrap_or(&returned["arg"]).clone();
    for named in given.as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut) {
        named.insert("__kwarg__".into(), true.into());
    }
    Arguments::split(&given)
}

/// The SLS names that a job was told to apply.
pub(super) fn named_sls(function: &str, arguments: &Arguments) -> Vec<String> {
    let given = arguments.named.get("mods").or(arguments.positional.first());
    let given = given.filter(|_| matches!(function, "state.apply" | "state.sls"));
    let names = given.into_iter().flat_map(items).filter_map(Value::as_str).flat_map(|text| text.split(','));
    names.map(str::trim).filter(|name| !name.is_empty()).map(Into::into).collect()
}

impl Index {
    pub(super) async fn ingest(&self, mut events: Inbox) {
        // A return shows the files as they were when its job began, so that is when they are looked at.
        let mut began: IndexMap<String, Arc<str>> = IndexMap::new();
        let mut looked = None;
        let mut suspects = Suspects::default();
        loop {
            // Until then, a return may be older than one that was missed, and must not clear the doubt.
            if events.waiting() == 0 {
                suspects = Suspects::default();
            }
            let event = match events.recv().await {
                None => return,
                Some(Ok(event)) => event,
                Some(Err(missed)) => {
                    self.note_missed(missed, &mut suspects);
                    continue;
                }
            };
            let last_known = (events.waiting() > BEHIND).then(|| self.compiler.files_digest());
            // Returns under our own ids are ours, or forged; either way we know better.
            let is_ours =
                event.tag.split_once("/ret/").is_some_and(|(_, id)| self.inventory.is_registered(id));
            if is_ours {
                continue;
            }
            let Some(data) = event.data().filter(Value::is_object) else {
                self.note_missed(Missed::Tags(vec![event.tag]), &mut Suspects::default());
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
                ["auth"] if data["act"] == "accept" => {
                    data["id"].as_str().into_iter().for_each(|id| self.note_signed_in(id));
                }
                ["minion", id, "start"] => self.backfill.came_back(id),
                ["job", jid, "new"] if function.starts_with("state.") => {
                    self.backfill.set_busy(items(&data["minions"]).iter().filter_map(Value::as_str), true);
                    if began.len() == REMEMBERED {
                        began.drain(..REMEMBERED / 2);
                    }
                    let revision = match last_known {
                        Some(revision) => revision,
                        None => self.look(&mut None).await,
                    };
                    began.insert(jid.into(), revision);
                }
                ["job", jid, "ret", id] if data["id"] == id => {
                    let arguments = arguments_of(&data);
                    if function == super::backfill::WRAPPER {
                        self.backfill.deliver(id, &arguments, &data["return"]);
                    } else if function.starts_with("state.") {
                        self.backfill.set_busy([id].into_iter(), false);
                        let Some(mut lesson) = harvest::lesson(
                            function,
                            !arguments.positional.is_empty(),
                            &arguments.named,
                            &data["return"],
                        ) else {
                            continue;
                        };
                        let revision = match began.get(jid).cloned().or(last_known) {
                            Some(revision) => revision,
                            None => self.look(&mut looked).await,
                        };
                        if let Lesson::ByHand { harvest, .. } = &mut lesson {
                            let saltenv = arguments.named.get("saltenv").and_then(Value::as_str);
                            let named = named_sls(function, &arguments);
                            harvest
                                .rendered
                                .extend(self.always_loaded(saltenv.unwrap_or("base"), named).await);
                        }
                        self.learn(id, lesson, revision, false).await;
                        if suspects.include(id) {
                            self.suspect(id);
                        }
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
