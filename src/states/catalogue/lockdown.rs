//! A host's lockdown mode.

use serde_json::json;

use super::host_name::ForHost;
use super::{Definition, Name, require_any};
use crate::config::globs;
use crate::input::{self, Fields};
use crate::kind::Kind;
use crate::resources::lockdown::{LOCKDOWN, LOCKDOWN_EXCEPTIONS};
use crate::salt::matcher::Glob;
use crate::settings::{Family, Setting, entries};
use crate::states::{Finding, Result, Rule, Seen, State, Want};

pub const LOCKDOWN_MODE: Definition = Definition {
    names: &["vmware_esxi.lockdown_mode"],
    kind: Some(Kind::Esxi),
    arguments: &["enter_lockdown_mode", "mode", "exception_users", "keep_users"],
    inherited: &["get_all_hosts", "host"],
    doc: "Lockdown is in this `mode` (`disabled`, `normal` or `strict`), with exactly these `exception_users`, besides any \
          that a glob in `keep_users` matches. `enter_lockdown_mode: true` passes `normal` and `strict`. If `name` is \
          another host, or a list without this one, nothing is done.",
    parse: &parse,
};

struct Lockdown {
    host: ForHost,
    wants: Vec<Want>,
    keep_users: Vec<Glob>,
}

fn parse(name: &Name, fields: &Fields) -> Result<Box<dyn State>> {
    let mode = Want::argument(LOCKDOWN.family(), "mode", fields, "mode")?;
    let mode = match (fields.get("enter_lockdown_mode", input::flag)?, mode) {
        (Some(enter), Some(Want { like: mode, .. })) if enter == (mode.to_string() == "disabled") => {
            return Err(format!("enter_lockdown_mode: {enter} contradicts mode: {mode}; keep one").into());
        }
        (_, Some(mode)) => Some(mode),
        (enter, None) => enter.map(locked).transpose()?,
    };
    let users = Want::argument(LOCKDOWN_EXCEPTIONS.family(), "users", fields, "exception_users")?;
    // The exceptions go first, so that nobody who should keep access loses it for a moment.
    let wants =
        require_any([users.map(|want| want.called("exception_users")), mode], &LOCKDOWN_MODE.arguments[..3])?;
    let host = if fields.get("get_all_hosts", input::flag)? == Some(true) {
        ForHost::default()
    } else {
        ForHost::new(name)?
    };
    Ok(Box::new(Lockdown { host, wants, keep_users: fields.get("keep_users", globs)?.unwrap_or_default() }))
}

pub fn locked(enter: bool) -> Result<Want> {
    let rule = match enter {
        true => Rule::new(Some("normal".into()), Some(&json!({"not": "disabled"})))?,
        false => Rule::equal("disabled"),
    };
    Ok(Want::new(LOCKDOWN.family(), "mode", rule))
}

impl Lockdown {
    fn with_kept_users(&self, seen: &Seen) -> Result<Vec<Want>> {
        let mut wants = self.wants.clone();
        for want in wants.iter_mut().filter(|want| want.family == LOCKDOWN_EXCEPTIONS.family()) {
            let held = seen.table(&want.family)?.get(&want.key).map_or(&[][..], Setting::items);
            let kept = held
                .iter()
                .filter(|user| self.keep_users.iter().any(|glob| glob.matches(&user.to_lowercase())));
            want.rule.value =
                Some(entries::set(want.like.items().iter().chain(kept).cloned().collect()).into());
        }
        Ok(wants)
    }
}

impl State for Lockdown {
    fn reads(&self) -> Vec<Family> {
        self.wants.reads()
    }

    fn wants(&self, seen: &Seen) -> Result<Vec<Want>> {
        if self.host.skips(seen)?.is_some() { Ok(Vec::new()) } else { self.with_kept_users(seen) }
    }

    fn compare(&self, seen: &Seen) -> Result<Finding> {
        self.host.compare(seen, self.wants(seen)?)
    }
}
