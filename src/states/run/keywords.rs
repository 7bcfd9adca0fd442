//! The arguments that any state takes, and those that cannot apply to an object.

use std::time::Duration;

use serde_json::Value;

use super::Chunk;
use super::requisite::{Kind, malformed};
use crate::salt::data::{python_repr, truthy};

const MAX_ATTEMPTS: u64 = 1000;

const HONOURED: &[&str] = &[
    "name",
    "state",
    "fun",
    "order",
    "name_order",
    "saltenv",
    "failhard",
    "retry",
    "test",
    "parallel",
    "no_log",
    "aggregate",
    "control",
    "severity",
    "title",
    "review",
    "mend",
    "onfail_stop",
    "listen",
    "listen_in",
    "require_in",
    "watch_in",
    "prereq_in",
    "onfail_in",
    "onchanges_in",
    "use",
    "use_in",
];

/// These decide whether a state runs or passes, so even a false value means something.
const GUARDS: &[&str] = &["onlyif", "unless", "creates", "check_cmd"];

/// These act on a minion's process, and ask for nothing when false or empty.
const MINION_ONLY: &[&str] = &[
    "runas",
    "runas_password",
    "umask",
    "provider",
    "cmd_opts_exclude",
    "reload_modules",
    "reload_grains",
    "reload_pillar",
    "fire_event",
    "beacon",
];

pub fn is_keyword(key: &str) -> bool {
    key.starts_with("__")
        || [HONOURED, GUARDS, MINION_ONLY].iter().any(|list| list.contains(&key))
        || Kind::ALL.iter().any(|kind| kind.keyword() == key)
}

/// Why the chunk cannot run on an object, if it cannot. Such a chunk fails with this as its comment.
pub fn unsupported(chunk: &Chunk) -> Option<String> {
    if let Some(key) = GUARDS.iter().find(|key| chunk.low().contains_key(**key)) {
        return Some(format!(
            "'{key}' needs a shell or a file system, which a vSphere object does not have. \
             Decide with grains or pillar in Jinja, or use a requisite."
        ));
    }
    if let Some(key) = MINION_ONLY.iter().find(|key| truthy(chunk.get(key))) {
        return Some(format!("'{key}' needs a minion, and cannot apply to a vSphere object. Remove it."));
    }
    if let Some((key, _)) = chunk.low().iter().find(|(_, value)| has_slot(value)) {
        return Some(format!(
            "'{key}' has a slot (__slot__), which cannot run on a vSphere object. Use Jinja."
        ));
    }
    malformed(chunk).or_else(|| Retry::of(chunk).err()).or_else(|| {
        ["test", "failhard", "no_log"].into_iter().find_map(|key| {
            let value = chunk.get(key);
            (!value.is_null() && as_flag(value).is_none())
                .then(|| format!("'{key}' must be True or False, but is {}.", python_repr(value)))
        })
    })
}

fn has_slot(value: &Value) -> bool {
    match value {
        Value::String(text) => text.starts_with("__slot__:"),
        Value::Array(items) => items.iter().any(has_slot),
        Value::Object(map) => map.values().any(has_slot),
        _ => false,
    }
}

/// A boolean, however YAML or Jinja spelt it.
pub fn as_flag(value: &Value) -> Option<bool> {
    match value {
        Value::Bool(_) | Value::Number(_) => Some(truthy(value)),
        Value::String(text) => match text.trim().to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Some(true),
            "false" | "no" | "off" | "0" => Some(false),
            _ => None,
        },
        _ => None,
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Retry {
    pub until: bool,
    pub attempts: u64,
    pub interval: u64,
    pub splay: u64,
}

impl Retry {
    pub fn of(chunk: &Chunk) -> Result<Option<Retry>, String> {
        let Some(given) = chunk.low().get("retry") else { return Ok(None) };
        let mut retry = Retry { until: true, attempts: 2, interval: 30, splay: 0 };
        match (given, as_flag(given)) {
            (Value::Object(options), _) => {
                for (key, value) in options {
                    retry.set(key, value).ok_or_else(|| {
                        format!(
                            "'retry' cannot take {key}: {}. It takes until (True or False), attempts (0 to \
                             {MAX_ATTEMPTS}), and interval and splay (whole seconds).",
                            python_repr(value)
                        )
                    })?;
                }
            }
            (Value::Bool(_) | Value::String(_), Some(false)) => retry.attempts = 0,
            (Value::Bool(_) | Value::String(_), Some(true)) | (Value::Null, _) => {}
            _ => {
                return Err(format!(
                    "'retry' must be True, False or a mapping such as {{attempts: 3}}, but is {}.",
                    python_repr(given)
                ));
            }
        }
        Ok(Some(retry))
    }

    fn set(&mut self, key: &str, value: &Value) -> Option<()> {
        let number = value.as_u64().or_else(|| value.as_str()?.trim().parse().ok());
        match key {
            "until" => self.until = as_flag(value)?,
            "attempts" => self.attempts = number.filter(|&n| n <= MAX_ATTEMPTS)?,
            "interval" => self.interval = number?,
            "splay" => self.splay = number?,
            _ => return None,
        }
        Some(())
    }

    pub fn pause(&self) -> Duration {
        Duration::from_secs(self.interval.saturating_add(fastrand::u64(..=self.splay)))
    }

    /// What a dry run says in place of retrying.
    pub fn describe(&self) -> String {
        let Retry { attempts, interval, splay, .. } = self;
        format!(
            "The state would be retried every {interval} seconds (with a splay of up to {splay} seconds) a \
             maximum of {attempts} times or until a result of {} is returned",
            python_repr(&self.until.into())
        )
    }
}
