//! What an object's pillar and grains do to its state runs, in a minion's words.

use chrono::NaiveDateTime;
use serde_json::{Value, json};

use crate::input;
use crate::jobs::Call;
use crate::jobs::functions::saltutil;
use crate::salt::data::python_str;
use crate::salt::freeze::Freeze;
use crate::salt::job::Reply;
use crate::states::Result;

/// Whether the run is dry though the job did not ask for that. `test=False` overrides the switch.
pub(super) fn is_dry(call: &Call, freeze: &Freeze) -> bool {
    freeze.is_dry_run() && call.args.raw("test").is_none()
}

pub(super) fn is_terse(call: &Call) -> bool {
    let identity = call.object.identity();
    let pillar = identity.pillar.value();
    identity.grains.get("state_data").or(pillar.get("state_data")).is_some_and(|it| it == "terse")
}

/// The answer to a run of these SLS files, or of the highstate, if that is disabled.
pub(super) fn refusal(freeze: &Freeze, mods: Option<&[String]>) -> Option<Reply> {
    let Some(mods) = mods else {
        let name = "Salt highstate run is disabled. To re-enable, run state.enable highstate";
        let answer = json!({"name": name, "result": "False", "comment": "Disabled"});
        return freeze.disabled_by("highstate").map(|_| Reply::ok(answer));
    };
    let refuse = |sls: &String| {
        let entry = freeze.disabled_by(sls)?;
        let by = if entry == sls { String::new() } else { format!(" by \"{entry}\"") };
        Some(format!(
            "The state file \"{sls}\" is currently disabled{by}, to re-enable, run state.enable {entry}."
        ))
    };
    let errors: Vec<_> = mods.iter().filter_map(refuse).collect();
    (!errors.is_empty()).then(|| Reply::highstate(errors.into(), 1))
}

/// `state.disable` and `state.enable`.
pub(super) async fn switch(call: &Call, disable: bool) -> Result<Value> {
    let mut disabled = call.freeze().disabled().to_vec();
    let word = if disable { "disabled" } else { "enabled" };
    let mut lines = Vec::new();
    for name in call.args.need("states", input::list)? {
        let already = disabled.contains(&name) == disable;
        lines.push(format!("Info: {name} state {}{word}.", if already { "already " } else { "" }));
        if !disable {
            disabled.retain(|entry| *entry != name);
        } else if !already {
            disabled.push(name);
        }
    }
    call.services.inventory.set_grain(&call.object, "state_runs_disabled", Some(disabled.into()))?;
    call.services.monitor.refresh(&call.object).await;
    Ok(json!({"res": true, "msg": lines.join("\n")}))
}

pub(super) fn running(call: &Call) -> Result<Vec<String>> {
    if call.args.get("concurrent", input::flag)? == Some(true) {
        return Ok(Vec::new());
    }
    let line = |job: &Value| {
        let (function, jid) = (python_str(&job["fun"]), python_str(&job["jid"]));
        let started = NaiveDateTime::parse_from_str(jid.get(..20).unwrap_or_default(), "%Y%m%d%H%M%S%6f");
        let started =
            started.map(|time| time.format("%Y, %b %d %H:%M:%S%.6f").to_string()).unwrap_or_default();
        format!(
            "The function \"{function}\" is running as PID {} and was started at {started} with jid {jid}",
            job["pid"]
        )
    };
    Ok(saltutil::running_as(call, "state.*").iter().map(line).collect())
}
