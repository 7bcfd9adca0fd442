//! States of one object that want different values for one setting. Only a running engine has the settings.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;

use super::{Level, Report};
use crate::engine::{Request, control};
use crate::mend::Order;

#[derive(Deserialize)]
struct Conflict {
    id: String,
    state_id: String,
    reason: String,
}

pub(super) async fn examine(run_dir: &Path, report: &mut Report) {
    let answer = control::ask(run_dir, Request::Mending(Order::Conflicts {})).await;
    let conflicts = match answer.and_then(|rows| Ok(Vec::<Conflict>::deserialize(rows)?)) {
        Ok(conflicts) => conflicts,
        Err(error) => {
            return report.add(Level::Note, "conflicts", format!("they were not checked: {error:#}"));
        }
    };
    let mut alike: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for Conflict { id, state_id, reason } in conflicts {
        alike.entry((state_id, reason)).or_default().push(id);
    }
    for ((state_id, reason), ids) in alike {
        let text = format!("for {} objects, such as {}: the state '{state_id}': {reason}", ids.len(), ids[0]);
        report.add(Level::Problem, "conflicts", text);
    }
}
