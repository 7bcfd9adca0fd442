//! The SQLite database that carries ids, verdicts and events across restarts.

mod checkpoints;
mod damage;
pub mod events;
pub mod history;
pub mod jobs;
pub mod journal;
pub mod lowstate;
pub mod notes;
pub mod objects;
mod schema;
#[cfg(test)]
mod tests;
mod writer;
pub mod writes;

use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};

use parking_lot::Mutex;
use rusqlite::Connection;
use tokio::sync::{oneshot, watch};

pub use self::damage::{UNSURE, rows};
use self::writer::Order;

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

#[derive(Clone, Debug, PartialEq)]
pub enum Health {
    Sound,
    /// Writes are kept in memory and tried again.
    Failing(String),
    /// This process will write nothing more. The next one starts from what was saved, or afresh.
    Lost(String),
}

#[derive(Clone)]
pub struct Store {
    orders: mpsc::Sender<Order>,
    reader: Arc<Mutex<Connection>>,
    health: watch::Receiver<Health>,
}

impl Store {
    pub fn open(folder: &Path) -> Result<Self, Error> {
        Self::open_expecting(folder, false)
    }

    /// If a store is `expected` and there is none, the new one is marked [`UNSURE`].
    pub fn open_expecting(folder: &Path, expected: bool) -> Result<Self, Error> {
        let path = folder.join("halosphere.db");
        let connection = schema::open(&path, expected)?;
        let reader = Arc::new(Connection::open(&path)?.into());
        let ((orders, queue), (verdict, health)) = (mpsc::channel(), watch::channel(Health::Sound));
        let checkpoints = checkpoints::take_over(&connection, &path)?;
        std::thread::spawn(move || {
            writer::run(connection, &path, &queue, &verdict);
            drop(checkpoints);
        });
        Ok(Self { orders, reader, health })
    }

    /// Queues changes that take effect together, after all that were queued before. The receiver
    /// resolves once they have been tried; if that failed they are kept and tried again.
    pub fn write(&self, writes: Vec<Write>) -> oneshot::Receiver<()> {
        self.order(|done| Order::Try(writes, done))
    }

    /// As [`Store::write`], but the receiver waits until they are committed, and fails if they never will be.
    pub fn save(&self, writes: Vec<Write>) -> oneshot::Receiver<()> {
        self.order(|done| Order::Save(writes, done))
    }

    fn order(&self, order: impl FnOnce(oneshot::Sender<()>) -> Order) -> oneshot::Receiver<()> {
        let (done, answer) = oneshot::channel();
        let _ = self.orders.send(order(done));
        answer
    }

    /// Runs a query that sees every write queued before it, unless the store is failing.
    pub async fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, Error> {
        let _ = self.write(Vec::new()).await;
        let reader = self.reader.clone();
        let found =
            tokio::task::spawn_blocking(move || query(&reader.lock())).await.expect("queries do not panic");
        if let Some(damage) =
            found.as_ref().err().filter(|error| schema::is_damage(error)).map(ToString::to_string)
        {
            let _ = self.order(|done| Order::Condemn(damage, done)).await;
        }
        Ok(found?)
    }

    pub fn health(&self) -> watch::Receiver<Health> {
        self.health.clone()
    }

    /// Why writes are failing, while they are.
    pub fn trouble(&self) -> Option<String> {
        match &*self.health.borrow() {
            Health::Sound => None,
            Health::Failing(reason) | Health::Lost(reason) => Some(reason.clone()),
        }
    }

    /// Resolves once the store is [`Health::Lost`], which the process must not outlive.
    pub async fn lost(mut self) {
        let _ = self.health.wait_for(|health| matches!(health, Health::Lost(_))).await;
        tracing::error!(
            "the engine starts again, to open the store anew: {}",
            self.trouble().unwrap_or_default()
        );
    }
}

pub fn to_text(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("stored values are plain data")
}

/// Reads a column that holds JSON; SQL's NULL reads as JSON's.
pub fn json_at<T: serde::de::DeserializeOwned>(row: &rusqlite::Row, column: usize) -> rusqlite::Result<T> {
    let bytes = row.get_ref(column)?.as_bytes_or_null().map(|bytes| bytes.unwrap_or(b"null"));
    let failure =
        |error| rusqlite::Error::FromSqlConversionFailure(column, rusqlite::types::Type::Text, error);
    serde_json::from_slice(bytes.map_err(|error| failure(error.into()))?)
        .map_err(|error| failure(error.into()))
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
