//! The SQLite database that carries ids, verdicts and events across restarts.

pub mod events;
pub mod history;
pub mod journal;
pub mod lowstate;
pub mod notes;
pub mod objects;
mod schema;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use parking_lot::Mutex;
use rusqlite::Connection;
use tokio::sync::oneshot;

/// Writes kept for another try while the disk is full. Past this the oldest are lost, and the log says so.
const MAX_BACKLOG: usize = 200_000;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot write {0}: {1}; let the master's user write there, or set `state_dir`")]
    File(PathBuf, std::io::Error),
    #[error(
        "{0} has format {1}, from a newer Halosphere; install that release again, or set another `state_dir`"
    )]
    Newer(PathBuf, u32),
    #[error("the store failed: {0}")]
    Sqlite(#[from] rusqlite::Error),
}

/// A change to the database. It is run again if its transaction fails.
pub type Write = Box<dyn Fn(&Connection) -> rusqlite::Result<()> + Send>;

#[derive(Clone)]
pub struct Store {
    writes: mpsc::Sender<(Vec<Write>, oneshot::Sender<()>)>,
    reader: Arc<Mutex<Connection>>,
    trouble: Arc<Mutex<Option<String>>>,
}

impl Store {
    pub fn open(folder: &Path) -> Result<Self, Error> {
        let path = folder.join("halosphere.db");
        let writer = schema::open(&path)?;
        let (writes, queue) = mpsc::channel();
        let store =
            Self { writes, reader: Arc::new(Connection::open(&path)?.into()), trouble: Arc::default() };
        let trouble = store.trouble.clone();
        std::thread::spawn(move || write_all(writer, &queue, &trouble));
        Ok(store)
    }

    /// Queues changes that take effect together, after all that were queued before. The receiver
    /// resolves once they have been tried; if that failed they are kept and tried again.
    pub fn write(&self, writes: Vec<Write>) -> oneshot::Receiver<()> {
        let (done, tried) = oneshot::channel();
        let _ = self.writes.send((writes, done));
        tried
    }

    /// Runs a query that sees every write queued before it.
    pub async fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, Error> {
        let _ = self.write(Vec::new()).await;
        let reader = self.reader.clone();
        Ok(tokio::task::spawn_blocking(move || query(&reader.lock())).await.expect("queries do not panic")?)
    }

    /// Why writes are failing, while they are.
    pub fn trouble(&self) -> Option<String> {
        self.trouble.lock().clone()
    }
}

fn write_all(
    mut connection: Connection,
    queue: &mpsc::Receiver<(Vec<Write>, oneshot::Sender<()>)>,
    trouble: &Mutex<Option<String>>,
) {
    let mut backlog: Vec<Write> = Vec::new();
    loop {
        let first = match queue.recv_timeout(Duration::from_secs(if backlog.is_empty() { 3600 } else { 1 })) {
            Err(mpsc::RecvTimeoutError::Disconnected) => return,
            first => first.ok(),
        };
        let mut waiting = Vec::new();
        for (writes, done) in first.into_iter().chain(queue.try_iter().take(1000)) {
            backlog.extend(writes);
            waiting.push(done);
        }
        let outcome = connection.transaction().and_then(|transaction| {
            backlog.iter().try_for_each(|write| write(&transaction))?;
            transaction.commit()
        });
        let failure = outcome
            .err()
            .map(|error| format!("cannot write to the store: {error}; check the disk of `state_dir`"));
        match &failure {
            None => backlog.clear(),
            Some(_) if backlog.len() > MAX_BACKLOG => {
                tracing::error!(
                    "the store has been failing for too long; its oldest unsaved changes are lost"
                );
                backlog.drain(..MAX_BACKLOG / 10);
            }
            Some(failure) if trouble.lock().is_none() => tracing::error!("{failure}"),
            Some(_) => {}
        }
        *trouble.lock() = failure;
        for done in waiting {
            let _ = done.send(());
        }
    }
}

pub fn to_text(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("stored values are plain data")
}

/// Reads a column that holds JSON; SQL's NULL reads as JSON's.
pub fn json_at<T: serde::de::DeserializeOwned>(row: &rusqlite::Row, column: usize) -> rusqlite::Result<T> {
    serde_json::from_str(row.get_ref(column)?.as_str_or_null()?.unwrap_or("null")).map_err(|error| {
        rusqlite::Error::FromSqlConversionFailure(column, rusqlite::types::Type::Text, error.into())
    })
}

pub fn now() -> i64 {
    chrono::Utc::now().timestamp_millis()
}

/// A stored time as it is shown: RFC 3339, in UTC.
pub fn time(millis: i64) -> String {
    chrono::DateTime::from_timestamp_millis(millis)
        .unwrap_or_default()
        .to_rfc3339_opts(chrono::SecondsFormat::Millis, true)
}
