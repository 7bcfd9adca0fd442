//! Reads what a job's return says about a minion's states. Only SLS names, ids, functions, names and
//! the paths of `salt://` sources are taken: other arguments, comments and errors can hold secrets.

mod high;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::graph::{Field, Terms};
use super::tree::canonical;
use crate::salt::data::{python_str, truthy};

/// What Salt 3008 shows for the name of a state with `no_log`. The result's key still has the name.
const MASK: &str = "**********";

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct State {
    pub sls: Option<String>,
    pub id: String,
    pub function: String,
    pub name: String,
}

/// States, and the SLS files that are known to have been rendered for them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Harvest {
    pub states: Vec<State>,
    pub rendered: BTreeSet<String>,
    /// The paths of its `salt://` URLs, and the saltenvs that it reads. Only a lowstate shows them.
    pub sources: BTreeSet<String>,
    pub saltenvs: BTreeSet<String>,
}

impl Harvest {
    pub fn terms(states: &[State]) -> Terms {
        let own = |state: &State| {
            let State { sls, id, function, name } = state.clone();
            [(Field::Id, id), (Field::State, function), (Field::Name, name)]
                .into_iter()
                .chain(sls.map(|sls| (Field::Sls, canonical(&sls))))
        };
        states.iter().flat_map(own).collect()
    }

    /// From `state.show_lowstate`.
    pub fn from_low(low: &Value) -> Result<Self, Doubt> {
        Self::from_chunks(low.as_array().ok_or_else(|| Doubt::of(low))?)
    }

    pub fn from_chunks(chunks: &[Value]) -> Result<Self, Doubt> {
        let mut harvest = Self::default();
        for chunk in chunks {
            let text = |key| chunk.get(key).map(python_str).ok_or_else(|| Doubt::of(chunk));
            let function = format!("{}.{}", text("state")?, text("fun")?);
            harvest.states.push(State {
                sls: text("__sls__").ok(),
                id: text("__id__")?,
                function,
                name: if truthy(&chunk["no_log"]) { MASK.into() } else { text("name")? },
            });
            harvest.note_includes(chunk);
            harvest.saltenvs.extend(text("__env__"));
            harvest.note_sources(chunk, chunk["state"] == "cmd");
        }
        Ok(harvest)
    }

    fn note_sources(&mut self, argument: &Value, is_command: bool) {
        match argument {
            Value::Array(list) => list.iter().for_each(|item| self.note_sources(item, is_command)),
            Value::Object(map) => map.values().for_each(|item| self.note_sources(item, is_command)),
            Value::String(text) => {
                let Some(url) = text.strip_prefix("salt://") else { return };
                // The name of a `cmd.script` is a URL and the script's arguments, which may be secret.
                let url = if is_command { url.split_whitespace().next().unwrap_or(url) } else { url };
                let (path, query) = url.split_once('?').unwrap_or((url, ""));
                self.sources.insert(path.trim().trim_matches(['/', '|']).into());
                self.saltenvs.extend(query.strip_prefix("saltenv=").map(Into::into));
            }
            _ => {}
        }
    }

    fn note_includes(&mut self, declaration: &Value) {
        self.rendered
            .extend(declaration["__sls_included_from__"].as_array().into_iter().flatten().map(python_str));
    }

    /// From a state run. Also says whether the run may have left states out.
    fn from_run(results: &Value) -> Result<(Self, bool), Doubt> {
        let results = results.as_object().ok_or_else(|| Doubt::of(results))?;
        let (mut harvest, mut order) = (Self::default(), Vec::new());
        for (tag, result) in results.iter().filter(|(tag, _)| *tag != "no_|-states_|-states_|-None") {
            let (state, rest) =
                tag.split_once("_|-").filter(|_| result.is_object()).ok_or_else(|| Doubt::of(result))?;
            let (middle, fun) = rest.rsplit_once("_|-").ok_or(Doubt::Failed)?;
            let (id, name) = middle.split_once("_|-").ok_or(Doubt::Failed)?;
            order.push((
                result["__run_num__"].as_u64().unwrap_or(u64::MAX),
                result["result"] == false,
                fun == "mod_watch",
            ));
            // What `listen` adds at the end is no state of an SLS.
            if fun != "mod_watch" {
                let sls = result["__sls__"].as_str().map(Into::into);
                harvest.states.push(State {
                    sls,
                    id: id.into(),
                    function: format!("{state}.{fun}"),
                    name: if result["name"] == MASK { MASK } else { name }.into(),
                });
            }
        }
        order.sort_unstable();
        // `failhard` leaves no mark but a failure at the end, and terse output none but gaps in the numbers.
        let ended_in_failure =
            order.iter().rfind(|(_, _, listener)| !listener).is_some_and(|(_, failed, _)| *failed);
        let has_gaps = order.last().is_some_and(|(last, ..)| *last >= order.len() as u64);
        // `watch` and `prereq` leave gaps too, but terse output never has a state that was already right.
        let is_quiet = |result: &Value| result["result"] == true && !truthy(&result["changes"]);
        let is_terse = results.is_empty() || (has_gaps && !results.values().any(is_quiet));
        Ok((harvest, ended_in_failure || is_terse))
    }
}

