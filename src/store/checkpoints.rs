//! Moves the log into the database on a thread of its own. Within a commit, that would hold up the event that waits for it.

use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use rusqlite::{Connection, Result};

const EVERY: Duration = Duration::from_secs(5);
/// The pages of log at which a commit does it after all, since only a pause in the writes lets the log start over.
const LONGEST_LOG: u32 = 10_000;

/// It goes on until the sender is dropped.
pub(super) fn take_over(writer: &Connection, path: &Path) -> Result<mpsc::Sender<()>> {
    writer.pragma_update(None, "wal_autocheckpoint", LONGEST_LOG)?;
    let own = Connection::open(path)?;
    // A failure is the disk's, which the writer meets and reports.
    let checkpoint = move || drop(own.query_row("PRAGMA wal_checkpoint(PASSIVE)", [], |_| Ok(())));
    // This opens the log now, before it can have been set aside.
    checkpoint();
    let (running, stopped) = mpsc::channel();
    std::thread::spawn(move || {
        while stopped.recv_timeout(EVERY) == Err(RecvTimeoutError::Timeout) {
            checkpoint();
        }
    });
    Ok(running)
}
