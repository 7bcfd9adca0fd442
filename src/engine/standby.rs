//! `active_on`: an engine that is not the named one stands idle, and takes away the keys that it left.
//!
//! Masters may share or copy their keys, so a file beside them names the master whose engine last worked on them.
//! An idle engine removes keys only if that is itself.

use std::convert::Infallible;
use std::path::PathBuf;

use anyhow::Context;
use serde_json::json;

use super::{Request, control};
use crate::config::Master;
use crate::salt::bridge::Bridge;

fn writer_file(master: &Master) -> PathBuf {
    master.marker_dir.join("writer")
}

fn is_writer(master: &Master) -> bool {
    std::fs::read_to_string(writer_file(master)).is_ok_and(|id| master.is_called(&id))
}

pub(super) fn claim_keys(master: &Master) {
    let path = writer_file(master);
    if !is_writer(master)
        && let Err(error) = std::fs::write(&path, &master.id)
    {
        tracing::warn!(
            "cannot write {}: {error}; the objects' keys will stay if this engine stands idle",
            path.display()
        );
    }
}

/// `status` answers once the keys have gone, so that a switch-over can wait for it.
pub(super) async fn stand_idle(master: &Master, active: &str) -> anyhow::Result<Infallible> {
    tracing::warn!("standing idle: `active_on` is '{active}', and this master's id is '{}'", master.id);
    // Kept bound, with nobody to take its jobs, so that the bridge does not save them up.
    let (bridge, _) = Bridge::bind(&master.run_dir).await?;
    if is_writer(master) {
        let ours = Vec::from_iter(bridge.keys().await?.ours);
        // The engine that takes over may have started on shared keys meanwhile.
        if is_writer(master) {
            bridge.unregister(&ours).await?;
            tracing::info!("removed the keys of {} objects, which no longer answer here", ours.len());
        }
    }
    let status = json!({
        "ready": false, "active": false, "active_on": active, "pid": std::process::id(), "objects": {}, "vcenters": {},
    });
    let refusal = format!("this master's engine stands idle; ask the one on {active}");
    control::serve(master.run_dir.clone(), move |request: Request| {
        let answer = matches!(request, Request::Status {}).then(|| control::whole(status.to_string()));
        std::future::ready(answer.context(refusal.clone()))
    })
    .await
}