/// Why a return shows no states.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Doubt {
    /// The minion refused the job, which says nothing about its states.
    Busy,
    Trimmed,
    Failed,
}

impl Doubt {
    pub fn of(value: &Value) -> Self {
        let first = crate::input::items(value).first().and_then(Value::as_str).unwrap_or_default();
        match first {
            _ if first.contains("VALUE_TRIMMED") => Doubt::Trimmed,
            _ if first.contains("is running as PID") || first.contains("AssertionError") => Doubt::Busy,
            _ if first.starts_with("Passed invalid arguments") || first.contains("has been disabled") => {
                Doubt::Busy
            }
            _ => Doubt::Failed,
        }
    }

    pub fn lesson(self) -> Option<Lesson> {
        (self != Doubt::Busy).then_some(Lesson::Doubt(self))
    }

    pub fn reason(self) -> &'static str {
        match self {
            Doubt::Busy => "it was busy with another state job",
            Doubt::Trimmed => "its return was over the master's max_event_size, and was trimmed",
            Doubt::Failed => "its states or its pillar did not compile",
        }
    }
}

/// What one return means for the minion's entry.
#[derive(Debug, PartialEq)]
pub enum Lesson {
    /// Its whole highstate.
    Whole(Harvest),
    /// Some of its highstate; `doubtful` if it was meant to be all.
    Part {
        harvest: Harvest,
        doubtful: bool,
    },
    /// States applied by name; `altered` if with pillar or an environment that its highstate would not have.
    ByHand {
        harvest: Harvest,
        altered: bool,
    },
    Doubt(Doubt),
}

/// Whether the returns of this function can teach anything.
pub fn is_telling(function: &str) -> bool {
    let telling =
        ["apply", "highstate", "test", "sls", "sls_id", "single", "top", "show_lowstate", "show_highstate"];
    function.strip_prefix("state.").is_some_and(|name| telling.contains(&name))
}

/// `has_positional` and `named` are the job's arguments.
pub fn lesson(
    function: &str,
    has_positional: bool,
    named: &Map<String, Value>,
    returned: &Value,
) -> Option<Lesson> {
    let given = |keys: &[&str]| keys.iter().any(|key| named.get(*key).is_some_and(truthy));
    let altered = given(&["pillar", "saltenv", "pillarenv", "localconfig"]);
    let name = function.strip_prefix("state.").filter(|_| is_telling(function))?;
    let by_name = matches!(name, "sls" | "sls_id" | "single" | "top")
        || (name != "highstate" && (has_positional || given(&["mods"])));
    let is_dry = name == "test"
        || given(&["mock"])
        || named.get("test").is_some_and(|test| crate::input::flag(test) == Ok(true));
    let lesson = match name {
        "show_lowstate" | "show_highstate" if altered => return None,
        "show_lowstate" => Harvest::from_low(returned).map(Lesson::Whole),
        "show_highstate" => Harvest::from_high(returned).map(Lesson::Whole),
        _ if (by_name || altered) && is_dry => return None,
        _ if by_name || altered => {
            Ok(Lesson::ByHand { harvest: Harvest::from_run(returned).ok()?.0, altered })
        }
        _ => Harvest::from_run(returned).map(|(harvest, doubtful)| {
            match given(&["exclude", "whitelist", "terse"]) {
                false if !doubtful => Lesson::Whole(harvest),
                narrowed => Lesson::Part { harvest, doubtful: !narrowed },
            }
        }),
    };
    lesson.map_or_else(Doubt::lesson, Some)
}
