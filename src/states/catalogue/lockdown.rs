//! A host's lockdown mode.

use serde_json::json;

use super::maintenance::meant_for_another;
use super::{Definition, wanting};
use crate::input::{self, Fields};
use crate::kind::Kind;
use crate::settings::{Family, Setting, read};
use crate::states::{Access, Difference, Finding, Result, Rule, Seen, State, Want};
use crate::vsphere::Element;

pub const LOCKDOWN_MODE: Definition = Definition {
    names: &["vmware_esxi.lockdown_mode"],
    kind: Some(Kind::Esxi),
    arguments: &["enter_lockdown_mode", "mode", "exception_users"],
    inherited: &["get_all_hosts", "host"],
    doc: "Lockdown is in this `mode` (`disabled`, `normal` or `strict`), with exactly these `exception_users`. \
          `enter_lockdown_mode: true` passes `normal` and `strict`. If `name` is another host, nothing is done.",
    parse,
};

struct Lockdown {
    /// Upstream, the host that the state is for.
    name: Option<String>,
    wants: Vec<Want>,
}

fn parse(name: &str, fields: &Fields) -> Result<Box<dyn State>> {
    let mode = fields.get("mode", |mode| {
        let spelt = input::text(mode)?.to_lowercase().replace("lockdown", "");
        input::choice(&spelt.into(), &["disabled", "normal", "strict"])
    })?;
    let mode = match (fields.get("enter_lockdown_mode", input::flag)?, mode) {
        (Some(enter), Some(mode)) if enter == (mode == "disabled") => {
            return Err(format!("enter_lockdown_mode: {enter} contradicts mode: {mode}; keep one").into());
        }
        (_, Some(mode)) => Some(Want::new(Family::Lockdown, "mode", Rule::equal(mode))),
        (enter, None) => enter.map(locked).transpose()?,
    };
    let users = fields.get("exception_users", super::names)?.map(|users| Setting::List(read::set(users)));
    // The exceptions go first, so that nobody who should keep access loses it for a moment.
    let wants = [
        Want::exactly(Family::LockdownExceptions, "users", users).map(|want| want.called("exception_users")),
        mode,
    ];
    let name = (fields.get("get_all_hosts", input::flag)? != Some(true)).then(|| name.to_owned());
    Ok(Box::new(Lockdown { name, wants: wanting(wants, LOCKDOWN_MODE.arguments)? }))
}

pub fn locked(enter: bool) -> Result<Want> {
    let rule = if enter {
        Rule::new(Some("normal".into()), Some(&json!({"not": "disabled"})))?
    } else {
        Rule::equal("disabled")
    };
    Ok(Want::new(Family::Lockdown, "mode", rule))
}

impl State for Lockdown {
    fn reads(&self) -> Vec<Family> {
        self.wants.reads()
    }

    fn compare(&self, seen: &Seen) -> Result<Finding> {
        self.name
            .as_deref()
            .and_then(|name| meant_for_another(seen, name))
            .map_or_else(|| self.wants.compare(seen), Ok)
    }
}

pub(super) async fn write(access: &Access<'_>, difference: &Difference) -> Result<()> {
    let manager = access.handle.manager("hostAccessManager").await?;
    let request = match difference.new_value() {
        Some(Setting::Text(mode)) => {
            let mode = format!("lockdown{}{}", mode[..1].to_uppercase(), &mode[1..]);
            Element::call("ChangeLockdownMode", &manager, [Element::leaf("mode", mode)])
        }
        users => {
            let users = users.into_iter().flat_map(Setting::items).map(|user| Element::leaf("users", user));
            Element::call("UpdateLockdownExceptions", &manager, users)
        }
    };
    access.handle.client.write(&request).await?;
    Ok(())
}
