//! `halosphere status` and `halosphere inventory`.

use std::collections::HashMap;
use std::fmt::Write;
use std::process::ExitCode;

use serde_json::Value;

use super::fleet::Scope;
use super::master::Master;
use super::output::{Format, plain};
use crate::engine::Request;
use crate::input::{items, join};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    format: Format,
}

pub async fn status(master: &Master, args: Args) -> anyhow::Result<ExitCode> {
    args.format.print(&args.scope.ask(master, Request::Status {}).await?, summary)?;
    Ok(ExitCode::SUCCESS)
}

pub async fn inventory(master: &Master, format: Format) -> anyhow::Result<ExitCode> {
    format.print(&master.ask(Request::Inventory {}).await?, tree)?;
    Ok(ExitCode::SUCCESS)
}

fn counts(counts: &Value) -> String {
    let entries = counts.as_object().into_iter().flatten();
    plain(&join(entries.map(|(name, count)| format!("{count} {}", name.replace('_', " ")))).into())
}

fn summary(status: &Value) -> String {
    let Some(masters) = status["masters"].as_object() else { return engine(status) };
    let mut text = format!(
        "In all\n  Objects:    {}\n  Compliance: {}\n",
        counts(&status["objects"]),
        counts(&status["compliance"])
    );
    for (id, master) in masters {
        let lines =
            if master["status"].is_null() { plain(&master["error"]) } else { engine(&master["status"]) };
        let _ = writeln!(
            text,
            "Master {}, with {} accepted keys",
            plain(&id.as_str().into()),
            master["accepted"]
        );
        text.extend(lines.lines().map(|line| format!("  {line}\n")));
    }
    text + &items(&status["notes"]).iter().map(|note| format!("Note: {}\n", plain(note))).collect::<String>()
}

fn engine(status: &Value) -> String {
    if status["active"] == false {
        return format!("Standing idle: the engine is active on {}\n", plain(&status["active_on"]));
    }
    let entries = |key: &str| status[key].as_object().into_iter().flatten();
    let counts = |key: &str| counts(&status[key]);
    let state = if status["ready"] == true { "ready" } else { "loading" };
    let mut text = format!("Halosphere {} is {state} (pid {})\n", plain(&status["version"]), status["pid"]);
    let _ = write!(
        text,
        "Objects:    {}\nCompliance: {}\nQueues:     {}\n",
        counts("objects"),
        counts("compliance"),
        counts("queues")
    );
    for (name, vcenter) in entries("vcenters") {
        let _ = write!(text, "vCenter {name}: {}, {} objects", plain(&vcenter["state"]), vcenter["objects"]);
        if let Some(lag) = vcenter["lag_seconds"].as_i64() {
            let _ = write!(text, ", last heard {lag} s ago");
        }
        if !vcenter["last_error"].is_null() {
            let _ = write!(
                text,
                "\n  {}: {}",
                if vcenter["error"].is_null() { "last error" } else { "error" },
                plain(&vcenter["last_error"])
            );
        }
        text.push('\n');
    }
    if status["vms_not_targets"] != 0 {
        let _ = writeln!(
            text,
            "{} objects are watched but are not targets; see `max_targets` and `vm_targets`",
            status["vms_not_targets"]
        );
    }
    let mending = &status["mending"];
    if mending["paused"] == true {
        let _ = writeln!(text, "Mending is paused: {}", plain(&mending["pause_reason"]));
    }
    for pause in items(&mending["pauses"]).iter().filter(|pause| !pause["id"].is_null()) {
        let [id, until, reason] = ["id", "until", "reason"].map(|key| plain(&pause[key]));
        let until = if until.is_empty() { until } else { format!(" until {until}") };
        let _ = writeln!(text, "Mending is paused for {id}{until}: {reason}");
    }
    if mending["breaker_open"] == true {
        text.push_str("The breaker is open: nothing is mended until `halosphere resume`\n");
    }
    if mending["held"] != 0 {
        let _ = writeln!(text, "Mending is held for {} objects", mending["held"]);
    }
    if !status["store_error"].is_null() {
        let _ = writeln!(text, "Store: {}", plain(&status["store_error"]));
    }
    text
}

fn tree(rows: &Value) -> String {
    let mut children: HashMap<Option<&str>, Vec<&Value>> = HashMap::new();
    items(rows).iter().for_each(|row| children.entry(row["parent"].as_str()).or_default().push(row));
    let below = |parent, depth: usize| {
        children.get(&parent).into_iter().flatten().rev().map(move |row| (*row, depth))
    };
    let (mut text, mut left): (_, Vec<_>) = (String::new(), below(None, 0).collect());
    while let Some((row, depth)) = left.pop() {
        let name = format!("{}{}", "  ".repeat(depth), plain(&row["id"]));
        let notes = [("reachable", " (unreachable)"), ("target", " (not a target)")];
        let notes: String =
            notes.into_iter().filter(|(key, _)| row[key] == false).map(|(_, note)| note).collect();
        let _ = writeln!(text, "{name:<48} {}{notes}", plain(&row["status"]).replace('_', " "));
        left.extend(below(row["id"].as_str(), depth + 1));
    }
    text
}
