//! Writes that vSphere carries out as a task.

use std::time::Duration;

use super::{Client, Element, Error, Fault};

impl Client {
    /// Starts a task and waits for its end, for as long as vSphere keeps it running.
    pub async fn task(&self, request: &Element) -> Result<(), Error> {
        let task =
            self.write(request).await?.reference_at("returnval").ok_or_else(|| Error::lacks("task"))?;
        let mut pause = Duration::from_millis(20);
        loop {
            let info = self.property(&task, "info").await?;
            match (info.text_at("state"), info.get("error")) {
                (Some("success"), _) => return Ok(()),
                (_, Some(error)) => return Err(Fault::from_localized(error).into()),
                (Some("queued" | "running"), None) => tokio::time::sleep(pause).await,
                _ => return Err(Error::lacks("task state")),
            }
            pause = (pause * 2).min(Duration::from_secs(2));
        }
    }
}
