//! The commands that steer automatic mending.

use std::os::unix::fs::MetadataExt;
use std::process::ExitCode;

use comfy_table::Table;
use serde_json::Value;

use super::master::Master;
use super::output::{Format, plain};
use crate::engine::Request;
use crate::input::{items, join};
use crate::mend::Order;

/// The objects that a row names; the rest are counted.
const NAMED: usize = 3;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Stop automatic mending, of everything or of some objects
    Pause {
        /// Why, for whoever finds mending paused
        #[arg(long)]
        reason: Option<String>,
        /// Only these objects; takes globs
        #[arg(long, value_name = "GLOB")]
        id: Option<String>,
        /// Resume after this long, such as 30m, 2h or 1d
        #[arg(long = "for", value_name = "TIME")]
        length: Option<String>,
        #[command(flatten)]
        format: Format,
    },
    /// Lift every pause, and close the breaker
    Resume {
        /// Lift only the pauses of these objects; takes globs
        #[arg(long, value_name = "GLOB")]
        id: Option<String>,
        #[command(flatten)]
        format: Format,
    },
    /// List the mends that are held, and why
    Held(Format),
    /// Let a state stay drifted for a while
    Waive {
        #[command(flatten)]
        which: Which,
        /// For how long, such as 30m, 2h or 7d
        #[arg(long = "for", value_name = "TIME")]
        length: String,
        /// Why, for reports and the journal
        #[arg(long)]
        reason: String,
        /// The ticket that approves it
        #[arg(long)]
        ticket: Option<String>,
    },
    /// End a waiver that `waive` or `undo` gave
    Unwaive(Which),
    /// List every waiver, from pillar or the store, and what it matches
    Waivers(Format),
}

#[derive(clap::Args)]
pub struct Which {
    /// The objects; takes globs
    id: String,
    /// A control, or a state's id or name; takes globs
    control: String,
    #[command(flatten)]
    format: Format,
}

pub async fn run(master: &Master, command: Command) -> anyhow::Result<ExitCode> {
    let user = user();
    let (order, format, for_people): (_, _, fn(&Value) -> String) = match command {
        Command::Pause { reason, id, length, format } => {
            (Order::Pause { reason, id, length: length.map(Into::into), user }, format, summary)
        }
        Command::Resume { id, format } => (Order::Resume { id, user }, format, resumed),
        Command::Held(format) => (Order::Held {}, format, held),
        Command::Waive { which: Which { id, control, format }, length, reason, ticket } => {
            (Order::Waive { id, control, length: length.into(), reason, ticket, user }, format, given)
        }
        Command::Unwaive(Which { id, control, format }) => {
            (Order::Unwaive { id, control, user }, format, |ended| format!("Ended:\n{}", waivers(ended)))
        }
        Command::Waivers(format) => (Order::Waivers {}, format, waivers),
    };
    format.print(&master.ask(Request::Mending(order)).await?, for_people)?;
    Ok(ExitCode::SUCCESS)
}

/// Who runs this command, as Salt names them: `sudo_alice` for alice under sudo.
pub(super) fn user() -> Option<String> {
    let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    let of_process = || {
        let uid = std::fs::metadata("/proc/self").ok()?.uid().to_string();
        let accounts = std::fs::read_to_string("/etc/passwd").unwrap_or_default();
        let line = accounts.lines().find(|line| line.split(':').nth(2) == Some(&uid));
        line.and_then(|line| line.split(':').next())
            .map(String::from)
            .or_else(|| variable("USER"))
            .or(Some(uid))
    };
    variable("SUDO_USER").map(|name| format!("sudo_{name}")).or_else(of_process)
}

/// Its count of held objects is from before any of their mends has started.
fn resumed(mending: &Value) -> String {
    let note = if mending["held"] == 0 { "" } else { "Mends that no other guard holds start now\n" };
    summary(mending) + note
}

fn summary(mending: &Value) -> String {
    let state = match (mending["paused"] == true, mending["breaker_open"] == true) {
        (true, true) => "paused, and the breaker is open, until `halosphere resume`",
        (true, false) if items(&mending["pauses"]).iter().all(|pause| !pause["until"].is_null()) => "paused",
        (true, false) => "paused until `halosphere resume`",
        (false, true) => "stopped by the breaker until `halosphere resume`",
        (false, false) if items(&mending["pauses"]).iter().any(Value::is_object) => "paused for some objects",
        (false, false) => "on",
    };
    let mut text = format!("Mending is {state}. Objects held: {}\n", mending["held"]);
    for (key, word) in [("pauses", "Paused"), ("lifted", "Lifted")] {
        for pause in mending[key].as_array().into_iter().flatten() {
            let part = |word: &str, key: &str| {
                pause[key].as_str().map(|_| format!(" {word} {}", plain(&pause[key])))
            };
            let parts = [part("for", "id"), part("by", "user"), part("until", "until")];
            text += &format!(
                "{word}{}: {}\n",
                String::from_iter(parts.into_iter().flatten()),
                plain(&pause["reason"])
            );
        }
    }
    if let Some(ids) = mending["without_windows"].as_array().filter(|ids| !ids.is_empty()) {
        text += &format!(
            "Now mended at any time, having lost their windows: {}\n",
            some_of(ids.iter().map(plain))
        );
    }
    text
}

fn held(rows: &Value) -> String {
    let row = |row: &Value| {
        let states: indexmap::IndexSet<_> =
            items(&row["states"]).iter().map(|state| plain(&state["state_id"])).collect();
        let [id, reason, since, detail] = ["id", "reason", "since", "detail"].map(|key| plain(&row[key]));
        vec![id, reason, since, some_of(states.into_iter()), detail]
    };
    table("Nothing is held", &["OBJECT", "REASON", "SINCE", "STATES", "DETAIL"], items(rows).iter().map(row))
}

fn waivers(rows: &Value) -> String {
    let row = |row: &Value| {
        let [source, control, mut expires, owner, ticket, reason] =
            ["source", "control", "expires", "owner", "ticket", "reason"].map(|key| plain(&row[key]));
        if row["expired"] == true {
            expires += " (expired)";
        }
        let ids = row["matches"].as_object().into_iter().flatten().map(|(id, _)| plain(&id.as_str().into()));
        vec![source, control, expires, owner, ticket, some_of(ids), reason]
    };
    let headings = ["SOURCE", "CONTROL", "EXPIRES", "OWNER", "TICKET", "MATCHES", "REASON"];
    table("There are no waivers", &headings, items(rows).iter().map(row))
}

fn given(row: &Value) -> String {
    let replaced = |old: &Value| {
        format!("It replaces the waiver until {}: {}\n", plain(&old["expires"]), plain(&old["reason"]))
    };
    waivers(row) + &String::from_iter(row["replaces"].as_array().into_iter().flatten().map(replaced))
}

fn some_of(names: impl Iterator<Item = String>) -> String {
    let names: Vec<_> = names.collect();
    match names.len() {
        0 => "nothing".into(),
        1..=NAMED => join(names),
        count => format!("{} and {} more", join(&names[..NAMED]), count - NAMED),
    }
}

fn table(if_empty: &str, headings: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(comfy_table::presets::NOTHING);
    table.set_header(headings).add_rows(rows);
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    format!("{}\n", if table.is_empty() { if_empty.into() } else { table.trim_fmt() })
}
