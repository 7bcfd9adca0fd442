//! Tells when a file under the master's roots has been saved. It only hastens the next look at the files,
//! so a folder that cannot be watched, such as one on NFS, loses nothing.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use notify::{Event, RecursiveMode, Watcher};
use tokio::sync::Notify;

/// An editor or a checkout writes several times.
const QUIET: Duration = Duration::from_millis(100);

pub(super) struct Edits(Arc<Notify>);

impl Edits {
    pub fn under(roots: Vec<PathBuf>) -> Self {
        let saved = Arc::new(Notify::new());
        let tell = saved.clone();
        // Adding the watches walks the trees.
        std::thread::spawn(move || {
            let (sender, events) = std::sync::mpsc::channel::<notify::Result<Event>>();
            let Ok(mut watcher) = notify::recommended_watcher(sender) else { return };
            for root in roots {
                if let Err(error) = watcher.watch(&root, RecursiveMode::Recursive) {
                    tracing::debug!("edits under {} are found by looking: {error}", root.display());
                }
            }
            events.iter().flatten().filter(|event| !event.kind.is_access()).for_each(|_| tell.notify_one());
        });
        Self(saved)
    }

    /// Resolves once files were saved, and no more for a moment.
    pub async fn next(&self) {
        self.0.notified().await;
        while tokio::time::timeout(QUIET, self.0.notified()).await.is_ok() {}
    }
}
