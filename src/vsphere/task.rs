//! Follows a write that vSphere carries out as a task.

use std::time::Duration;

use super::{Client, Error, Fault, MoRef};
use crate::retry;

/// How long vCenter may fail to answer about a task before its outcome counts as unknown.
const PATIENCE: Duration = Duration::from_secs(600);

impl Client {
    /// Waits for the task's end, for as long as vSphere keeps it running. A poll that fails does not end the task.
    pub async fn follow(&self, task: &MoRef) -> Result<(), Error> {
        for pause in retry::POLL.pauses() {
            let may_pass = |error: &Error| error.fault().is_none() || error.is("NotAuthenticated");
            let info =
                retry::RECONNECT.for_at_most(PATIENCE).run(|| self.property(task, "info"), may_pass).await?;
            match (info.text_at("state"), info.get("error")) {
                (Some("success"), _) => return Ok(()),
                (_, Some(error)) => return Err(Fault::from_localized(error).into()),
                (Some("queued" | "running"), None) => tokio::time::sleep(pause).await,
                _ => break,
            }
        }
        Err(Error::lacks("task state"))
    }
}
